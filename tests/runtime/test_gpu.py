"""What is particular to the TensorRT backend, over the doubles."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from edge.cli import main
from edge.core.errors import RunError
from edge.core.protocols import infer
from edge.core.records import Fusion
from edge.runtime import open_backend
from edge.store.state import SavedState
from tests.support.gpu import gpu_double
from tests.support.models import colour_model

BLUE_PICTURE = np.full((32, 32, 3), (255, 0, 0), np.uint8)
FLAT = Fusion(np.zeros(3, np.float32))


def tensorrt(graph, engines):
    return closing(open_backend(graph, engines, "tensorrt"))


def test_the_prior_is_uploaded_only_when_it_changes(graph, engines):
    frame, prior = BLUE_PICTURE.nbytes, FLAT.log_prior.nbytes
    with gpu_double() as gpu, tensorrt(graph, engines) as backend:
        infer(backend, BLUE_PICTURE, FLAT)
        gpu.uploads.clear()
        for fusion in (FLAT, Fusion(FLAT.log_prior), Fusion(np.ones(3, np.float32))):
            infer(backend, BLUE_PICTURE, fusion)
    assert gpu.uploads == [frame, frame, prior, frame]


def test_an_integrated_gpu_copies_nothing(graph, engines):
    with gpu_double(integrated=True) as gpu, tensorrt(graph, engines) as backend:
        assert infer(backend, BLUE_PICTURE, FLAT).top_indices[0] == 2
    assert gpu.uploads == []


def test_a_picture_is_one_graph_launch_which_only_collect_waits_for(graph, engines):
    with gpu_double() as gpu, tensorrt(graph, engines) as backend:
        gpu.script.refuses.add("execute_async_v3")
        runs, gpu.graph_launches = [], 0
        gpu.script.spoil = lambda _: runs.append("done")
        backend.load(BLUE_PICTURE)
        backend.launch(FLAT)
        backend.load(BLUE_PICTURE)
        assert (gpu.graph_launches, runs) == (1, [])
        backend.collect()
        assert runs == ["done"]


@pytest.mark.parametrize("capture", ["declines", "synchronises"])
def test_a_failed_capture_leaves_the_plain_path_working(graph, engines, capture):
    with gpu_double() as gpu:
        gpu.script.capture = capture
        with tensorrt(graph, engines) as backend:
            assert infer(backend, BLUE_PICTURE, FLAT).top_indices[0] == 2
    assert gpu.graph_launches == 0


@pytest.mark.parametrize("capture", ["works", "declines"])
@pytest.mark.parametrize("failing_step", ["launch", "collect"])
def test_a_gpu_error_is_a_run_error_and_closing_still_works(graph, engines, capture, failing_step):
    with gpu_double() as gpu:
        gpu.script.capture = capture
        with tensorrt(graph, engines) as backend:
            infer(backend, BLUE_PICTURE, FLAT)
            steps = {"launch": lambda: backend.launch(FLAT), "collect": backend.collect}
            if failing_step == "collect":
                steps["launch"]()
            gpu.crashed = True
            with pytest.raises(RunError, match=r"(?i)illegal"):
                steps[failing_step]()


def test_a_context_that_will_not_pop_is_still_taken_off_the_stack(graph, engines):
    with gpu_double() as gpu, tensorrt(graph, engines) as backend:
        gpu.crashed = gpu.pop_fails = True
        with pytest.raises(RunError, match="cuCtxPopCurrent"):
            infer(backend, BLUE_PICTURE, FLAT)
        assert not gpu.contexts


@pytest.mark.parametrize(
    "call",
    [
        "Builder",
        "build_serialized_network",
        "Runtime",
        "create_execution_context",
        "set_tensor_address",
        "execute_async_v3",
    ],
)
def test_a_refused_call_gives_tensorrts_reason_and_leaves_nothing_behind(graph, engines, call):
    with gpu_double() as gpu:
        gpu.script.refuses.add(call)
        with pytest.raises(RunError, match=f"{call} was refused"):
            open_backend(graph, engines, "tensorrt")
    assert not list(engines.glob("*.engine"))


def test_backends_may_change_thread_and_close_in_any_order(graph, engines):
    with gpu_double(), ThreadPoolExecutor(1) as thread:
        first, second = (open_backend(graph, engines, "tensorrt") for _ in range(2))
        first.close()
        assert thread.submit(infer, second, BLUE_PICTURE, FLAT).result().top_indices[0] == 2
        second.close()


def test_a_gpu_error_ends_a_run_with_status_1_after_saving(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for number in range(30):
        Image.new("RGB", (32, 32), "blue").save(photos / f"{number}.png")
    with gpu_double() as gpu:
        model = colour_model(tmp_path / "model")  # which builds the engine
        gpu.graph_launches = 0
        gpu.script.spoil = lambda _: setattr(gpu, "crashed", gpu.graph_launches == 20)
        flags = {"model": model, "source": photos, "state": tmp_path, "backend": "tensorrt"}
        result = CliRunner().invoke(main, ["run", *(f"--{k}={v}" for k, v in flags.items())])
    assert result.exit_code == 1
    assert "The GPU failed" in result.output
    assert len(gpu.script.builds) == 1
    assert SavedState.load(tmp_path / "camera.state.npz").tracker
