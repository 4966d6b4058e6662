"""The fused graph on the CPU, with several pictures under way at once."""

import math
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Condition

import numpy as np

from edge.core.errors import RunError
from edge.core.records import Fusion, Scores
from edge.runtime.cpu import open_session, run
from edge.runtime.split import SplitGraph
from edge.runtime.tensors import FusionInputs, put, scores_of

LANES = 2  # batches at a time. More would crowd each other out of the cache
MAX_BATCH = 8
BATCH_PIXELS = 8 * 96 * 96  # a larger picture keeps the processor busy by itself
# An inference empties the caches, after which a tracker's step costs four times as much. So the
# loop is woken for this many pictures at once.
BURST = 8


class _Picture:
    def __init__(self, frame: np.ndarray) -> None:
        self.frame = frame
        self.outputs: dict[str, np.ndarray] | RunError | None = None


class OverlappedBackend:
    """For recorded input, or for `live` input of which several pictures can wait at once.

    A picture's scores are begun as soon as it is loaded, in a batch with whatever else is waiting.
    """

    name = "onnxruntime"

    def __init__(self, graph_path: Path, threads: int, live: bool = False) -> None:
        graph, lanes = SplitGraph(graph_path), 1 if live else min(LANES, threads)
        self._fusion, self._frame_shape = FusionInputs(graph.shapes), graph.shapes["frame"]
        self._ranking = open_session(graph.ranking.SerializeToString(), threads=1)
        batch = min(BATCH_PIXELS // math.prod(self._frame_shape[1:3]), MAX_BATCH)
        batched = graph.batch_session(threads - lanes + 1) if batch > 1 else None
        self._batch = batch if batched else 1
        self._session = batched or open_session(
            graph.scorer.SerializeToString(), threads - lanes + 1
        )
        self._burst = 1 if live else BURST
        # Recorded input is loaded so far ahead that no lane waits for the loop.
        self.loads_ahead = self._batch - 1 if live else BURST + 2 * lanes * self._batch
        self._inputs: dict[str, np.ndarray] = {}
        self._waiting, self._begun = deque[_Picture](), deque[_Picture]()
        self._done = Condition()
        self._lanes = ThreadPoolExecutor(lanes, "classifier")

    def load(self, picture: np.ndarray) -> None:
        put(frame := np.empty(self._frame_shape, np.uint8), picture)
        self._begun.append(loaded := _Picture(frame))
        self._waiting.append(loaded)
        if len(self._waiting) % self._batch == 0:
            self._lanes.submit(self._score_waiting)

    def launch(self, fusion: Fusion) -> None:
        self._inputs |= self._fusion.changes(fusion)

    def collect(self) -> Scores:
        if self._begun[0].outputs is None:
            last = self._begun[min(self._burst, len(self._begun)) - 1]
            if last in self._waiting.copy():  # the loop is idle, so none is held back for a batch
                self._lanes.submit(self._score_waiting)
            with self._done:
                self._done.wait_for(lambda: self._begun[0].outputs and last.outputs)
        outputs = self._begun.popleft().outputs
        if not isinstance(outputs, dict):
            raise outputs or AssertionError
        return scores_of(outputs | run(self._ranking, outputs | self._inputs))

    def close(self) -> None:
        self._waiting.clear()
        self._lanes.shutdown()

    def _score_waiting(self) -> None:
        while True:
            with self._done:
                count = min(self._batch, len(self._waiting))
                batch = [self._waiting.popleft() for _ in range(count)]
            if not batch:
                return
            results: list[dict[str, np.ndarray] | RunError]
            try:
                outputs = run(self._session, {"frame": np.concatenate([x.frame for x in batch])})
                results = [{k: v[n : n + 1] for k, v in outputs.items()} for n in range(count)]
            except RunError as error:
                results = [error] * count
            with self._done:
                for picture, result in zip(batch, results, strict=True):
                    picture.outputs = result
                self._done.notify()
            if len(self._waiting) < self._batch:
                return
