"""Engines on disk: one for each graph, TensorRT version and GPU, saved only once it has passed.

A file is a plain TensorRT plan, named `<version>-<GPU>.<graph digest>.<checksum>.engine`. The
checksum is there because TensorRT will load a plan whose weights an SD card has damaged. The two
parts of the graph that take batches end in `.scorer` and `.ranking`.
"""

import hashlib
import logging
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from edge.core.errors import InputError, RunError
from edge.core.storage import atomic_write, check_writable
from edge.runtime.build import build_engine
from edge.runtime.cpu import OnnxRuntimeBackend
from edge.runtime.device import Gpu
from edge.runtime.engine import UnloadableEngineError
from edge.runtime.gpu import TensorRtBackend
from edge.runtime.gpu_batched import BATCH_SIZES, BatchedTensorRtBackend
from edge.runtime.split import SplitGraph
from edge.runtime.verify import verify_engine

log = logging.getLogger(__name__)

RECIPE = b"1"  # raise it when the build's settings change, and every engine is built again


class PlanFile:
    """The one saved plan of its kind, which the `suffix` names, for a graph on a GPU."""

    def __init__(self, gpu: Gpu, folder: Path, graph_digest: str, suffix: str) -> None:
        self._folder, self._tag, self._suffix = folder, _tag(gpu), suffix
        self._stem = f"{self._tag}.{graph_digest}"

    def find(self) -> Path | None:
        """The saved engine, if there is a whole one."""
        for path in self._folder.glob(f"{self._stem}.*.{self._suffix}"):
            if path == self._path_of(path.read_bytes()):
                return path
            log.warning("The engine %s is damaged.", path)
        return None

    def save(self, plan: bytes) -> None:
        path = self._path_of(plan)
        try:
            with atomic_write(path) as file:
                file.write(plan)
        except OSError as error:
            raise RunError(f"Cannot save the engine {path}: {error.strerror}.") from error
        for superseded in set(self._folder.glob(f"{self._tag}.*.{self._suffix}")) - {path}:
            superseded.unlink(missing_ok=True)

    def _path_of(self, plan: bytes) -> Path:
        return self._folder / f"{self._stem}.{_digest(plan)}.{self._suffix}"


class EngineCache:
    """The engines of one graph on one GPU."""

    def __init__(self, gpu: Gpu, graph_path: Path, folder: Path) -> None:
        self._gpu, self._graph_path, self._folder = gpu, graph_path, folder
        try:
            digest = _digest(RECIPE + graph_path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {graph_path}: {error.strerror}.") from error
        self._whole, *self._parts = (
            PlanFile(gpu, folder, digest, suffix) for suffix in ("engine", "scorer", "ranking")
        )

    def find(self) -> Path | None:
        """The saved engine of the whole graph, if there is one."""
        return self._whole.find()

    def open(self) -> TensorRtBackend:
        """A backend on the saved engine, or on a new one if that is missing or unusable."""
        if path := self.find():
            try:
                return TensorRtBackend(self._gpu, path.read_bytes())
            except UnloadableEngineError as error:
                log.warning("The engine %s is stale. %s", path, str(error))
        return self._build()

    def open_batched(self, live: bool) -> BatchedTensorRtBackend | None:
        """Likewise for batches. None if the model has a batch of 1 built in."""
        scorer, ranking = (part.find() for part in self._parts)
        if scorer and ranking:
            with suppress(UnloadableEngineError):
                plans = scorer.read_bytes(), ranking.read_bytes()
                return BatchedTensorRtBackend(self._gpu, *plans, live)
        graph = SplitGraph(self._graph_path)
        if graph.batch_session(threads=None) is None:
            return None
        shapes = [(size, *graph.shapes["frame"][1:]) for size in BATCH_SIZES]
        plans = self._build_part(graph.batch_scorer(), shapes), self._build_part(graph.ranking, [])
        reference = OnnxRuntimeBackend(self._graph_path)
        with closing(BatchedTensorRtBackend(self._gpu, *plans, live=True)) as backend:
            for size in BATCH_SIZES:
                verify_engine(backend, reference, at_once=size)
        for part, plan in zip(self._parts, plans, strict=True):
            part.save(plan)
        return BatchedTensorRtBackend(self._gpu, *plans, live)

    def _build(self) -> TensorRtBackend:
        reference = OnnxRuntimeBackend(self._graph_path)  # refuses a bad graph before a long build
        plan = build_plan(self._gpu, self._graph_path, self._folder)
        backend = TensorRtBackend(self._gpu, plan)
        try:
            error = verify_engine(backend, reference)
            log.info("It matches the ONNX graph to %.2g%% of the scores' range.", 100 * error)
            self._whole.save(plan)
        except BaseException:
            backend.close()
            raise
        return backend

    def _build_part(self, part: onnx.ModelProto, frame_shapes: list[tuple[int, ...]]) -> bytes:
        with TemporaryDirectory() as scratch:
            onnx.save(part, path := Path(scratch, "part.onnx"))
            return build_plan(self._gpu, path, self._folder, frame_shapes)


def build_plan(
    gpu: Gpu, graph_path: Path, folder: Path, frame_shapes: Sequence[tuple[int, ...]] = ()
) -> bytes:
    """Build with the timing cache in `folder`, once sure that the minutes will not be wasted."""
    timings_path = folder / f"{_tag(gpu)}.timings"
    try:
        check_writable(timings_path)
    except InputError as error:
        raise InputError(
            f"Cannot save an engine in {folder}. Make it writable, or run once as a user who can "
            f"write there. ({error})"
        ) from error
    log.info("Building an engine with %s. This can take several minutes.", gpu)
    with gpu.active():
        return build_engine(gpu.trt, graph_path, timings_path, gpu.compute_capability, frame_shapes)


def _tag(gpu: Gpu) -> str:
    major, minor = gpu.compute_capability
    words = f"{gpu.trt.__name__} {gpu.trt.__version__} {gpu.name} sm{major}{minor}"
    return re.sub(r"[^a-z0-9]+", "-", words.lower())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
