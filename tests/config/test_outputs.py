import os

import pytest
from pydantic import ValidationError

from edge.config.loading import load_config
from edge.config.outputs import OutputConfig, SnapshotsConfig, VideoConfig, WebConfig
from edge.core.errors import InputError


@pytest.fixture(autouse=True)
def no_token_in_the_environment(monkeypatch):
    monkeypatch.delenv("EDGE_WEB_TOKEN", raising=False)


@pytest.mark.parametrize(
    ("address", "host", "port"),
    [
        ("127.0.0.1:8080", "127.0.0.1", 8080),
        (" LocalHost:80 ", "LocalHost", 80),
        ("[::1]:0", "::1", 0),
        ("8080", "127.0.0.1", 8080),
    ],
)
def test_loopback_needs_no_token(address, host, port):
    config = WebConfig.model_validate(address)
    assert (config.host, config.port, config.token) == (host, port, None)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "0", "192.0.2.1", "127.0.0.1.example"])
def test_any_other_address_needs_a_token(host, monkeypatch):
    monkeypatch.setenv("EDGE_WEB_TOKEN", " ")
    with pytest.raises(ValidationError, match="needs a token"):
        WebConfig(address=f"{host}:8080")
    with pytest.raises(ValidationError, match="the token is empty"):
        WebConfig(address=f"{host}:8080", token="")
    monkeypatch.setenv("EDGE_WEB_TOKEN", "from the environment")
    assert WebConfig(address=f"{host}:8080").token.get_secret_value() == "from the environment"
    assert WebConfig(address=f"{host}:8080", token="key").token.get_secret_value() == "key"


@pytest.mark.parametrize("address", ["", "on", ":8080", "localhost", "a:65536", "u:s3cret@a:80"])
def test_a_bad_address_is_refused_without_showing_secrets(address):
    with pytest.raises(ValidationError, match="write HOST:PORT") as refusal:
        WebConfig(address=address, token="s3cret")
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("section", [OutputConfig, SnapshotsConfig, VideoConfig])
@pytest.mark.parametrize("word", ["Off", "true", ""])
def test_a_switch_is_not_taken_for_a_path(section, word):
    with pytest.raises(ValidationError, match="give a path"):
        section.model_validate(word)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("ftp://user:s3cret@example.org/x", "begins with http"),
        ("https://example.org:s3cret/x", "begins with http"),
        ("{url: 'http://example.org/s3cret', headers: {'Bearer s3cret': x}}", "header 1 does not"),
        ("{url: 'http://example.org', headers: {Key: \"s3cret\\nHost: x\"}}", "one line"),
        ("{url: 'http://example.org', picture: maybe}", "none of"),
    ],
)
def test_a_faulty_webhook_is_refused_without_its_secrets(tmp_path, keys, expected):
    (tmp_path / "edge.yaml").write_text(f"model: m\nsource: 0\nwebhook: {keys}")
    with pytest.raises(InputError, match=expected) as refusal:
        load_config(tmp_path / "edge.yaml")
    assert "s3cret" not in str(refusal.value)


def test_a_run_that_can_be_taught_gets_a_history_of_its_models_own():
    def history(model="a/model", **flags):
        config = load_config(None, model=model, source="0", **flags).history
        return config and config.folder

    assert history() is history(web="8080", history="off") is None
    assert history(web="8080") == history(web="9090") != history("b/model", web="8080")
    assert history(web="8080").is_relative_to(os.environ["XDG_DATA_HOME"])


def test_requests_need_no_source_but_need_a_way_in():
    assert list(load_config(None, model="m", gate="request", web="8080").all_cameras) == ["camera"]
    with pytest.raises(InputError, match="needs a way to be asked"):
        load_config(None, model="m", gate="request", source="0")


def test_a_broker_that_may_not_ask_is_no_way_in(tmp_path):
    config = tmp_path / "till.yaml"
    config.write_text("model: m\ngate: request\nmqtt: {host: broker, classify: off}\n")
    with pytest.raises(InputError, match=r"turn mqtt\.classify on"):
        load_config(config)
