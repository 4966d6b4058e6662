"""CUDA graphs, which pycuda lacks, through the driver's own C functions."""

from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_ulonglong, c_void_p
from typing import Any

from edge.core.errors import RunError

THREAD_LOCAL_CAPTURE = 1  # other threads, such as a hardware decoder's, may go on using CUDA


class CudaGraph:
    """Records what `enqueue` puts on a stream, to replay it all with one call.

    Addresses are frozen, but the memory behind them is read afresh at each launch.
    """

    def __init__(self, driver: Any, stream_handle: int, enqueue: Callable[[], None]) -> None:
        self._driver = driver
        self._stream = c_void_p(stream_handle)
        self._executable = c_void_p()
        graph = c_void_p()
        self._call("cuStreamBeginCapture_v2", self._stream, c_int(THREAD_LOCAL_CAPTURE))
        try:
            try:
                enqueue()
            finally:  # or the stream would be of no use to the plain path either
                self._call("cuStreamEndCapture", self._stream, byref(graph))
            self._call(
                "cuGraphInstantiateWithFlags", byref(self._executable), graph, c_ulonglong(0)
            )
        finally:
            if graph:
                self._call("cuGraphDestroy", graph)

    def launch(self) -> None:
        self._call("cuGraphLaunch", self._executable, self._stream)

    def close(self) -> None:
        self._call("cuGraphExecDestroy", self._executable)

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._driver, function)(*arguments):
            name = c_char_p()
            self._driver.cuGetErrorName(c_int(status), byref(name))
            raise RunError(f"The GPU failed: {function} gave {(name.value or b'').decode()}.")
