"""The fused graph on an NVIDIA GPU, through TensorRT and pycuda."""

import logging
from contextlib import suppress
from functools import partial

import numpy as np

from edge.core.errors import RunError
from edge.core.records import Fusion, Scores
from edge.runtime.cuda_graph import CudaGraph
from edge.runtime.device import Gpu
from edge.runtime.engine import Buffer, Engine
from edge.runtime.tensors import OUTPUTS, FusionInputs, put, scores_of

log = logging.getLogger(__name__)

SLOTS = (0, 1)


class TensorRtBackend:
    """Runs pictures from two slots in turn, so that one is filled while the other is read.

    Each slot has its own frame buffer, execution context and CUDA graph: a context may not be
    rebound once a graph has captured it. What is learnt and the outputs are shared, since they are
    touched only between `collect` and `launch`, when the GPU is idle.
    """

    name = "tensorrt"
    loads_ahead = len(SLOTS) - 1

    def __init__(self, gpu: Gpu, plan: bytes, capture: bool = True) -> None:
        self._gpu = gpu
        self._shared: dict[str, Buffer] = {}
        self._frames: list[Buffer] = []
        self._graphs: list[CudaGraph] = []
        self._slot = self._load_slot = 0
        with gpu.active():
            self._engine = Engine(gpu, plan)
        try:
            with gpu.active():
                self._allocate()
                self._warm_up()
                if capture:
                    self._capture()
        except BaseException:
            self.close()
            raise

    @property
    def captured(self) -> bool:
        return bool(self._graphs)

    def load(self, picture: np.ndarray) -> None:
        put(self._frames[self._load_slot].host, picture)
        self._load_slot = 1 - self._load_slot

    def launch(self, fusion: Fusion) -> None:
        with self._gpu.active():
            self._upload(fusion)
            if self._graphs:
                self._graphs[self._slot].launch()
            else:
                self._enqueue(self._slot)
        self._slot = 1 - self._slot

    def collect(self) -> Scores:
        with self._gpu.active():
            self._engine.stream.synchronize()
        return scores_of({name: self._shared[name].host.copy() for name in self._outputs})

    def close(self) -> None:
        """Never raises: after a GPU error every call fails, and the first error is the news."""
        if self._engine.stream is None:
            return
        with suppress(RunError), self._gpu.active():
            self._engine.stream.synchronize()
            self._drop_graphs()
            self._release()
        self._release()  # in case an error cut that short

    def _release(self) -> None:
        self._frames.clear()
        self._shared.clear()
        self._engine.close()

    def _allocate(self) -> None:
        mapped = self._gpu.integrated  # its memory is the CPU's, so a copy would go nowhere
        for name in self._engine.names:
            if name != "frame":
                self._shared[name] = self._engine.buffer(name, mapped)
        self._outputs = [name for name in OUTPUTS if name in self._shared]
        self._fusion = FusionInputs({name: x.host.shape for name, x in self._shared.items()})
        for slot in SLOTS:
            self._frames.append(self._engine.buffer("frame", mapped))
            self._engine.bind({**self._shared, "frame": self._frames[slot]})

    def _warm_up(self) -> None:
        """A context finishes setting itself up in its first run, which cannot be captured."""
        self._upload(Fusion(np.zeros(self._fusion.num_classes, np.float32)))
        for slot in SLOTS:
            self._enqueue(slot)
        self._engine.stream.synchronize()

    def _capture(self) -> None:
        try:
            for slot in SLOTS:
                enqueue = partial(self._enqueue, slot)
                self._graphs.append(
                    CudaGraph(self._gpu.driver, self._engine.stream.handle, enqueue)
                )
        except (RunError, self._gpu.cuda.Error) as error:
            log.info("Running without a CUDA graph, which could not be captured. (%s)", str(error))
            self._drop_graphs()

    def _drop_graphs(self) -> None:
        while self._graphs:
            self._graphs.pop().close()

    def _upload(self, fusion: Fusion) -> None:
        """Overwrite what has changed. It goes ahead of the graph, on the same stream."""
        for name, values in self._fusion.changes(fusion).items():
            self._shared[name].host[: len(values)] = values
            self._shared[name].upload(self._engine.stream)

    def _enqueue(self, slot: int) -> None:
        self._frames[slot].upload(self._engine.stream)
        self._engine.enqueue(slot)
        for name in self._outputs:
            self._shared[name].download(self._engine.stream)
