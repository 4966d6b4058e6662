import gc
import logging
from pathlib import Path

import pytest

from edge.core.errors import InputError
from edge.core.records import TrackerStatus
from edge.mqtt.connection import BrokerConnection, BrokerError
from tests.support.broker import Broker, Watcher, certificate, password_file
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow

PASSWORD = "s3cr@t#%1"


def delivers(device):
    device.see()
    device.close()
    return device.sink.lost == 0


def complaints(broker, device, caplog):
    """The warnings of a device that has been turned away several times."""
    # A try is logged as "New connection from", or as "Client connection from" if TLS fails at once.
    wait_for(lambda: broker.log.count("connection from") > 8)
    device.close()
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.fixture
def guarded(tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("user ada\ntopic readwrite edge/shed/#\npattern write edge/fleet/+/%u/+\n")
    passwords = password_file(tmp_path, "ada", PASSWORD)
    settings = "allow_anonymous false", f"password_file {passwords}", f"acl_file {rules}"
    with Broker(tmp_path, *settings) as broker:
        yield broker


@pytest.fixture
def tls_broker(tmp_path):
    def make(*settings, address="127.0.0.1"):
        authority = certificate(tmp_path, "authority")
        own = certificate(tmp_path, "broker", "authority", address)
        files = f"cafile {authority}", f"certfile {own}", f"keyfile {own.with_suffix('.key')}"
        return Broker(tmp_path, *files, *settings)

    return make


def test_a_password_from_the_environment_logs_in(guarded, start, monkeypatch):
    monkeypatch.setenv("MQTT_PASSWORD", PASSWORD)
    with Watcher(guarded, "edge/shed/+/event", login=("ada", PASSWORD)) as watcher:
        assert delivers(start(guarded.config(username="ada", password="${MQTT_PASSWORD}")))
        assert wait_for(lambda: watcher.objects("#"))[0]["label"] == "jay"


def test_a_wrong_password_is_reported_once_and_never_shown(guarded, start, caplog):
    caplog.set_level(logging.DEBUG)
    device = start(guarded.config(username="ada", password=f"{PASSWORD}x"))
    (complaint,) = complaints(guarded, device, caplog)
    assert "refused the login; check mqtt.username and mqtt.password" in complaint
    assert "s3cr" not in caplog.text


def test_months_of_refusals_leave_no_file_open(guarded):
    gc.collect()
    gc.disable()  # in a quiet process, a full collection may be days away
    try:
        before = len(list(Path("/proc/self/fd").iterdir()))
        for _ in range(20):
            with pytest.raises(BrokerError):
                BrokerConnection(guarded.config(), None)
        assert len(list(Path("/proc/self/fd").iterdir())) <= before
    finally:
        gc.enable()


def test_events_that_the_access_rules_refuse_are_counted(guarded, start, caplog):
    device = start(guarded.config(username="ada", password=PASSWORD, device="barn"))
    device.see(times=4)
    device.close()
    assert device.sink.lost == 4
    assert caplog.text.count("refuses edge/barn/camera/event (Not authorized)") == 1


@pytest.mark.parametrize(("name", "refused"), [("ada", False), ("shed", True)])
def test_the_manuals_rule_keeps_a_device_to_its_own_prior(guarded, start, caplog, name, refused):
    config = guarded.config(username="ada", password=PASSWORD, device=name, fleet="feeders")
    start(config, tracker=TrackerStatus("adapting", 500, 1, 500, 25, 0)).close()
    assert caplog.text.count("refuses edge/fleet/feeders/") == refused


def test_tls_with_a_client_certificate(tls_broker, tmp_path, start):
    with tls_broker("require_certificate true") as broker:
        own = certificate(tmp_path, "shed", "authority")
        files = {"cert_file": own, "key_file": own.with_suffix(".key")}
        assert delivers(start(broker.config(ca_file=tmp_path / "authority.crt", **files)))


@pytest.mark.parametrize(
    ("authority", "address", "settings", "cause"),
    [
        ("stranger", "127.0.0.1", (), "certificate is not trusted"),
        ("authority", "127.0.0.2", (), "IP address mismatch"),
        ("authority", "127.0.0.1", ("require_certificate true",), "mqtt.cert_file"),
        (None, "127.0.0.1", (), "mqtt.tls"),
    ],
)
def test_tls_faults_are_reported_once(
    tls_broker, tmp_path, start, caplog, authority, address, settings, cause
):
    certificate(tmp_path, "stranger")
    with tls_broker(*settings, address=address) as broker:
        device = start(broker.config(ca_file=authority and tmp_path / f"{authority}.crt"))
        (complaint,) = complaints(broker, device, caplog)
    assert cause in complaint


def test_tls_to_a_plain_port_is_reported_once(broker, start, caplog):
    (complaint,) = complaints(broker, start(broker.config(tls=True)), caplog)
    assert "mqtt.tls" in complaint


@pytest.mark.parametrize("key", ["ca_file", "cert_file"])
@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), ("words", "expected a PEM")]
)
def test_an_unusable_certificate_file_stops_the_start(broker, tmp_path, start, key, content, cause):
    path = tmp_path / "file.pem"
    if content:
        path.write_text(content)
    with pytest.raises(InputError, match=f"mqtt.{key} .*file.pem.*{cause}"):
        start(broker.config(**{key: path}))
