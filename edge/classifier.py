"""A model folder joined with its calibration, a backend and photos."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

import numpy as np

from edge import runtime
from edge.core.errors import InputError, RunError
from edge.core.records import Fusion, Scores, unit
from edge.core.storage import atomic_write, read_arrays
from edge.decide.examples import Examples
from edge.decide.learner import Learner
from edge.model.folder import ModelFolder, digest_of
from edge.priors.calibration import Calibration
from edge.runtime.driver import Backend, score_all
from edge.store.scores import ScoreSet
from edge.store.training import Training, read_training

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_SCORES_IN_MEMORY = 2**26  # 256 MiB


@dataclass(frozen=True, eq=False)
class Classifier:
    folder: ModelFolder
    calibration: Calibration | None = None
    calibration_photos: frozenset[str] = frozenset()  # their digests
    examples: Examples | None = None  # those photos' embeddings

    @classmethod
    def open(cls, path: str | Path) -> "Classifier":
        """The model folder at `path`, with its calibration if that was made for this model."""
        return cls.of(ModelFolder.open(path))

    @classmethod
    def of(cls, folder: ModelFolder, warn: bool = True) -> "Classifier":
        if not folder.calibration_path.exists():
            return cls(folder)
        try:
            arrays = read_arrays(folder.calibration_path)
            calibration = Calibration.from_arrays(arrays)
            if str(arrays.pop("checksum", "")) != _checksum(arrays):
                raise InputError("It is not as `edge calibrate` wrote it.")
        except InputError as error:
            raise InputError(
                f"Cannot use {folder.calibration_path}. {error} "
                "Run `edge calibrate --force`, or delete it."
            ) from error
        fault = _mismatch(arrays, folder)
        if warn:
            _warn(folder, fault, str(arrays["precision"]))
        if fault:
            return cls(folder)
        examples = Examples.from_arrays(arrays) if folder.has_embedding else None
        return cls(folder, calibration, frozenset(arrays["photos"].tolist()), examples)

    @cached_property
    def _training(self) -> Training:
        return read_training(self.folder)

    @property
    def training_photos(self) -> frozenset[str]:
        """The digests of the photos that `edge train` used."""
        return self._training.photos

    @property
    def training_prior(self) -> np.ndarray | None:
        """The class frequencies that the calibration was fitted with, unless they are flat."""
        if self.calibration is None or np.ptp(self.calibration.training_prior) == 0:
            return None
        return self.calibration.training_prior

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """What the folder knows beside its graph. `Learner.from_arrays` makes a learner of it."""
        arrays: dict[str, np.ndarray] = {}
        for part in (self.calibration, self.examples, self._training.names):
            if part:
                arrays |= part.to_arrays()
        if self.calibration:
            arrays["photos"] = np.array(sorted(self.calibration_photos), str)
        return arrays

    def new_learner(self) -> Learner:
        return Learner(self.folder.labels, self.calibration, self.examples, self._training.names)

    def open_backend(
        self, name: str = "auto", threads: int | None = None, recorded: bool = False
    ) -> Backend:
        paths = self.folder.graph_path, self.folder.engines_path
        return runtime.open_backend(*paths, name, threads, recorded)

    def score(
        self, pictures: Iterable[tuple[T, np.ndarray]], backend: Backend
    ) -> Iterator[tuple[T, Scores]]:
        """The model's own scores for pictures of its size, each with the key that it came with."""
        neutral = Fusion(np.zeros(len(self.folder.labels), np.float32))
        for key, scores in score_all(backend, pictures, neutral):
            if not scores.are_finite:
                raise RunError(f"The model's scores for {key} are not finite.")
            yield key, scores

    def score_photos(
        self, photos_dir: str | Path, backend: str = "auto", threads: int | None = None
    ) -> ScoreSet:
        """The model's own logits for photos that are filed with one folder a class."""
        from edge.video.photo_sets import labelled_photos  # loads OpenCV

        if not self.folder.labels:
            raise InputError(f"{self.folder.path} is a backbone with no classes. Use `edge train`.")
        truth = labelled_photos(Path(photos_dir), self.folder.labels)
        scores = self.score_files([*truth], Path(photos_dir), backend, threads)
        labels = [truth[Path(photos_dir, file)] for file in np.asarray(scores.files)]
        return replace(scores, labels=np.array(labels))

    def score_files(
        self, files: Sequence[Path], root: Path, backend: str = "auto", threads: int | None = None
    ) -> ScoreSet:
        """The model's own logits for those photos under `root` that can be read."""
        from edge.video.photo_sets import pictures  # loads OpenCV

        logits, scored = _score_table(len(files), len(self.folder.labels)), list[Path]()
        embeddings = []
        with closing(self.open_backend(backend, threads, recorded=True)) as engine:
            photos = pictures(files, self.folder.preprocessing, "Scoring photos")
            for path, scores in self.score(photos, engine):
                logits[len(scored)] = scores.logits
                scored.append(path)
                if scores.embedding is not None:
                    embeddings.append(unit(scores.embedding).astype(np.float16))
        return ScoreSet(
            logits[: len(scored)],
            self.folder.labels,
            files=np.array([path.relative_to(root).as_posix() for path in scored]),
            digests=np.array([digest_of(path.read_bytes()) for path in scored]),
            calibration=self.calibration.to_arrays() if self.calibration else {},
            training_prior=self.training_prior,
            training_photos=self.training_photos,
            calibration_photos=self.calibration_photos,
            embeddings=np.array(embeddings) if embeddings else None,
        )


