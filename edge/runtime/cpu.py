"""The graph on the CPU, through ONNX Runtime."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np

from edge.core.records import Fusion, Scores
from edge.runtime.driver import Ticket
from edge.runtime.split import Session, SplitGraph
from edge.runtime.tensors import FusionInputs, Tensors, put, row_of, scores_of

LANES = 2  # More inferences at a time would crowd each other out of the cache.
BATCH_PIXELS = 8 * 96 * 96  # A larger picture keeps the processor busy by itself.
# An inference empties the caches, after which a tracker's step costs four times as much. So the
# lanes wake the loop once for this many pictures.
MAX_BATCH = 8
WORTH_A_LANE_S = 0.001  # A quicker inference costs less than handing it to another thread.
TRIAL_S = 0.03  # The model is timed for this long at the start, or for one inference.


class OnnxRuntimeBackend:
    """Scores on the caller's thread or, for recorded input to a slow model, on two lanes."""

    name = "onnxruntime"

    def __init__(
        self, graph_path: Path, threads: int | None = None, recorded: bool = False
    ) -> None:
        graph, threads = SplitGraph(graph_path), threads or len(os.sched_getaffinity(0))
        self.picture_shape, self._fusion = graph.shapes["frame"][1:], FusionInputs(graph.shapes)
        self._ranking = Session(graph.ranking, threads=1)
        self._learnt: Tensors = {}
        overlap = recorded and threads >= LANES
        threads -= LANES - 1 if overlap else 0  # The lanes share the session's other threads.
        fitting = min(BATCH_PIXELS // math.prod(self.picture_shape[:2]), MAX_BATCH)
        batched = graph.batch_session(threads) if fitting > 1 else None
        self._scorer = batched or Session(graph.scorer.SerializeToString(), threads)
        self.batch = self.ahead = self._at_once = fitting if batched else 1
        self._lanes = None
        if overlap and self._inference_s() > WORTH_A_LANE_S:
            self._lanes = ThreadPoolExecutor(LANES, "classifier")
            self.batch = MAX_BATCH
            self.ahead = MAX_BATCH + max(MAX_BATCH, 2 * LANES * self._at_once)

    def submit(self, pictures: Sequence[np.ndarray]) -> list[Ticket]:
        put(frames := np.empty((len(pictures), *self.picture_shape), np.uint8), pictures)
        if self._lanes is None:
            scored = self._scorer.run({"frame": frames})
            return [partial(self._rank, scored, row) for row in range(len(frames))]
        parts = np.split(frames, range(self._at_once, len(frames), self._at_once))
        runs = [self._lanes.submit(self._scorer.run, {"frame": part}) for part in parts]
        return [partial(self._await, runs, number) for number in range(len(frames))]

    def close(self) -> None:
        if self._lanes:
            self._lanes.shutdown(cancel_futures=True)

    def _await(self, runs: list[Future[Tensors]], number: int, fusion: Fusion) -> Scores:
        wait(runs[-1:])
        part, row = divmod(number, self._at_once)
        return self._rank(runs[part].result(), row, fusion)

    def _rank(self, batch: Tensors, row: int, fusion: Fusion) -> Scores:
        scored = row_of(batch, row)
        self._learnt |= self._fusion.changes(fusion)
        return scores_of(scored | self._ranking.run(scored | self._learnt))

    def _inference_s(self) -> float:
        """The least of several times, since a first run allocates and a busy machine slows any."""
        feed, times_s = {"frame": np.zeros((1, *self.picture_shape), np.uint8)}, list[float]()
        while sum(times_s) < TRIAL_S:
            times_s.append(timeit(lambda: self._scorer.run(feed), number=1))
        return min(times_s)
