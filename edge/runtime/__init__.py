"""Backends that run the fused graph: TensorRT on an NVIDIA GPU, and ONNX Runtime on the CPU."""

import logging
from pathlib import Path

from edge.core.errors import EdgeError, InputError, suggest
from edge.runtime.device import GpuUnavailableError, find_gpu
from edge.runtime.driver import Backend

log = logging.getLogger(__name__)

BACKENDS = ("auto", "tensorrt", "onnxruntime")


def open_backend(
    graph_path: Path,
    engines_path: Path,
    name: str = "auto",
    threads: int | None = None,
    recorded: bool = False,
) -> Backend:
    """The backend called `name`. Only `auto` falls back from TensorRT, and it says why.

    For `recorded` input, it aims at the highest rate rather than the lowest latency.
    """
    if name not in BACKENDS:
        raise InputError(f"No backend is called {name!r}.{suggest(name, BACKENDS)}")
    if name == "tensorrt":
        return _open_tensorrt(graph_path, engines_path, recorded)
    level, reason = logging.INFO, "as asked."
    if name == "auto":
        try:
            return _open_tensorrt(graph_path, engines_path, recorded)
        except GpuUnavailableError as error:
            reason = f"because {error.problem}."
        except (EdgeError, OSError) as error:
            level, reason = logging.WARNING, f"because TensorRT failed. {error}"

    from edge.runtime.cpu import OnnxRuntimeBackend

    backend = OnnxRuntimeBackend(graph_path, threads, recorded)
    log.log(level, "Running on the CPU with ONNX Runtime, %s", reason)
    return backend


def prepare_engine(graph_path: Path, engines_path: Path) -> Path | None:
    """Build, check and save this GPU's engine ahead of the first run, if there is a GPU."""
    try:
        gpu = find_gpu()
    except GpuUnavailableError as error:
        log.info(
            "No TensorRT engine was built, because %s. It will be built on the device, at the "
            "first run.",
            error.problem,
        )
        return None

    from edge.runtime.engine_cache import EngineCache

    engines = EngineCache(gpu, graph_path, engines_path)
    try:
        engines.open().close()
    except EdgeError as error:
        advice = "To export with no engine, hide the GPU: CUDA_VISIBLE_DEVICES=-1."
        raise type(error)(f"{error} {advice}") from error
    return engines.find()


def _open_tensorrt(graph_path: Path, engines_path: Path, recorded: bool) -> Backend:
    gpu = find_gpu()

    from edge.runtime.engine_cache import EngineCache

    backend = EngineCache(gpu, graph_path, engines_path).open(recorded)
    log.info("Running with %s.", backend)
    return backend
