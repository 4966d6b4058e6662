import os
import socket

import pytest

from edge.classifier import Classifier
from tests.support.models import colour_model
from tests.support.runs import RED, edge, refusal, write_photos


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Writes a config with these keys, beside a model, photos and a file of the user's."""
    monkeypatch.chdir(tmp_path)
    colour_model(tmp_path / "model")
    write_photos(tmp_path / "photos", [RED])
    (tmp_path / "notes.txt").write_text("mine\n")

    def write(keys):
        (tmp_path / "edge.yaml").write_text(f"model: model\nsource: photos\n{keys}")
        return "edge.yaml"

    return write


@pytest.fixture
def refused(site, tmp_path, monkeypatch):
    """The message of a run that ends before its engine is built, having written nothing."""
    monkeypatch.setattr(Classifier, "open_backend", lambda *_: pytest.fail("built an engine"))

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(keys):
        config = site(keys)
        before = contents()
        message = refusal("run", config)
        assert message.removeprefix("Error: ") in edge("doctor", config, status=1)
        assert contents() == before
        return message

    return run


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("state: s\noutput: notes.txt", "something other than events"),
        ("output: e.jsonl\nrecord: notes.txt", "would replace notes.txt"),
        ("record: model/calibration.npz", "the model's calibration"),
        ("output: a.npz\nrecord: ./a.npz", "output and record both use"),
        ("output: run\nstate: run/state", "output and state both use"),
        ("output: e.jsonl\nsnapshots: photos/seen", "Keep the two folders apart"),
        ("output: e.jsonl\nvideo: notes.txt/video", "notes.txt is not a folder"),
        ("output: photos", "photos is a folder"),
        ("video: {folder: v, font: notes.txt}", "as a TrueType"),
        ("mqtt: {host: 127.0.0.1, ca_file: notes.txt}", "expected a PEM certificate"),
    ],
)
def test_an_unusable_output_is_refused_first(refused, keys, expected):
    assert expected in refused(keys)


def test_a_port_in_use_is_refused_first(refused):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "using that port" in refused(f"state: s\nweb: {taken.getsockname()[1]}")


def test_a_log_that_could_not_be_rotated_is_refused_first(refused, tmp_path, monkeypatch):
    (tmp_path / "e.jsonl").touch()
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path.resolve())  # even for root
    assert "read-only" in refused("output: e.jsonl")


def test_outputs_may_share_a_folder_that_does_not_exist_yet(site, tmp_path):
    edge("run", site("record: a/b/scores.npz\nstate: c\nsnapshots: c\nvideo: c\noutput: c/e.jsonl"))
    assert (tmp_path / "a/b/scores.npz").exists()
