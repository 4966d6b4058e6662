"""A loaded TensorRT engine and the memory that it works on. All of it needs `Gpu.active`."""

import logging
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from edge.core.errors import RunError
from edge.runtime.cuda_graph import CudaGraph
from edge.runtime.device import Gpu
from edge.runtime.tensors import Tensors
from edge.runtime.trt_log import TensorRtLog, log_of

log = logging.getLogger(__name__)

BATCH_SIZES = (1, 4, 8)  # Each has an optimisation profile, in this order.
OPEN = -1  # TensorRT gives this size for an axis that a profile sets.
NON_BLOCKING_STREAM = 1  # work on CUDA's default stream neither waits for ours nor spoils a capture

# trt.nptype fails on some pairs of TensorRT and NumPy.
DTYPES = {"UINT8": "uint8", "INT32": "int32", "HALF": "float16", "FLOAT": "float32"}


class UnloadableEngineError(RunError):
    """TensorRT refused the bytes, as it does those of another version or GPU."""


class Buffer:
    """One tensor in pinned host memory, which the GPU either shares (`mapped`) or has a copy of."""

    def __init__(self, cuda: Any, shape: tuple[int, ...], dtype: str, mapped: bool) -> None:
        self._cuda = cuda
        flags = cuda.host_alloc_flags.DEVICEMAP if mapped else 0
        self.host: np.ndarray = cuda.pagelocked_empty(shape, np.dtype(dtype), mem_flags=flags)
        self.host.fill(0)
        self._copy = None if mapped else cuda.mem_alloc(self.host.nbytes)
        pinned: Any = self.host.base
        self.address = int(pinned.get_device_pointer() if self._copy is None else self._copy)

    def upload(self, stream: Any) -> None:
        if self._copy is not None:
            self._cuda.memcpy_htod_async(self._copy, self.host, stream)

    def download(self, stream: Any) -> None:
        if self._copy is not None:
            self._cuda.memcpy_dtoh_async(self.host, self._copy, stream)


class Context:
    """An execution context, with the buffers that it always works on, and its CUDA graph."""

    def __init__(self, stream: Any, trt_log: TensorRtLog) -> None:
        self._stream, self._log = stream, trt_log
        self.native: Any = None
        self.buffers: dict[str, Buffer] = {}
        self.graph: CudaGraph | None = None
        self.sent: list[str] = []  # Every launch uploads these inputs.
        self.outputs: list[str] = []

    def write(self, inputs: Tensors) -> None:
        """Overwrite the first rows of some inputs, ahead of the next launch."""
        for name, values in inputs.items():
            self.buffers[name].host[: len(values)] = values
            if name not in self.sent:
                self.buffers[name].upload(self._stream)

    def capture(self, gpu: Gpu) -> None:
        """Make each later launch one CUDA graph, if this engine can be captured."""
        self.launch()  # A context finishes its set-up in its first run, which cannot be captured.
        self._stream.synchronize()
        try:
            self.graph = CudaGraph(gpu.driver, self._stream.handle, self.launch)
        except (RunError, gpu.cuda.Error) as error:
            log.info("Running without a CUDA graph, which could not be captured. (%s)", str(error))

    def launch(self) -> None:
        if self.graph:
            self.graph.launch()
            return
        for name in self.sent:
            self.buffers[name].upload(self._stream)
        self._log.check(self.native.execute_async_v3(self._stream.handle), "run the engine")
        for name in self.outputs:
            self.buffers[name].download(self._stream)

    def results(self) -> Tensors:
        self._stream.synchronize()
        return {name: self.buffers[name].host.copy() for name in self.outputs}

    def release(self) -> None:
        self.native = self._stream = None
        self.buffers.clear()


class Engine:
    """An engine, with one stream, and with the contexts that were made for it."""

    def __init__(self, gpu: Gpu, plan: bytes) -> None:
        self._gpu, self._log = gpu, log_of(gpu.trt)
        self.contexts: list[Context] = []
        self._runtime = self._log.create(gpu.trt.Runtime)
        # Older releases run InstanceNorm as a plugin, without which its engine does not load.
        self._log.check(gpu.trt.init_libnvinfer_plugins(self._log.logger, ""), "load its plugins")
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            self._runtime = None
            reasons = self._log.take_errors()
            raise UnloadableEngineError(f"TensorRT could not load the engine. {reasons}")
        self.stream = gpu.cuda.Stream(NON_BLOCKING_STREAM)
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        self.shapes = {name: tuple(self._engine.get_tensor_shape(name)) for name in names}
        mode = self._engine.get_tensor_mode
        self.inputs = [name for name in names if mode(name) == gpu.trt.TensorIOMode.INPUT]
        self._has_profiles = self.shapes[self.inputs[0]][0] == OPEN
        self.batch_sizes = BATCH_SIZES if self._has_profiles else (1,)

    def add_context(self, sent: Collection[str], batch: int = 1, mapped: bool = False) -> Context:
        """A context with buffers of its own, of the shapes and types that the engine gives."""
        trt, cuda = self._gpu.trt, self._gpu.cuda
        # By default each context takes the memory that the largest profile needs.
        strategies = getattr(trt, "ExecutionContextAllocationStrategy", None)
        strategy = [strategies.ON_PROFILE_CHANGE] if strategies and self._has_profiles else []
        self.contexts.append(context := Context(self.stream, self._log))
        context.native = self._log.check(
            self._engine.create_execution_context(*strategy), "make an execution context"
        )
        context.sent = [name for name in self.inputs if name in sent]
        context.outputs = [name for name in self.shapes if name not in self.inputs]
        if self._has_profiles:
            self._choose_profile(context, batch)
        for name, shape in self.shapes.items():
            shape = (batch, *shape[1:]) if self._has_profiles else shape
            if OPEN in shape:  # After a reshape, only the context may know an output's size.
                shape = tuple(context.native.get_tensor_shape(name))
            dtype = DTYPES[self._engine.get_tensor_dtype(name).name]
            context.buffers[name] = Buffer(cuda, shape, dtype, mapped)
            bound = context.native.set_tensor_address(name, context.buffers[name].address)
            self._log.check(bound, f"bind {name}")
        return context

    def close(self) -> None:
        """Each thing is freed with its last reference, and before whatever it depends on."""
        while self.contexts:
            self.contexts.pop().release()
        self._engine = None
        self._runtime = None
        self.stream = None

    def _choose_profile(self, context: Context, batch: int) -> None:
        profile, chosen = BATCH_SIZES.index(batch), False
        with suppress(RuntimeError):  # This one call raises where the others return False.
            chosen = context.native.set_optimization_profile_async(profile, self.stream.handle)
        self._log.check(chosen, "choose an optimisation profile")
        shaped = context.native.set_input_shape("frame", (batch, *self.shapes["frame"][1:]))
        self._log.check(shaped, "set the batch size")
