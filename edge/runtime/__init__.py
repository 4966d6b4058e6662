"""Backends that run the fused graph: TensorRT on an NVIDIA GPU, and ONNX Runtime on the CPU."""

import logging
import os
from pathlib import Path

from edge.core.errors import EdgeError, InputError, suggest
from edge.core.protocols import Backend
from edge.runtime.device import GpuUnavailableError, find_gpu

log = logging.getLogger(__name__)

BACKENDS = ("auto", "tensorrt", "onnxruntime")


def open_backend(
    graph_path: Path,
    engines_path: Path,
    name: str = "auto",
    threads: int | None = None,
    recorded: bool = False,
    several: bool = False,
) -> Backend:
    """The backend called `name`. Only `auto` falls back from TensorRT, and it says why.

    For `recorded` input, it aims at the highest rate rather than the lowest latency.
    If `several` pictures often wait at once, they go in a batch. On a GPU that takes another build.
    """
    if name not in BACKENDS:
        raise InputError(f"No backend is called {name!r}.{suggest(name, BACKENDS)}")
    if name == "tensorrt":
        return _open_tensorrt(graph_path, engines_path, recorded, several)
    level, reason = logging.INFO, "as asked."
    if name == "auto":
        try:
            return _open_tensorrt(graph_path, engines_path, recorded, several)
        except GpuUnavailableError as error:
            reason = f"because {error.problem}."
        except (EdgeError, OSError) as error:
            level, reason = logging.WARNING, f"because TensorRT failed. {error}"

    backend = _open_onnxruntime(graph_path, threads, recorded, several)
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


def _open_onnxruntime(
    graph_path: Path, threads: int | None, recorded: bool, several: bool
) -> Backend:
    from edge.runtime.cpu import OnnxRuntimeBackend

    cores = threads or len(os.sched_getaffinity(0))
    if not (recorded or several):
        return OnnxRuntimeBackend(graph_path, threads)

    from edge.runtime.cpu_overlapped import OverlappedBackend

    return OverlappedBackend(graph_path, cores, live=not recorded)


def _open_tensorrt(graph_path: Path, engines_path: Path, recorded: bool, several: bool) -> Backend:
    gpu = find_gpu()

    from edge.runtime.engine_cache import EngineCache

    engines, batched = EngineCache(gpu, graph_path, engines_path), None
    if several:
        try:
            batched = engines.open_batched(live=not recorded)
        except EdgeError as error:
            log.warning("Running one picture at a time, because batches failed. %s", str(error))
    backend = batched or engines.open()
    log.info(
        "Running with %s (%s, %s%s).",
        gpu,
        "CUDA graph" if backend.captured else "no CUDA graph",
        "mapped memory" if gpu.integrated else "pinned memory",
        ", in batches" if batched else "",
    )
    return backend
