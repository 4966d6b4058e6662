"""A loaded TensorRT engine and the memory that it works on. All of it needs `Gpu.active`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edge.core.errors import RunError
from edge.runtime.device import Gpu
from edge.runtime.trt_log import log_of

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


class Engine:
    """An engine, with one stream, and with the execution contexts and buffers made for it."""

    def __init__(self, gpu: Gpu, plan: bytes) -> None:
        self._gpu, self._log = gpu, log_of(gpu.trt)
        self._contexts: list[Any] = []
        self._buffers: list[Buffer] = []
        self._runtime = self._log.create(gpu.trt.Runtime)
        # Older releases run InstanceNorm as a plugin, without which its engine does not load.
        self._log.check(gpu.trt.init_libnvinfer_plugins(self._log.logger, ""), "load its plugins")
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            self._runtime = None
            reasons = self._log.take_errors()
            raise UnloadableEngineError(f"TensorRT could not load the engine. {reasons}")
        self.stream = gpu.cuda.Stream(NON_BLOCKING_STREAM)
        self.names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]

    def is_input(self, name: str) -> bool:
        return self._engine.get_tensor_mode(name) == self._gpu.trt.TensorIOMode.INPUT

    def buffer(self, name: str, mapped: bool = False, batch: int | None = None) -> Buffer:
        """New memory, of the shape and type that the engine itself gives the tensor."""
        shape = tuple(self._engine.get_tensor_shape(name))
        shape = (batch, *shape[1:]) if batch else shape
        dtype = DTYPES[self._engine.get_tensor_dtype(name).name]
        self._buffers.append(Buffer(self._gpu.cuda, shape, dtype, mapped))
        return self._buffers[-1]

    def bind(self, buffers: Mapping[str, Buffer], profile: int | None = None) -> int:
        """Make an execution context that always works on `buffers`, and give its number."""
        self._contexts.append(
            self._log.check(self._engine.create_execution_context(), "make an execution context")
        )
        if profile is not None:
            chosen = self._contexts[-1].set_optimization_profile_async(profile, self.stream.handle)
            self._log.check(chosen, "choose an optimisation profile")
            shaped = self._contexts[-1].set_input_shape("frame", buffers["frame"].host.shape)
            self._log.check(shaped, "set the batch size")
        for name in self.names:
            accepted = self._contexts[-1].set_tensor_address(name, buffers[name].address)
            self._log.check(accepted, f"bind {name}")
        return len(self._contexts) - 1

    def enqueue(self, context: int) -> None:
        started = self._contexts[context].execute_async_v3(self.stream.handle)
        self._log.check(started, "run the engine")

    def close(self) -> None:
        """Each thing is freed with its last reference, and before whatever it depends on."""
        self._contexts.clear()
        self._engine = None
        self._runtime = None
        self._buffers.clear()
        self.stream = None
