"""The model alone, and the plain loop around it: the same weights, precision and threads."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
from PIL import Image

from edge.bench.gpu import SynchronousEngine, TrtexecResult
from edge.bench.timing import Excerpt, Timing
from edge.core.records import Frame, Preprocessing
from edge.model.folder import ModelFolder
from edge.model.steps import OURS
from edge.video.recorded import RecordedSource

OPENCV_DEFAULT_THREADS = -1


@dataclass(frozen=True)
class BareModel:
    """The user's classifier, with none of our nodes around it."""

    run: Callable[[np.ndarray], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype
    preprocessing: Preprocessing
    trtexec: Callable[[], TrtexecResult | None] = lambda: None

    def alone(self, frames: int) -> Timing:
        batch = np.random.default_rng(0).random(self.shape).astype(self.dtype)
        latencies_s = []
        for _ in range(frames):
            started_s = time.perf_counter()
            self.run(batch)
            latencies_s.append(time.perf_counter() - started_s)
        return Timing(frames, sum(latencies_s), latencies_s)

    def classify(self, picture: np.ndarray) -> int:
        """Resize a BGR picture, normalise it in NumPy, infer, and take the argmax."""
        size = self.preprocessing.width, self.preprocessing.height
        return self._classify_rgb(cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_BGR2RGB))

    def plain_loop(
        self, source: Excerpt, each: Callable[[np.ndarray], int] | None = None
    ) -> Timing:
        """Read a frame, and classify it. `each` replaces that, and says how many results it had."""
        latencies_s, our_threads = [], cv2.getNumThreads()
        cv2.setNumThreads(OPENCV_DEFAULT_THREADS)
        for frame in source.frames():
            if each is None:
                self.classify(frame.picture)
            if each is None or each(frame.picture):
                latencies_s.append(time.perf_counter() - frame.captured_s)
        timing = source.timing(latencies_s)
        cv2.setNumThreads(our_threads)
        return timing

    def photo_loop(self, paths: Sequence[Path]) -> Timing:
        """Open each photo with Pillow, resize it, and classify it."""
        size, latencies_s = (self.preprocessing.width, self.preprocessing.height), []
        for path in paths:
            started_s = time.perf_counter()
            with suppress(OSError), Image.open(path) as photo:
                small = photo.convert("RGB").resize(size, Image.Resampling.BILINEAR)
                self._classify_rgb(np.asarray(small))
            latencies_s.append(time.perf_counter() - started_s)
        return Timing(len(paths), sum(latencies_s), latencies_s)

    def _classify_rgb(self, rgb: np.ndarray) -> int:
        mean, std = np.array([self.preprocessing.mean, self.preprocessing.std], np.float32)
        channels_last = self.shape[1:3] == rgb.shape[:2]
        channels = self.shape[3 if channels_last else 1]
        pixels = ((rgb.astype(np.float32) / 255 - mean) / std)[None, :, :, :channels]
        batch = pixels if channels_last else pixels.transpose(0, 3, 1, 2)
        return int(self.run(np.ascontiguousarray(batch, self.dtype)).argmax())


class OpenCvVideo(RecordedSource):
    """A video file as the plain loop reads it."""

    photos = False

    def __init__(self, path: str) -> None:
        self._path = path

    def frames(self) -> Iterator[Frame]:
        capture = cv2.VideoCapture(self._path)
        for index in itertools.count():
            if (picture := capture.read()[1]) is None:
                return
            time_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(index, picture, time_s, time_s, time.perf_counter())


@contextmanager
def open_bare(folder: ModelFolder, backend: str, threads: int | None) -> Iterator[BareModel]:
    model = _unfuse(onnx.load(folder.graph_path))
    [picture] = model.graph.input
    shape = tuple(side.dim_value for side in picture.type.tensor_type.shape.dim)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(picture.type.tensor_type.elem_type)
    if backend == "tensorrt":
        with closing(SynchronousEngine(model, folder.engines_path)) as engine:
            yield BareModel(engine.run, shape, dtype, folder.preprocessing, engine.trtexec)
    else:
        options = onnxruntime.SessionOptions()  # as users leave them
        options.intra_op_num_threads = threads or 0
        options.add_session_config_entry("session.x64quantprecision", "1")  # as exact as our INT8
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

        def run(batch: np.ndarray) -> np.ndarray:
            return session.run(None, {picture.name: batch})[0]

        yield BareModel(run, shape, dtype, folder.preprocessing)


def _unfuse(fused: onnx.ModelProto) -> onnx.ModelProto:
    """The part of the fused graph that lies between our nodes."""
    nodes = fused.graph.node
    theirs = [n for n in nodes if not any(x.startswith(OURS) for x in (n.name, *n.input))]
    made = {result for node in theirs for result in node.output}
    made_by_us = {result for node in nodes for result in node.output} - made
    picture = next(name for node in theirs for name in node.input if name in made_by_us)
    ours = (node for node in nodes if node.name.startswith(OURS))
    scores = next(name for node in ours for name in node.input if name in made)
    return onnx.utils.Extractor(onnx.shape_inference.infer_shapes(fused)).extract_model(
        [picture], [scores]
    )
