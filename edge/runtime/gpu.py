"""The graph on an NVIDIA GPU, through TensorRT and pycuda."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from edge.core.errors import RunError
from edge.core.records import Fusion, Scores
from edge.runtime.device import Gpu
from edge.runtime.driver import Ticket
from edge.runtime.engine import Context, Engine
from edge.runtime.tensors import SCORED, FusionInputs, Tensors, put, row_of, scores_of


class TensorRtBackend:
    """Scores one batch, while the pictures of the batch before are ranked on another stream.

    Recorded input always takes the largest batch, padded if need be. Another size could choose
    other kernels, and then two runs might round a near tie differently.
    """

    name = "tensorrt"

    def __init__(self, gpu: Gpu, scorer: bytes, ranking: bytes, recorded: bool = False) -> None:
        self._gpu = gpu
        self._engines: list[Engine] = []
        self._running: tuple[Context, Tensors] | None = None  # Its results go in the tensors.
        try:
            with gpu.active():
                for plan in (scorer, ranking):
                    self._engines.append(Engine(gpu, plan))
                self._set_up(self._engines[0], self._engines[1], recorded)
        except BaseException:
            self.close()
            raise

    def __str__(self) -> str:
        captured = all(each.graph for engine in self._engines for each in engine.contexts)
        graph = "CUDA graph" if captured else "no CUDA graph"
        memory = "mapped" if self._gpu.integrated else "pinned"
        return f"{self._gpu} ({graph}, {memory} memory, batches of up to {self.batch})"

    def submit(self, pictures: Sequence[np.ndarray]) -> list[Ticket]:
        scorer = self._scorers[min(size for size in self._scorers if size >= len(pictures))]
        with self._gpu.active():
            self._finish()
            put(scorer.buffers["frame"].host, pictures)
            scorer.launch()
        batch: Tensors = {}
        self._running = scorer, batch
        return [partial(self._rank, batch, row) for row in range(len(pictures))]

    def close(self) -> None:
        """Never raises: after a GPU error every call fails, and the first error is the news."""
        with suppress(RunError), self._gpu.active():
            for engine in self._engines:
                engine.stream.synchronize()
                for graph in [context.graph for context in engine.contexts if context.graph]:
                    graph.close()
            self._release()
        self._release()  # An error may have cut that short.

    def _set_up(self, scorer: Engine, ranking: Engine, recorded: bool) -> None:
        mapped = self._gpu.integrated  # Its memory is the CPU's, so a copy would go nowhere.
        self.batch_sizes = scorer.batch_sizes[-1:] if recorded else scorer.batch_sizes
        self.batch = self.batch_sizes[-1]
        self.ahead = 2 * self.batch if recorded else self.batch
        self._scorers = {n: scorer.add_context(["frame"], n, mapped) for n in self.batch_sizes}
        self._ranking = ranking.add_context(SCORED, mapped=mapped)
        self._fusion = FusionInputs(ranking.shapes)
        neutral = Fusion(np.zeros(self._fusion.num_classes, np.float32))
        self._ranking.write(self._fusion.changes(neutral))
        for context in (self._ranking, *self._scorers.values()):
            context.capture(self._gpu)

    def _finish(self) -> None:
        if self._running:
            scorer, batch = self._running
            batch.update(scorer.results())
            self._running = None

    def _rank(self, batch: Tensors, row: int, fusion: Fusion) -> Scores:
        with self._gpu.active():
            if not batch:
                self._finish()
            scored = row_of(batch, row)
            self._ranking.write(scored | self._fusion.changes(fusion))
            self._ranking.launch()
            return scores_of(scored | self._ranking.results())

    def _release(self) -> None:
        while self._engines:
            self._engines.pop().close()
