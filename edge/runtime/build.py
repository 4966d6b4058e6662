"""Compiling an ONNX graph with TensorRT 8.6, 10, 11 or TensorRT-RTX.

The module is passed in as `trt`. Its flags are looked up by name, since their numbers move.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx

from edge.core.errors import InputError, RunError
from edge.core.limits import MAX_LESSON_CLASSES
from edge.core.storage import atomic_write
from edge.runtime.build_progress import build_with_progress
from edge.runtime.device import is_rtx, title_of
from edge.runtime.precision import graph_precisions, network_flags, request_precisions
from edge.runtime.trt_log import log_of

WORKSPACE_BYTES = 2**30  # the default is all of the GPU's memory, which on a Jetson is the RAM


def build_engine(
    trt: Any,
    graph_path: Path,
    timing_cache_path: Path | None = None,
    compute_capability: tuple[int, int] | None = None,
    frame_shapes: Sequence[tuple[int, ...]] = (),
) -> bytes:
    """The serialised engine, in the precisions that the graph's own types state.

    If the graph leaves its batch size open, each of `frame_shapes` gets an optimisation profile.
    """
    trt_log = log_of(trt)
    precisions = graph_precisions(graph_path)
    builder = trt_log.create(trt.Builder)
    network = trt_log.check(builder.create_network(network_flags(trt)), "make a network")
    graph = _with_fixed_inputs(graph_path)
    parser = trt.OnnxParser(network, trt_log.logger)  # owns the weights until the build is over
    if not parser.parse(graph):
        reasons = " ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise InputError(
            f"{title_of(trt)} cannot read {graph_path}. " + (reasons or trt_log.take_errors())
        )

    config = trt_log.check(builder.create_builder_config(), "configure a build")
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    request_precisions(trt, network, config, precisions)
    for shape in frame_shapes:
        profile = builder.create_optimization_profile()
        profile.set_shape("frame", shape, shape, shape)
        trt_log.check(config.add_optimization_profile(profile) >= 0, "add an optimisation profile")
    timings = None
    if is_rtx(trt):  # it times no kernels, so it has no use for a timing cache
        _target_gpu(trt, config, compute_capability)
    elif timing_cache_path is not None:
        timings = _attach_timing_cache(trt, config, timing_cache_path)

    plan = trt_log.check(build_with_progress(trt, builder, network, config), "build the engine")
    if timings is not None and timing_cache_path is not None:
        # It only speeds up the next build, so failing to save it must not cost this one.
        with suppress(OSError, RunError), atomic_write(timing_cache_path) as file:
            file.write(bytes(trt_log.check(timings.serialize(), "save its timing cache")))
    return bytes(plan)


def _with_fixed_inputs(graph_path: Path) -> bytes:
    """TensorRT takes an input that has a default for a constant, and its buffers have one size."""
    model = onnx.load(graph_path)
    inputs = {value.name: value.type.tensor_type.shape for value in model.graph.input}
    for weight in [weight for weight in model.graph.initializer if weight.name in inputs]:
        model.graph.initializer.remove(weight)
    if "correction" in inputs:
        inputs["correction"].dim[0].dim_value = MAX_LESSON_CLASSES + 1
    return model.SerializeToString()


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
