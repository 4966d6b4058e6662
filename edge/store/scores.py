"""A model's raw scores for many pictures, and the `.npz` file that holds them."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.errors import InputError, suggest
from edge.core.labels import Labels
from edge.core.limits import MAX_CLASSES
from edge.core.storage import atomic_write, read_arrays

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
UNKNOWN = -1  # the label of a row whose truth is not known
CALIBRATION_PREFIX = "calibration."
# The arrays that hold the digests of the photos that the model has seen, by `ScoreSet`'s fields.
SEEN_PHOTOS = {"training_photos": "training_photos", "calibration_photos": "calibration.photos"}
TRACKER_KEYS = ("method", "window", "solve_every")
PARTS_SUFFIX = ".parts"
# Decisions this close show the same moment. They need not be adjacent: a live camera drops frames.
CLOSE_FRAMES, CLOSE_S = 3, 0.3
# The arrays that have one entry a row, and the NumPy kinds that each may be.
COLUMNS = {
    "labels": "iu",
    "frames": "iu",
    "times": "iuf",
    "timestamps": "iuf",
    "files": "U",
    "cameras": "U",
    "digests": "U",
}
KIND_NAMES = {"iu": "whole numbers", "iuf": "numbers", "U": "text"}


@dataclass(eq=False)
class ScoreSet:
    """N rows of logits as the engine gave them, before any calibration or prior."""

    logits: np.ndarray  # N × K
    classes: Sequence[str]
    labels: np.ndarray | None = None  # the true class's index, or UNKNOWN
    frames: np.ndarray | None = None
    times: np.ndarray | None = None  # seconds, on the clock that the tracker was given
    files: np.ndarray | None = None
    cameras: np.ndarray | None = None
    digests: np.ndarray | None = None  # of each photo's bytes, or "" for a video's frame
    # What the model had when the scores were made: `Calibration.to_arrays()`, and π.
    calibration: Mapping[str, np.ndarray] = field(default_factory=dict)
    training_prior: np.ndarray | None = None
    training_photos: frozenset[str] = frozenset()  # digests, as are the next
    calibration_photos: frozenset[str] = frozenset()
    embeddings: np.ndarray | None = None  # of photos that were just scored. They are not saved
    timestamps: np.ndarray | None = None  # Unix time
    tracker: Mapping[str, Any] = field(default_factory=dict)  # the method, window and schedule used

    def __post_init__(self) -> None:
        self.logits = _checked_logits(np.asarray(self.logits))
        rows, count = self.logits.shape
        classes = _checked("classes", self.classes, "Uiu", count, "column")
        self.classes = Labels(map(str, classes), _ids_of(self.classes))
        for name, values in self._columns().items():
            setattr(self, name, _checked(name, values, COLUMNS[name], rows, "row"))
        if self.files is not None and (self.files == "").all():
            self.files = None
        if self.labels is not None:
            self.labels = self.labels.astype(np.int64)
            outside = self.labels[(self.labels < UNKNOWN) | (self.labels >= count)]
            if len(outside):
                raise InputError(f"'labels' holds {outside[0]}, but classes run 0 to {count - 1}.")
        if self.training_prior is not None:
            prior = _checked("training_prior", self.training_prior, "iuf", count, "column")
            if not (prior > 0).all():
                raise InputError("'training_prior' must be above 0 for every class.")
            self.training_prior = prior.astype(float) / prior.sum(dtype=float)

    def __len__(self) -> int:
        return len(self.logits)

    @property
    def is_recording(self) -> bool:
        """Whether the order of the rows is the order in which a camera saw them."""
        return self.frames is not None or self.times is not None

    @property
    def follows_closely(self) -> np.ndarray:
        """For each row but the first, whether it was filmed just after the one before."""
        close = np.zeros(len(self) - 1, bool)
        for moments, most in ((self.frames, CLOSE_FRAMES), (self.times, CLOSE_S)):
            if moments is not None and np.ptp(moments):
                close |= np.abs(np.diff(moments.astype(float))) <= most
        return close

    def select(self, rows: np.ndarray) -> "ScoreSet":
        """The given rows, by index or by mask."""
        columns = {name: values[rows] for name, values in self._columns().items()}
        embeddings = None if self.embeddings is None else self.embeddings[rows]
        return replace(self, logits=self.logits[rows], embeddings=embeddings, **columns)

    @classmethod
    def load(cls, path: Path | str) -> "ScoreSet":
        """Read a scores file, or the folder that an unfinished recording left."""
        path = Path(path)
        arrays: dict[str, Any] = _read_parts(path) if path.is_dir() else read_arrays(path)
        try:
            _check_version(arrays.get("version", np.array(FORMAT_VERSION)))
            for name in ("logits", "classes"):
                if name not in arrays:
                    raise InputError(f"it has no {name!r}, only {sorted(arrays)[:10]}.")
            seen = {key: _digests(name, arrays) for key, name in SEEN_PHOTOS.items()}
            arrays = {name: arrays[name] for name in arrays.keys() - SEEN_PHOTOS.values()}
            ids = _read_ids(arrays.pop("class_ids", None), arrays.pop("class_id_indices", None))
            known = {"logits", "classes", "training_prior", *COLUMNS}
            stored = [name for name in arrays if name.startswith(CALIBRATION_PREFIX)]
            calibration = {name.removeprefix(CALIBRATION_PREFIX): arrays[name] for name in stored}
            for name in sorted(arrays.keys() - {"version", "tracker", *known, *stored}):
                if hint := suggest(name, known - arrays.keys()):
                    log.warning("The array %r in %s is not used.%s", name, path, hint)
            columns: dict[str, Any] = {name: arrays[name] for name in known & arrays.keys()} | seen
            scores = cls(
                calibration=calibration, tracker=_tracker(arrays.get("tracker")), **columns
            )
            scores.classes = Labels(scores.classes, ids)
            return scores
        except InputError as error:
            raise InputError(f"Cannot use the scores in {path}: {error}") from error

    def save(self, path: Path | str) -> None:
        model = self.classes, self.calibration, self.training_prior, self.tracker
        arrays = model_arrays(*model, self.training_photos, self.calibration_photos)
        with atomic_write(Path(path)) as file:
            np.savez(file, logits=self.logits, **self._columns(), **arrays)

    def _columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS if getattr(self, name) is not None}


def model_arrays(
    classes: Sequence[str],
    calibration: Mapping[str, np.ndarray],
    training_prior: np.ndarray | None,
    tracker: Mapping[str, Any] | None = None,
    training_photos: Collection[str] = (),
    calibration_photos: Collection[str] = (),
) -> dict[str, Any]:
    """The arrays of a scores file that do not grow with its rows."""
    arrays = {"version": np.array(FORMAT_VERSION), "classes": np.array(classes)}
    if ids := _ids_of(classes):
        arrays["class_ids"], arrays["class_id_indices"] = (
            np.array([*ids]),
            np.array([*ids.values()]),
        )
    if tracker:
        arrays["tracker"] = np.array([str(tracker[key]) for key in TRACKER_KEYS])
    if training_prior is not None:
        arrays["training_prior"] = training_prior
    for name, seen in zip(SEEN_PHOTOS.values(), (training_photos, calibration_photos), strict=True):
        if seen:
            arrays[name] = np.array(sorted(seen))
    return arrays | {CALIBRATION_PREFIX + name: values for name, values in calibration.items()}


def _ids_of(classes: Sequence[str]) -> Mapping[str, int]:
    return classes.ids if isinstance(classes, Labels) else {}


def _read_ids(ids: np.ndarray | None, classes: np.ndarray | None) -> dict[str, int]:
    """The other names that the model's labels file gave to its classes."""
    if ids is None or classes is None:
        return {}
    names = _checked("class_ids", ids, "U", classes.size, "id")
    indices = _checked("class_id_indices", classes, "iu", len(names), "id")
    return dict(zip(names.tolist(), indices.tolist(), strict=True))


