"""The model folder: what opens, what is refused, and what survives a failed export."""

import json
import shutil
import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest

from edge import runtime
from edge.core.errors import InputError, RunError
from edge.model.folder import ModelFolder
from tests.support.models import COLOURS, colour_model


@pytest.fixture
def path(tmp_path):
    return colour_model(tmp_path / "mon modèle")


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def edit(path, **changes):
    manifest = json.loads((path / "manifest.json").read_bytes())
    (path / "manifest.json").write_text(json.dumps(manifest | changes))


def test_a_copied_folder_opens_and_a_second_export_is_the_same(path, tmp_path):
    folder = ModelFolder.open(shutil.copytree(path, tmp_path / "copy"))
    assert (folder.labels, folder.precision, folder.preprocessing.width) == (COLOURS, "fp32", 32)
    assert contents(colour_model(tmp_path / "again")) == contents(path)


def test_labels_may_be_reworded_in_any_editor(path):
    manifest = path / "manifest.json"
    manifest.write_text(manifest.read_text().replace("red", "rouge"), "utf-8-sig", newline="\r\n")
    assert ModelFolder.open(path).labels == ("rouge", "green", "blue")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4, "novelty": 1}, "format 4"),
        ({"labels": ["red", "green"]}, "was edited"),
        ({"labels": ["red", "green", " "]}, "damaged"),
        ({"labels": ["red", "green", 3]}, "damaged"),
        ({"precision": "fp16"}, "was edited"),
        ({"preprocessing": {"height": 32}}, "damaged"),
        ({"graph_digest": "../other"}, "damaged"),
        ({"ids": {"n01": 3}}, "names no class"),
        ({"lables": []}, "lables"),
    ],
)
def test_an_edited_manifest_is_refused(path, changes, message):
    edit(path, **changes)
    with pytest.raises(InputError, match=message):
        ModelFolder.open(path)


def test_an_edited_mean_is_refused_since_the_graph_would_ignore_it(path):
    edit(path, preprocessing=vars(ModelFolder.open(path).preprocessing) | {"mean": [0.5] * 3})
    with pytest.raises(InputError, match="fixed at export"):
        ModelFolder.open(path)


@pytest.mark.parametrize("pattern", ["*.json", "*.onnx"])
@pytest.mark.parametrize("damage", ["cut short", "zeroed", "deleted"])
def test_damage_is_reported_and_a_new_export_mends_it(path, pattern, damage):
    (file,) = path.glob(pattern)
    whole = file.read_bytes()
    file.unlink()
    if damage != "deleted":
        file.write_bytes(whole[:-20] if damage == "cut short" else bytes(len(whole)))
    with pytest.raises(InputError, match=file.name):
        ModelFolder.open(path)
    assert ModelFolder.open(colour_model(path)).labels == COLOURS


def test_places_that_are_no_model_folder(path, tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        ModelFolder.open(tmp_path / "absent")
    with pytest.raises(InputError, match="is a file"):
        ModelFolder.open(path / "manifest.json")
    with pytest.raises(InputError, match="is a file"):
        colour_model(path / "manifest.json" / "inside")


def test_exporting_again_replaces_only_the_graph_and_manifest(path):
    others = {"model.onnx": b"mine", "fused-mine.onnx": b"mine", "calibration.npz": b"earlier"}
    for name, content in others.items():
        (path / name).write_bytes(content)
    folder = ModelFolder.open(colour_model(path, size=16))
    assert contents(path).keys() == {*others, "manifest.json", folder.graph_path.name}
    assert others.items() <= contents(path).items()


@pytest.mark.parametrize("change", [{"size": 16}, {"labels": list("abc")}, {"crop": 0.9}])
def test_another_model_is_replaced_only_by_force(path, change):
    before = contents(path)
    with pytest.raises(InputError, match=r"already holds a model.*--force"):
        colour_model(path, force=False, **change)
    assert contents(path) == before


def test_the_same_model_may_be_exported_again_in_any_precision(path):
    assert ModelFolder.open(colour_model(path, precision="fp16", force=False)).precision == "fp16"


def test_a_labels_files_ids_are_kept_and_are_no_part_of_the_identity(path, tmp_path):
    (tmp_path / "ids.txt").write_text("n00000001 red\nn00000002 green\nn00000003 blue\n")
    folder = ModelFolder.open(colour_model(tmp_path / "m", labels=tmp_path / "ids.txt"))
    assert folder.labels.ids["n00000002"] == 1
    assert folder.manifest.identity == ModelFolder.open(path).manifest.identity


def test_another_programs_manifest_is_not_replaced(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(InputError, match="another folder"):
        colour_model(tmp_path)
    assert contents(tmp_path) == {"manifest.json": b'{"name": "my web app"}'}


@pytest.mark.parametrize("size", [32, 16], ids=["same graph", "new graph"])
@pytest.mark.parametrize("fault", [RunError("no memory"), KeyboardInterrupt()], ids=repr)
def test_a_failed_engine_build_changes_nothing(path, tmp_path, monkeypatch, size, fault):
    def failing_build(graph_path, engines_path):
        if not engines_path.parent.samefile(path):
            engines_path.mkdir()
            (engines_path / "gpu.timings").touch()
        raise fault

    before = contents(path)
    monkeypatch.setattr(runtime, "prepare_engine", failing_build)
    for destination in (path, tmp_path / "new"):
        with pytest.raises(type(fault)):
            colour_model(destination, size=size, labels=list("abc"))
    assert contents(path) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("sync", "width"), [(1, 32), (2, 32), (3, 32), (4, 16)])
def test_ctrl_c_at_any_write_leaves_one_whole_model(path, monkeypatch, sync, width):
    monkeypatch.setattr("os.fsync", Mock(side_effect=[None] * (sync - 1) + [KeyboardInterrupt]))
    with pytest.raises(KeyboardInterrupt):
        colour_model(path, size=16)
    assert ModelFolder.open(path).preprocessing.width == width


KILLED_EXPORT = """
import itertools, os, signal, sys
from tests.support.models import colour_model

calls = itertools.count(1)
os.fsync = lambda _: next(calls) == int(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL)
colour_model(sys.argv[1], size=16)
"""


@pytest.mark.parametrize(("sync", "width"), [(1, 32), (3, 32)])
@pytest.mark.slow
def test_a_killed_export_leaves_one_whole_model(path, pytestconfig, sync, width):
    command = [sys.executable, "-c", KILLED_EXPORT, path, str(sync)]
    assert subprocess.run(command, cwd=pytestconfig.rootpath).returncode == -signal.SIGKILL
    assert ModelFolder.open(path).preprocessing.width == width
    assert len(contents(colour_model(path))) == 2  # the next export clears what was left
