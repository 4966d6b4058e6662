"""The GPU baselines, over the doubles and a stand-in for trtexec."""

import os
from contextlib import ExitStack, closing

import numpy as np
import onnx
import pytest

from edge.bench import gpu as baselines
from edge.bench.gpu import SynchronousEngine, TrtexecResult
from tests.support.gpu import gpu_double, require_real_gpu
from tests.support.models import COLOUR_GAIN, colour_onnx
from tests.support.tensorrt_double import RELEASES

SUMMARY = """\
[I] Average on 10 runs - GPU latency: 9 ms - Host latency: 9 ms (enqueue 9 ms)
[I] Throughput: 1.2e+03 qps
[I] Latency: min = 0.5 ms, max = 3 ms, mean = 1 ms, median = 0.75 ms, percentile(99%) = 2 ms
[I] H2D Latency: min = 9 ms, max = 9 ms, mean = 9 ms, median = 9 ms, percentile(99%) = 9 ms
"""


@pytest.fixture
def bare(tmp_path):
    model = onnx.load(colour_onnx(tmp_path / "bare.onnx"))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = 1
    return model


@pytest.fixture
def trtexec(tmp_path, monkeypatch):
    """Installs a script that prints the given text, and gives the file of its arguments."""

    def install(output):
        script = tmp_path / "trtexec"
        script.write_text(f'#!/bin/sh\necho "$@" > "$0.arguments"\necho \'{output}\'\n')
        script.chmod(0o755)
        return tmp_path / "trtexec.arguments"

    monkeypatch.setattr(baselines, "TRTEXEC_FOLDER", str(tmp_path))
    monkeypatch.setenv("PATH", os.devnull)
    return install


@pytest.mark.parametrize("release", [*RELEASES, pytest.param("real", marks=pytest.mark.gpu)])
def test_the_synchronous_loop_gives_each_pictures_own_logits(release, bare, tmp_path):
    with ExitStack() as stack:
        require_real_gpu() if release == "real" else stack.enter_context(gpu_double(release))
        engine = stack.enter_context(closing(SynchronousEngine(bare, tmp_path)))
        logits = [engine.run(np.full((1, 3, 32, 32), level, np.float32)) for level in (0.5, 1)]
    assert np.ravel(logits) == pytest.approx(COLOUR_GAIN * np.repeat([0.5, 1], 3), abs=0.01)


@pytest.mark.parametrize(
    ("release", "flag"), [("10.3", "--useCudaGraph"), ("11.4", "--includeDataTransfers")]
)
def test_trtexec_times_the_same_work_in_each_release(release, flag, bare, tmp_path, trtexec):
    arguments = trtexec(SUMMARY)
    with gpu_double(release), closing(SynchronousEngine(bare, tmp_path)) as engine:
        assert engine.trtexec() == TrtexecResult(frames_per_s=1200, p50_ms=0.75, p99_ms=2)
    assert flag in arguments.read_text().split()


def test_an_absent_or_failing_trtexec_is_left_out(bare, tmp_path, trtexec, caplog):
    with gpu_double(), closing(SynchronousEngine(bare, tmp_path)) as engine:
        assert engine.trtexec() is None
        trtexec("[E] Engine deserialization failed")
        assert engine.trtexec() is None
    assert "Engine deserialization failed" in caplog.text
