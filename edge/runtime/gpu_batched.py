"""The split graph on an NVIDIA GPU: the model in batches, and then each picture's ranking."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from edge.core.errors import RunError
from edge.core.records import Fusion, Scores
from edge.runtime.cuda_graph import CudaGraph
from edge.runtime.device import Gpu
from edge.runtime.engine import Buffer, Engine
from edge.runtime.tensors import FusionInputs, put, scores_of

BATCH_SIZES = (1, 4, 8)  # each has an optimisation profile, in this order
MIDDLE = ("logits", "embedding")


class _Pass:
    """One execution context, with its pinned buffers and, if it can be captured, its CUDA graph."""

    def __init__(self, gpu: Gpu, engine: Engine, sent: list[str], batch: int | None = None) -> None:
        self.buffers: dict[str, Buffer] = {
            name: engine.buffer(name, gpu.integrated, batch) for name in engine.names
        }
        self._engine, self._sent = engine, sent
        self._outputs = [name for name in engine.names if not engine.is_input(name)]
        self._context = engine.bind(self.buffers, BATCH_SIZES.index(batch) if batch else None)
        self.graph: CudaGraph | None = None
        self._enqueue()  # a context's first run cannot be captured
        engine.stream.synchronize()
        with suppress(RunError, gpu.cuda.Error):
            self.graph = CudaGraph(gpu.driver, engine.stream.handle, self._enqueue)

    def launch(self) -> None:
        if self.graph:
            self.graph.launch()
        else:
            self._enqueue()

    def results(self) -> dict[str, np.ndarray]:
        self._engine.stream.synchronize()
        return {name: self.buffers[name].host.copy() for name in self._outputs}

    def _enqueue(self) -> None:
        for name in self._sent:
            self.buffers[name].upload(self._engine.stream)
        self._engine.enqueue(self._context)
        for name in self._outputs:
            self.buffers[name].download(self._engine.stream)


class BatchedTensorRtBackend:
    """Scores whatever is waiting in one batch, while the last batch is ranked on another stream.

    Recorded input always takes the largest batch, padded if need be. Another size could choose
    other kernels, and then two runs might round a near tie differently.
    """

    name = "tensorrt"

    def __init__(self, gpu: Gpu, scorer_plan: bytes, ranking_plan: bytes, live: bool) -> None:
        self.loads_ahead = BATCH_SIZES[-1] - 1 if live else 2 * BATCH_SIZES[-1]
        self._gpu = gpu
        self._engines: list[Engine] = []
        self._passes: dict[int, _Pass] = {}  # by batch size, and the ranking as 0
        self._waiting, self._scored = deque[np.ndarray](), deque[dict[str, np.ndarray]]()
        self._running = (0, 0)  # the batch size, and how many of its pictures are real
        self._sizes = BATCH_SIZES if live else BATCH_SIZES[-1:]
        try:
            with gpu.active():
                self._set_up(scorer_plan, ranking_plan)
        except BaseException:
            self.close()
            raise

    @property
    def captured(self) -> bool:
        return all(each.graph for each in self._passes.values())

    def load(self, picture: np.ndarray) -> None:
        put(frame := np.empty((1, *self._picture_shape), np.uint8), picture)
        self._waiting.append(frame)

    def launch(self, fusion: Fusion) -> None:
        with self._gpu.active():
            for name, values in self._fusion.changes(fusion).items():
                self._passes[0].buffers[name].host[: len(values)] = values
                self._passes[0].buffers[name].upload(self._engines[1].stream)

    def collect(self) -> Scores:
        with self._gpu.active():
            if not self._scored:
                self._start_batch()
                self._finish_batch()
            if len(self._waiting) >= self._sizes[-1]:
                self._start_batch()
            return self._rank(self._scored.popleft())

    def close(self) -> None:
        """Never raises: after a GPU error every call fails, and the first error is the news."""
        if self._engines:
            with suppress(RunError), self._gpu.active():
                for engine in self._engines:
                    engine.stream.synchronize()
                for graph in [each.graph for each in self._passes.values() if each.graph]:
                    graph.close()
                self._release()
        self._release()  # in case an error cut that short

    def _set_up(self, scorer_plan: bytes, ranking_plan: bytes) -> None:
        for plan in (scorer_plan, ranking_plan):
            self._engines.append(Engine(self._gpu, plan))
        scorer, ranking = self._engines
        self._passes[0] = _Pass(self._gpu, ranking, [x for x in MIDDLE if x in ranking.names])
        for size in self._sizes:
            self._passes[size] = _Pass(self._gpu, scorer, ["frame"], size)
        self._fusion = FusionInputs({k: x.host.shape for k, x in self._passes[0].buffers.items()})
        self._picture_shape = self._passes[self._sizes[0]].buffers["frame"].host.shape[1:]

    def _start_batch(self) -> None:
        if self._running[1]:
            return
        count = min(len(self._waiting), self._sizes[-1])
        size = next(size for size in self._sizes if size >= count)
        for row in range(count):
            self._passes[size].buffers["frame"].host[row] = self._waiting.popleft()[0]
        self._passes[size].launch()
        self._running = size, count

    def _finish_batch(self) -> None:
        (size, count), self._running = self._running, (0, 0)
        outputs = self._passes[size].results()
        self._scored.extend({k: x[n : n + 1] for k, x in outputs.items()} for n in range(count))

    def _rank(self, middle: Mapping[str, np.ndarray]) -> Scores:
        for name, values in middle.items():
            self._passes[0].buffers[name].host[:] = values
        self._passes[0].launch()
        return scores_of({**middle, **self._passes[0].results()})

    def _release(self) -> None:
        for each in self._passes.values():
            each.buffers.clear()
        self._passes.clear()
        while self._engines:
            self._engines.pop().close()
