"""A model folder joined with its calibration, a backend and photos."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from edge import runtime
from edge.core.errors import InputError, RunError
from edge.core.protocols import Backend, infer
from edge.core.records import Fusion
from edge.core.storage import atomic_write, read_arrays
from edge.model.folder import ModelFolder, digest_of
from edge.priors.calibration import Calibration
from edge.store.scores import ScoreSet

log = logging.getLogger(__name__)

MAX_SCORES_IN_MEMORY = 2**26  # 256 MiB


@dataclass(frozen=True, eq=False)
class Classifier:
    folder: ModelFolder
    calibration: Calibration | None = None
    calibration_photos: frozenset[str] = frozenset()  # their digests

    @classmethod
    def open(cls, path: str | Path) -> "Classifier":
        """The model folder at `path`, with its calibration if that was made for this model."""
        return cls.of(ModelFolder.open(path))

    @classmethod
    def of(cls, folder: ModelFolder) -> "Classifier":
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
                "Run `edge calibrate` again, or delete it."
            ) from error
        if not _applies(arrays, folder):
            return cls(folder)
        return cls(folder, calibration, frozenset(arrays["photos"].tolist()))

    @property
    def training_prior(self) -> np.ndarray | None:
        """The class frequencies that the calibration was fitted with, unless they are flat."""
        if self.calibration is None or np.ptp(self.calibration.training_prior) == 0:
            return None
        return self.calibration.training_prior

    def open_backend(
        self, name: str = "auto", threads: int | None = None, recorded: bool = False
    ) -> Backend:
        paths = self.folder.graph_path, self.folder.engines_path
        return runtime.open_backend(*paths, name, threads, recorded)

    def score_photos(self, photos_dir: str | Path, backend: str = "auto") -> ScoreSet:
        """The model's own logits for photos that are filed with one folder a class."""
        from edge.video.photo_sets import labelled_photos, pictures  # loads OpenCV

        truth = labelled_photos(Path(photos_dir), self.folder.labels)
        neutral = Fusion(np.zeros(len(self.folder.labels), np.float32))
        logits, scored = _score_table(len(truth), len(self.folder.labels)), list[Path]()
        with closing(self.open_backend(backend)) as engine:
            for path, picture in pictures([*truth], self.folder.preprocessing, "Scoring photos"):
                scores = infer(engine, picture, neutral)
                if not np.isfinite(scores.logits).all():
                    raise RunError(f"The model's scores for {path} are not finite.")
                logits[len(scored)] = scores.logits
                scored.append(path)
        return ScoreSet(
            logits[: len(scored)],
            self.folder.labels,
            labels=np.array([truth[path] for path in scored]),
            files=np.array([path.relative_to(photos_dir).as_posix() for path in scored]),
            digests=np.array([digest_of(path.read_bytes()) for path in scored]),
            calibration=self.calibration.to_arrays() if self.calibration else {},
            training_prior=self.training_prior,
        )


def _score_table(photos: int, classes: int) -> np.ndarray:
    """Room for every photo's logits. Past a size it lies on the disk, so that memory is bounded."""
    if photos * classes <= MAX_SCORES_IN_MEMORY:
        return np.empty((photos, classes), np.float32)
    with TemporaryFile(dir=os.environ.get("TMPDIR", "/var/tmp")) as file:  # /tmp may be in memory
        os.posix_fallocate(file.fileno(), 0, 4 * photos * classes)  # a full disk fails here
        return np.memmap(file, np.float32, shape=(photos, classes))


def save_calibration(folder: ModelFolder, calibration: Calibration, photos: Iterable[str]) -> None:
    """Store a calibration with what it was made for, and the digests of its photos."""
    arrays = calibration.to_arrays() | {
        "model": np.array(folder.manifest.identity),
        "precision": np.array(folder.precision),
        "classes": np.array(folder.labels),
        "photos": np.array(sorted(photos), str),
    }
    with atomic_write(folder.calibration_path) as file:
        np.savez_compressed(file, checksum=_checksum(arrays), **arrays)  # type: ignore[arg-type]


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    return digest_of(b"".join(name.encode() + arrays[name].tobytes() for name in sorted(arrays)))


def _applies(arrays: Mapping[str, np.ndarray], folder: ModelFolder) -> bool:
    """Whether a stored calibration fits the folder's model. The user is told of any doubt."""
    path, precision = folder.calibration_path, str(arrays["precision"])
    if str(arrays["model"]) != folder.manifest.identity:
        fault = "for another model, or for other preprocessing"
    elif _reordered(arrays["classes"].tolist(), folder.labels):
        fault = "with the labels in another order"
    else:
        if precision != folder.precision:
            log.warning(
                "%s was made in %s, and the model is now %s. It is still used; for the closest "
                "fit, run `edge calibrate` again.",
                *(path, precision.upper(), folder.precision.upper()),
            )
        return True
    log.warning("%s is not used: it was made %s. Run `edge calibrate` again.", path, fault)
    return False


def _reordered(before: list[str], now: tuple[str, ...]) -> bool:
    """A reworded label does no harm, but one that moved means that photos had the wrong class."""
    were, are = set(before), set(now)
    return any(
        old != new and old in are and new in were for old, new in zip(before, now, strict=True)
    )
