"""When an engine is built, when it is trusted, and what is left on the disk."""

import errno
import os
import shutil

import numpy as np
import pytest

from edge.core.errors import InputError, RunError
from edge.runtime import open_backend, prepare_engine
from tests.support.gpu import gpu_double


def builds(graph, engines, *release, **properties):
    """The builds of the model that it takes to open a backend on a freshly started machine."""
    with gpu_double(*release, **properties) as gpu:
        open_backend(graph, engines, "tensorrt").close()
    return gpu.script.builds[1:]  # The ranking's comes first.


def test_an_engine_is_built_once_for_each_version_and_gpu(graph, engines):
    machines = [("10.3", "Orin"), ("10.16", "Orin"), ("10.3", "RTX A2000/12GB")]
    counts = [len(builds(graph, engines, release, name=gpu)) for release, gpu in machines * 2]
    assert counts == [1, 1, 1, 0, 0, 0]


def test_a_new_graph_replaces_this_gpus_engine_and_reuses_its_timings(
    graph, fp16_graph, engines, tmp_path
):
    path = shutil.copy(graph, tmp_path / "fused.onnx")
    builds(path, engines, name="Other")
    assert builds(path, engines)[0].timings == b"timed"  # By the ranking's build alone.
    before = set(engines.glob("*.engine"))
    shutil.copy(fp16_graph, path)
    assert builds(path, engines)[0].timings == 3 * b"timed"
    after = set(engines.glob("*.engine"))
    assert len(after) == 2
    assert ["other" in kept.name for kept in before & after] == [True]


@pytest.mark.parametrize(
    "damage",
    [lambda plan: b"", lambda plan: plan[:100], lambda plan: plan[:-1] + bytes([plan[-1] ^ 1])],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_engine_and_timing_cache_are_made_again(graph, engines, caplog, damage):
    builds(graph, engines)
    (engine,), (timings,) = engines.glob("*.engine"), engines.glob("*.timings")
    engine.write_bytes(damage(engine.read_bytes()))
    timings.write_bytes(b"junk")
    assert [build.timings for build in builds(graph, engines)] == [b"timed"]
    assert "is damaged" in caplog.text
    assert not builds(graph, engines)


def test_an_engine_that_tensorrt_no_longer_loads_is_built_again(graph, engines, caplog):
    builds(graph, engines)
    with gpu_double() as gpu:
        gpu.driver_version += 10  # the double ties an engine to it, and the file's name does not
        path = prepare_engine(graph, engines)
    assert len(gpu.script.builds) == 2
    assert "Version tag does not match" in caplog.text
    assert list(engines.glob("*.engine")) == [path]


def test_a_folder_that_cannot_be_written_is_refused_before_the_build(graph, engines):
    engines.touch()  # permissions would not stop root
    with gpu_double() as gpu, pytest.raises(InputError, match="Cannot save an engine in"):
        open_backend(graph, engines, "tensorrt")
    assert not gpu.script.builds


def test_a_full_disk_leaves_no_part_of_an_engine_and_keeps_the_earlier_one(
    graph, fp16_graph, engines, monkeypatch
):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    builds(graph, engines, "rtx")
    before = list(engines.iterdir())
    monkeypatch.setattr(os, "fsync", full)
    with gpu_double("rtx"), pytest.raises(RunError, match=r"Cannot save .* No space"):
        prepare_engine(fp16_graph, engines)
    assert list(engines.iterdir()) == before


def overwrite(name, change):
    def spoil(tensors):
        if ("frame" in tensors) == (name == "logits"):  # It is an output of this engine.
            np.copyto(tensors[name], change(tensors[name]), casting="unsafe")

    return spoil


def ignore_the_prior(tensors):
    if "top_indices" in tensors:
        tensors["top_indices"][0] = np.argsort(-tensors["logits"][0])


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (overwrite("logits", lambda x: x * np.nan), "not finite"),
        (overwrite("logits", np.zeros_like), "differ from the ONNX graph"),
        (overwrite("logits", lambda x: x[:, ::-1].copy()), "differ from the ONNX graph"),
        (overwrite("logits", lambda x: x * 1.1), "differ from the ONNX graph"),
        (overwrite("top_indices", np.zeros_like), "ranking"),
        (overwrite("top_indices", lambda x: x + 3), "ranking"),
        (overwrite("top_probabilities", lambda x: x * np.nan), "ranking"),
        (ignore_the_prior, "ranking"),
    ],
)
def test_an_engine_that_disagrees_with_its_graph_is_never_saved(
    fp16_graph, engines, spoil, complaint
):
    with gpu_double() as gpu:
        gpu.script.spoil = spoil
        with pytest.raises(RunError, match=f"{complaint}.*--precision fp32"):
            prepare_engine(fp16_graph, engines)
    assert not list(engines.glob("*.engine"))


def test_a_refused_engine_is_not_built_again_until_its_note_is_deleted(graph, engines):
    with gpu_double() as gpu:
        gpu.script.spoil = overwrite("logits", np.zeros_like)
        with pytest.raises(RunError, match="differ from the ONNX graph"):
            open_backend(graph, engines, "tensorrt")
    [note] = engines.glob("*.refused")
    with gpu_double() as gpu, pytest.raises(RunError, match=f"differ from.*delete {note}"):
        open_backend(graph, engines, "tensorrt")
    assert not gpu.script.builds
    assert builds(graph, engines, "10.16")  # Another release of TensorRT may do better.
    note.unlink()
    assert builds(graph, engines)


def test_half_precision_rounding_is_not_held_against_an_engine(fp16_graph, engines):
    with gpu_double() as gpu:
        gpu.script.spoil = overwrite("logits", lambda x: x.astype(np.float16))
        assert prepare_engine(fp16_graph, engines).is_file()