def _read_parts(folder: Path) -> dict[str, np.ndarray]:
    """The first part also holds the model's arrays."""
    parts = [read_arrays(path) for path in sorted(folder.glob("[0-9]*.npz"))]
    if not parts:
        raise InputError(
            f"{folder} is a folder, not a scores file. To score a model, give `edge evaluate` the "
            "model's folder and then a folder of labelled photos."
        )
    try:
        names = {"logits", *COLUMNS} & parts[0].keys()
        return parts[0] | {name: np.concatenate([part[name] for part in parts]) for name in names}
    except (KeyError, ValueError) as error:
        raise InputError(f"The files in {folder} are not the parts of one recording.") from error


def _digests(name: str, arrays: Mapping[str, np.ndarray]) -> frozenset[str]:
    stored = arrays.get(name, np.array([], str))
    if stored.ndim != 1 or stored.dtype.kind != "U":
        raise InputError(f"{name!r} must be a list of photos' digests, as text.")
    return frozenset(stored.tolist())


def _tracker(stored: np.ndarray | None) -> dict[str, str]:
    if stored is None:
        return {}
    if stored.shape != (len(TRACKER_KEYS),) or stored.dtype.kind != "U":
        raise InputError(f"'tracker' must be three texts: {', '.join(TRACKER_KEYS)}.")
    return dict(zip(TRACKER_KEYS, stored.tolist(), strict=True))


def _check_version(version: np.ndarray) -> None:
    if version.shape or version.dtype.kind not in "iu" or version > FORMAT_VERSION:
        raise InputError(
            f"it has format version {version}, and this edge reads up to {FORMAT_VERSION}."
        )


def _checked_logits(logits: np.ndarray) -> np.ndarray:
    if logits.ndim != 2 or logits.dtype.kind not in "iuf":
        raise InputError(
            f"'logits' must be numbers in rows by classes, not {logits.dtype} {logits.shape}."
        )
    if not len(logits):
        raise InputError("'logits' has no rows.")
    if not 2 <= logits.shape[1] <= MAX_CLASSES:
        raise InputError(f"'logits' needs 2 to {MAX_CLASSES:,} classes, not {logits.shape[1]:,}.")
    with np.errstate(over="ignore"):
        logits = logits.astype(np.float32, copy=False)
    bad = np.flatnonzero(~np.isfinite(logits.min(axis=1)) | ~np.isfinite(logits.max(axis=1)))
    if len(bad):
        raise InputError(
            f"'logits' is not finite in {len(bad):,} of its rows, first in row {bad[0]}."
        )
    return logits


def _checked(name: str, given: Any, kinds: str, length: int, unit: str) -> np.ndarray:
    """`given` as an array with one entry for each row, or each column, of the logits."""
    values = np.asarray(given)
    if values.shape != (length,):
        raise InputError(f"{name!r} has shape {values.shape}, but 'logits' has {length} {unit}s.")
    if values.dtype.kind not in kinds:
        raise InputError(f"{name!r} must be {KIND_NAMES.get(kinds, 'text')}, not {values.dtype}.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{name!r} is not finite.")
    return values
