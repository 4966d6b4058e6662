"""Engines on disk: a pair for each graph, TensorRT version and GPU, saved once it has passed.

The model is `<version>-<GPU>.<graph digest>.<checksum>.engine`, and the ranking ends in `.ranking`.
Each is a plain TensorRT plan. The checksum is there because TensorRT will load a plan whose
weights an SD card has damaged.
"""

import hashlib
import logging
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import onnx

from edge.core.errors import EdgeError, InputError, RunError
from edge.core.storage import atomic_write, check_writable
from edge.runtime.build import build_engine
from edge.runtime.device import Gpu
from edge.runtime.engine import UnloadableEngineError
from edge.runtime.gpu import TensorRtBackend
from edge.runtime.split import SplitGraph
from edge.runtime.verify import UnfitEngineError, verify_engine

log = logging.getLogger(__name__)

RECIPE = b"2"  # Raise it when the build's settings change, and every engine is built again.


class EngineCache:
    """The engines of one graph on one GPU."""

    def __init__(self, gpu: Gpu, graph_path: Path, folder: Path) -> None:
        self._gpu, self._graph_path, self._folder = gpu, graph_path, folder
        try:
            self._stem = f"{_tag(gpu)}.{_digest(RECIPE + graph_path.read_bytes())}"
        except OSError as error:
            raise InputError(f"Cannot read {graph_path}: {error.strerror}.") from error

    def find(self, suffix: str = "engine") -> Path | None:
        """The saved file of that kind, if there is a whole one."""
        for path in self._folder.glob(f"{self._stem}.*.{suffix}"):
            if path == self._path_of(suffix, path.read_bytes()):
                return path
            log.warning("The engine %s is damaged.", path)
        return None

    def open(self, recorded: bool = False) -> TensorRtBackend:
        """A backend on the saved engines, or on new ones if those are missing or unusable."""
        if plans := self._saved_plans():
            try:
                return TensorRtBackend(self._gpu, *plans, recorded)
            except UnloadableEngineError as error:
                log.warning("The engine in %s is stale. %s", self._folder, str(error))
        return TensorRtBackend(self._gpu, *self._build(), recorded)

    def check(self) -> Path | None:
        """The saved engine, if there is one, once it has passed its check again."""
        if plans := self._saved_plans():
            self._verify(SplitGraph(self._graph_path), *plans)
        return self.find() if plans else None

    def _saved_plans(self) -> tuple[bytes, bytes] | None:
        if refusal := self.find("refused"):
            raise UnfitEngineError(f"{refusal.read_text()} To try again, delete {refusal}.")
        scorer, ranking = self.find("engine"), self.find("ranking")
        return (scorer.read_bytes(), ranking.read_bytes()) if scorer and ranking else None

    def _build(self) -> tuple[bytes, bytes]:
        graph = SplitGraph(self._graph_path)
        ranking, scorer = build_plan(self._gpu, graph.fixed_ranking(), self._folder), None
        if graph.batch_session():
            try:
                scorer = self._build_scorer(graph, graph.batch_scorer(), ranking)
            except EdgeError as error:
                log.warning("Building for single pictures, because batches failed. %s", str(error))
        try:
            scorer = scorer or self._build_scorer(graph, graph.scorer, ranking)
        except UnfitEngineError as error:
            self._save({"refused": str(error).encode()})
            raise
        self._save({"ranking": ranking, "engine": scorer})
        return scorer, ranking

    def _build_scorer(self, graph: SplitGraph, model: onnx.ModelProto, ranking: bytes) -> bytes:
        log.info("Building an engine with %s. This can take several minutes.", self._gpu)
        scorer = build_plan(self._gpu, model, self._folder)
        error = self._verify(graph, scorer, ranking)
        log.info("It matches the ONNX graph to %.2g%% of the scores' range.", 100 * error)
        return scorer

    def _verify(self, graph: SplitGraph, scorer: bytes, ranking: bytes) -> float:
        with closing(TensorRtBackend(self._gpu, scorer, ranking)) as backend:
            return verify_engine(backend, graph, backend.batch_sizes)

    def _save(self, files: Mapping[str, bytes]) -> None:
        """Write these files, by their suffixes, in place of this GPU's earlier ones."""
        paths = {self._path_of(suffix, content): content for suffix, content in files.items()}
        for path, content in paths.items():
            try:
                with atomic_write(path) as file:
                    file.write(content)
            except OSError as error:
                raise RunError(f"Cannot save the engine {path}: {error.strerror}.") from error
        for superseded in set(self._folder.glob(f"{_tag(self._gpu)}.*.*.*")) - paths.keys():
            superseded.unlink(missing_ok=True)

    def _path_of(self, suffix: str, content: bytes) -> Path:
        return self._folder / f"{self._stem}.{_digest(content)}.{suffix}"


def build_plan(gpu: Gpu, model: onnx.ModelProto, folder: Path) -> bytes:
    """Build with the timing cache in `folder`, once sure that the minutes will not be wasted."""
    timings_path = folder / f"{_tag(gpu)}.timings"
    try:
        check_writable(timings_path)
    except InputError as error:
        raise InputError(
            f"Cannot save an engine in {folder}. Make it writable, or run once as a user who can "
            f"write there. ({error})"
        ) from error
    with gpu.active():
        return build_engine(gpu.trt, model, timings_path, gpu.compute_capability)


def _tag(gpu: Gpu) -> str:
    major, minor = gpu.compute_capability
    words = f"{gpu.trt.__name__} {gpu.trt.__version__} {gpu.name} sm{major}{minor}"
    return re.sub(r"[^a-z0-9]+", "-", words.lower())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
