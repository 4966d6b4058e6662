"""The fused graph on the CPU, with several pictures under way at once."""

import math
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Condition

import numpy as np
import onnx
import onnxruntime

from edge.core.errors import InputError, RunError
from edge.core.records import Fusion, Scores
from edge.core.samples import sample_pictures
from edge.runtime.cpu import open_session, run
from edge.runtime.tensors import FusionInputs, check_names, put, scores_of

LANES = 2  # batches at a time. More would crowd each other out of the cache
MAX_BATCH = 8
BATCH_PIXELS = 8 * 96 * 96  # a larger picture keeps the processor busy by itself
# An inference empties the caches, after which a tracker's step costs four times as much. So the
# loop is woken for this many pictures at once.
BURST = 8
BATCH_TOLERANCE = 1e-4  # of the outputs' range: only the order of additions may differ


class _Picture:
    def __init__(self, frame: np.ndarray) -> None:
        self.frame = frame
        self.outputs: dict[str, np.ndarray] | RunError | None = None


class OverlappedBackend:
    """For recorded input, where the rate matters and one frame's latency does not.

    The logits and the embedding do not depend on the prior, so a picture's are begun as soon as it
    is loaded, in a batch with whatever else is waiting. Only the graph's last few nodes wait for
    the prior, so the decisions are those of one picture at a time.
    """

    name = "onnxruntime"

    def __init__(self, graph_path: Path, threads: int) -> None:
        try:
            model = onnx.load(graph_path)
        except Exception as error:  # from the file system or from protobuf
            raise InputError(f"Cannot load {graph_path}. Export it again. ({error})") from error
        shapes = {x.name: _shape(x) for x in (*model.graph.input, *model.graph.output)}
        check_names(shapes, graph_path)
        self._fusion, self._frame_shape = FusionInputs(shapes), shapes["frame"]
        middle = [name for name in ("logits", "embedding") if name in shapes]
        learnt = [x.name for x in model.graph.input if x.name != "frame"]
        extractor = onnx.utils.Extractor(model)
        ranking = extractor.extract_model(middle + learnt, ["top_indices", "top_probabilities"])
        self._ranking = open_session(ranking.SerializeToString(), threads=1)
        scorer = extractor.extract_model(["frame"], middle)
        self._session, self._batch = self._open_scorer(scorer, threads - LANES + 1)
        self.loads_ahead = BURST + 2 * LANES * self._batch  # so that no lane waits for the loop
        self._inputs: dict[str, np.ndarray] = {}
        self._waiting, self._begun = deque[_Picture](), deque[_Picture]()
        self._done = Condition()
        self._lanes = ThreadPoolExecutor(LANES, "classifier")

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
            last = self._begun[min(BURST, len(self._begun)) - 1]
            if (
                last in self._waiting.copy()
            ):  # the loop has nothing else to do, so none is held back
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

    def _open_scorer(
        self, scorer: onnx.ModelProto, threads: int
    ) -> tuple[onnxruntime.InferenceSession, int]:
        """With the batch size. A graph that has a batch of 1 built in is found out by trying."""
        single = scorer.SerializeToString()
        batch = min(BATCH_PIXELS // math.prod(self._frame_shape[1:3]), MAX_BATCH)
        if batch > 1:
            del scorer.graph.value_info[:]
            for value in (*scorer.graph.input, *scorer.graph.output):
                value.type.tensor_type.shape.dim[0].dim_param = "batch"
            with suppress(Exception):
                session = open_session(scorer.SerializeToString(), threads)
                if _batches_alike(session, np.stack(sample_pictures(*self._frame_shape[1:3]))):
                    return session, batch
        return open_session(single, threads), 1


def _shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim)


def _batches_alike(session: onnxruntime.InferenceSession, frames: np.ndarray) -> bool:
    alone = [run(session, {"frame": frame[None]}) for frame in frames]
    for name, together in run(session, {"frame": frames}).items():
        apart = np.concatenate([outputs[name] for outputs in alone])
        if together.shape != apart.shape:
            return False
        if not np.abs(together - apart).max() <= BATCH_TOLERANCE * np.ptp(apart):
            return False
    return True
