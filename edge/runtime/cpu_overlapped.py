"""The fused graph on the CPU, two pictures at a time."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import onnx

from edge.core.records import Fusion, Scores
from edge.runtime.cpu import OnnxRuntimeBackend, open_session, run
from edge.runtime.tensors import OUTPUTS, put

LANES = 2  # pictures at a time. More would crowd each other out of the cache

# An inference empties the caches, after which a tracker's step costs four times as much. So the
# loop is woken for this many pictures at once.
BURST = 8


class OverlappedBackend(OnnxRuntimeBackend):
    """For recorded input, where the rate matters and one frame's latency does not.

    The logits do not depend on the prior, so a picture's are begun as soon as it is loaded. Only
    the graph's last few nodes wait for the prior. No core then idles while a frame is decoded or
    the tracker learns, and the decisions are those of one picture at a time.
    """

    loads_ahead = BURST + 2 * LANES  # so that a lane never waits for the loop

    def __init__(self, graph_path: Path, threads: int) -> None:
        super().__init__(graph_path, threads - LANES + 1)  # each lane's own thread computes too
        extractor = onnx.utils.Extractor(onnx.load(graph_path))
        ranking = extractor.extract_model(["logits", *self._prior], list(OUTPUTS)[1:])
        self._ranking = open_session(ranking.SerializeToString(), threads=1)
        self._unused_prior = {name: np.zeros_like(x) for name, x in self._prior.items()}
        self._lanes = ThreadPoolExecutor(LANES, "classifier")
        self._begun = deque[Future[list[np.ndarray]]]()

    def load(self, picture: np.ndarray) -> None:
        put(frame := np.empty_like(self._frame), picture)
        inputs = {"frame": frame, **self._unused_prior}
        self._begun.append(self._lanes.submit(run, self._session, inputs))

    def launch(self, fusion: Fusion) -> None:
        self._set_prior(fusion)

    def collect(self) -> Scores:
        if not self._begun[0].done():
            wait([self._begun[min(BURST, len(self._begun)) - 1]])
        logits = self._begun.popleft().result()[0]
        indices, probabilities = run(self._ranking, {"logits": logits, **self._prior})
        return Scores(logits[0], indices[0], probabilities[0])

    def close(self) -> None:
        self._lanes.shutdown()
