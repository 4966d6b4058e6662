"""Compiling an ONNX graph with TensorRT 8.6, 10, 11 or TensorRT-RTX.

The module is passed in as `trt`. Its flags are looked up by name, since their numbers move.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx

from edge.core.errors import InputError, RunError
from edge.core.storage import atomic_write
from edge.runtime.build_progress import build_with_progress
from edge.runtime.device import is_rtx, title_of
from edge.runtime.engine import BATCH_SIZES
from edge.runtime.precision import graph_precisions, network_flags, request_precisions
from edge.runtime.split import shape_of
from edge.runtime.trt_log import log_of

WORKSPACE_BYTES = 2**30  # the default is all of the GPU's memory, which on a Jetson is the RAM


def build_engine(
    trt: Any,
    model: onnx.ModelProto,
    timing_cache_path: Path | None = None,
    compute_capability: tuple[int, int] | None = None,
) -> bytes:
    """The serialised engine, in the precisions that the graph's own types state.

    If the graph leaves its batch size open, each of `BATCH_SIZES` gets an optimisation profile.
    """
    trt_log = log_of(trt)
    builder = trt_log.create(trt.Builder)
    network = trt_log.check(builder.create_network(network_flags(trt)), "make a network")
    graph = model.SerializeToString()
    parser = trt.OnnxParser(network, trt_log.logger)  # owns the weights until the build is over
    if not parser.parse(graph):
        reasons = " ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        reasons = reasons or trt_log.take_errors()
        raise InputError(f"{title_of(trt)} cannot read the model. {reasons}")

    config = trt_log.check(builder.create_builder_config(), "configure a build")
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    request_precisions(trt, network, config, graph_precisions(model))
    batch, *picture_shape = shape_of(model.graph.input[0])
    for size in () if batch else BATCH_SIZES:
        profile, shape = builder.create_optimization_profile(), (size, *picture_shape)
        profile.set_shape("frame", shape, shape, shape)
        trt_log.check(config.add_optimization_profile(profile) >= 0, "add an optimisation profile")
    timings = None
    if is_rtx(trt):  # it times no kernels, so it has no use for a timing cache
        _target_gpu(trt, config, compute_capability)
        if hasattr(trt.BuilderFlag, "REQUIRE_USER_ALLOCATION"):  # A CUDA graph needs it, from 1.2.
            config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
    elif timing_cache_path is not None:
        timings = _attach_timing_cache(trt, config, timing_cache_path)

    plan = build_with_progress(trt, builder, network, config)
    if plan is None:
        reasons = trt_log.take_errors()
        advice = " Make the model with `--precision fp16`." if "FP32 GEMM" in reasons else ""
        raise RunError(f"TensorRT could not build the engine. {reasons}{advice}")
    if timings is not None and timing_cache_path is not None:
        # It only speeds up the next build, so failing to save it must not cost this one.
        with suppress(OSError, RunError), atomic_write(timing_cache_path) as file:
            file.write(bytes(trt_log.check(timings.serialize(), "save its timing cache")))
    return bytes(plan)


def _attach_timing_cache(trt: Any, config: Any, path: Path) -> Any:
    """The kernel timings of earlier builds, or an empty cache if TensorRT will not take them."""
    for saved in (path.read_bytes() if path.is_file() else b"", b""):
        timings = config.create_timing_cache(saved)
        if timings is not None and config.set_timing_cache(timings, ignore_mismatch=False):
            return timings
        log_of(trt).take_errors()  # they must not be blamed for a later failure
    return None


def _target_gpu(trt: Any, config: Any, compute_capability: tuple[int, int] | None) -> None:
    """TensorRT-RTX builds for a family of GPUs, and its default one leaves out Turing."""
    name = "SM{}{}".format(*compute_capability) if compute_capability else ""
    if hasattr(trt.ComputeCapability, name):
        config.num_compute_capabilities = 1
        accepted = config.set_compute_capability(getattr(trt.ComputeCapability, name), 0)
        log_of(trt).check(accepted, f"target {name}")