def _score_table(photos: int, classes: int) -> np.ndarray:
    """Room for every photo's logits. Past a size it lies on the disk, so that memory is bounded."""
    if photos * classes <= MAX_SCORES_IN_MEMORY:
        return np.empty((photos, classes), np.float32)
    with TemporaryFile(dir=os.environ.get("TMPDIR", "/var/tmp")) as file:  # /tmp may be in memory
        os.posix_fallocate(file.fileno(), 0, 4 * photos * classes)  # a full disk fails here
        return np.memmap(file, np.float32, shape=(photos, classes))


def save_calibration(
    folder: ModelFolder,
    calibration: Calibration,
    photos: Iterable[str],
    examples: Examples | None = None,
) -> None:
    """Store a calibration with what it was made for, and the digests of its photos."""
    arrays = calibration.to_arrays() | {
        "model": np.array(folder.manifest.identity),
        "precision": np.array(folder.precision),
        "classes": np.array(folder.labels),
        "photos": np.array(sorted(photos), str),
    }
    if examples:
        arrays |= examples.to_arrays()
    with atomic_write(folder.calibration_path) as file:
        np.savez_compressed(file, checksum=_checksum(arrays), **arrays)  # type: ignore[arg-type]


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    return digest_of(b"".join(name.encode() + arrays[name].tobytes() for name in sorted(arrays)))


def _mismatch(arrays: Mapping[str, np.ndarray], folder: ModelFolder) -> str | None:
    """How a stored calibration was made, if that does not fit the folder's model."""
    if str(arrays["model"]) != folder.manifest.identity:
        return "for another model, or for other preprocessing"
    if _reordered(arrays["classes"].tolist(), folder.labels):
        return "with the labels in another order"
    return None


def _warn(folder: ModelFolder, mismatch: str | None, precision: str) -> None:
    path = folder.calibration_path
    if mismatch:
        log.warning("%s is not used: it was made %s. Run `edge calibrate --force`.", path, mismatch)
    elif precision != folder.precision:
        log.warning(
            "%s was made in %s, and the model is now %s. It is still used; for the closest "
            "fit, run `edge calibrate --force`.",
            *(path, precision.upper(), folder.precision.upper()),
        )


def _reordered(before: list[str], now: tuple[str, ...]) -> bool:
    """A reworded label does no harm, but one that moved means that photos had the wrong class."""
    were, are = set(before), set(now)
    return any(
        old != new and old in are and new in were for old, new in zip(before, now, strict=True)
    )
