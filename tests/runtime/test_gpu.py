"""What is particular to the TensorRT backend, over the doubles."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from edge.cli import main
from edge.core.errors import RunError
from edge.core.records import Fusion
from edge.runtime import open_backend
from edge.runtime.driver import infer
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
    scored = [prior, prior]  # The logits and the embedding have three numbers each, too.
    assert gpu.uploads == [frame, *scored, frame, *scored, frame, prior, *scored]


def test_an_integrated_gpu_copies_nothing(graph, engines):
    with gpu_double(integrated=True) as gpu, tensorrt(graph, engines) as backend:
        assert infer(backend, BLUE_PICTURE, FLAT).top_indices[0] == 2
    assert gpu.uploads == []


def test_a_batch_is_one_graph_launch_which_runs_while_the_one_before_is_ranked(graph, engines):
    with gpu_double() as gpu, tensorrt(graph, engines) as backend:
        gpu.script.refuses.add("execute_async_v3")
        runs, gpu.graph_launches = [], 0
        gpu.script.spoil = lambda tensors: runs.append("model" if "frame" in tensors else "ranking")
        first = backend.submit([BLUE_PICTURE] * 2)
        assert (gpu.graph_launches, runs) == (1, [])
        [second] = backend.submit([BLUE_PICTURE])
        for ticket in first:
            ticket(FLAT)
        assert (gpu.graph_launches, runs) == (4, ["model", "ranking", "ranking"])
        second(FLAT)
        assert runs[3:] == ["model", "ranking"]


def test_each_batch_size_takes_only_the_memory_of_its_own_profile(graph, engines):
    with gpu_double() as gpu:
        open_backend(graph, engines, "tensorrt").close()
    assert gpu.script.strategies[-4:] == ["ON_PROFILE_CHANGE"] * 3 + ["STATIC"]


def test_a_refused_profile_gives_tensorrts_reason(graph, engines):
    with gpu_double() as gpu:
        open_backend(graph, engines, "tensorrt").close()
        gpu.script.refuses.add("set_optimization_profile_async")
        with pytest.raises(RunError, match="set_optimization_profile_async was refused"):
            open_backend(graph, engines, "tensorrt")


@pytest.mark.parametrize("capture", ["declines", "synchronises"])
def test_a_failed_capture_leaves_the_plain_path_working(graph, engines, capture):
    with gpu_double() as gpu:
        gpu.script.capture = capture
        with tensorrt(graph, engines) as backend:
            assert infer(backend, BLUE_PICTURE, FLAT).top_indices[0] == 2
    assert gpu.graph_launches == 0


@pytest.mark.parametrize("capture", ["works", "declines"])
@pytest.mark.parametrize("failing_step", ["submit", "redeem"])
def test_a_gpu_error_is_a_run_error_and_closing_still_works(graph, engines, capture, failing_step):
    with gpu_double() as gpu:
        gpu.script.capture = capture
        with tensorrt(graph, engines) as backend:
            infer(backend, BLUE_PICTURE, FLAT)
            [ticket] = backend.submit([BLUE_PICTURE]) if failing_step == "redeem" else [None]
            gpu.crashed = True
            with pytest.raises(RunError, match=r"(?i)illegal"):
                ticket(FLAT) if ticket else backend.submit([BLUE_PICTURE])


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
        gpu.script.spoil = lambda _: setattr(gpu, "crashed", gpu.graph_launches >= 20)
        flags = {"model": model, "source": photos, "state": tmp_path, "backend": "tensorrt"}
        result = CliRunner().invoke(main, ["run", *(f"--{k}={v}" for k, v in flags.items())])
    assert result.exit_code == 1
    assert "The GPU failed" in result.output
    assert len(gpu.script.builds) == 2  # The export's two engines served the run.
    assert SavedState.load(tmp_path / "camera.state.npz").tracker
