"""The GPU baselines: the synchronous pycuda loop that users would write, and `trtexec`."""

import logging
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edge.runtime.device import find_gpu, is_rtx, version_of
from edge.runtime.engine import Engine
from edge.runtime.engine_cache import build_plan

log = logging.getLogger(__name__)

TRTEXEC_FOLDER = "/usr/src/tensorrt/bin"  # JetPack and Debian packages leave it off the PATH
TRTEXEC_START_S = 120  # ample for it to load its libraries and the engine
TRTEXEC_SUMMARY = re.compile(
    r"Throughput: (\S+) qps.*?\] Latency: .*?median = (\S+) ms.*?percentile\(99%\) = (\S+) ms",
    re.DOTALL,
)


@dataclass(frozen=True)
class TrtexecResult:
    frames_per_s: float
    p50_ms: float
    p99_ms: float


class SynchronousEngine:
    """A bare classifier run as NVIDIA's samples do it: copy in, enqueue, copy out, wait.

    It has pinned buffers made once, and our own build settings. It has no CUDA graph, batches
    or mapped memory. The model has one input and one output, of fixed shapes.
    """

    def __init__(self, model: onnx.ModelProto, engines_path: Path) -> None:
        self._gpu = find_gpu()
        self._plan = build_plan(self._gpu, model, engines_path)
        with self._gpu.active():
            self._engine = Engine(self._gpu, self._plan)
            self._context = self._engine.add_context(self._engine.inputs)

    def run(self, batch: np.ndarray) -> np.ndarray:
        """The model's output for an input that the host has already normalised."""
        with self._gpu.active():
            self._context.write({self._engine.inputs[0]: batch})
            self._context.launch()
            [scores] = self._context.results().values()
        return scores

    def trtexec(self, duration_s: int = 3) -> TrtexecResult | None:
        """NVIDIA's own timing of this engine, with copies and a CUDA graph, if it can be had."""
        trt = self._gpu.trt
        program = shutil.which(
            "trtexec", path=os.pathsep.join([*os.get_exec_path(), TRTEXEC_FOLDER])
        )
        if program is None or is_rtx(trt):
            return None
        # TensorRT 11 turned the graph on and the copies off by default.
        flag = "--includeDataTransfers" if version_of(trt) >= (11,) else "--useCudaGraph"
        with tempfile.NamedTemporaryFile(suffix=".engine") as plan:
            plan.write(self._plan)
            plan.flush()
            command = [program, f"--loadEngine={plan.name}", f"--duration={duration_s}", flag]
            return _run_trtexec(command, duration_s + TRTEXEC_START_S)

    def close(self) -> None:
        with self._gpu.active():
            self._engine.close()


def _run_trtexec(command: list[str], timeout_s: int) -> TrtexecResult | None:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=timeout_s)
    except (OSError, subprocess.TimeoutExpired) as error:
        log.warning("Leaving out trtexec: %s", error)
        return None
    if summary := TRTEXEC_SUMMARY.search(done.stdout):
        return TrtexecResult(*map(float, summary.groups()))
    errors = re.findall(r"\[E\] (.*)", done.stdout + done.stderr) or ["it printed no summary"]
    log.warning("Leaving out trtexec: %s", errors[0])
    return None
