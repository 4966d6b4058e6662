"""Gathers the scores, their model's calibration and their truth into one sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.evaluation.reading.truth import read_truth
from edge.priors.calibration import Calibration
from edge.priors.rules import ClassRules
from edge.store.history import is_history
from edge.store.history.samples import as_photos, as_scores, truth_of
from edge.store.scores import UNKNOWN, ScoreSet

CALIBRATION_PHOTOS = "photos"  # their digests travel with the calibration's arrays


@dataclass(frozen=True, eq=False)
class Sample:
    scores: ScoreSet
    calibration: Calibration | None
    labels: np.ndarray  # UNKNOWN where there is no truth
    units: np.ndarray  # the rows of one visit, or the copies of one photo, share a number
    noun: str  # what the units are: "photos" or "visits"
    rules: ClassRules | None = None  # for every method but the control
    cautions: Sequence[str] = ()  # about its truth

    @classmethod
    def of(cls, scores: ScoreSet, truth: Path | None = None) -> "Sample":
        calibration = Calibration.from_arrays(scores.calibration) if scores.calibration else None
        if calibration and calibration.num_classes != len(scores.classes):
            raise InputError(
                f"The scores have {len(scores.classes)} classes, "
                f"but their calibration has {calibration.num_classes}."
            )
        labels = np.full(len(scores), UNKNOWN) if scores.labels is None else scores.labels
        cautions: list[str] = []
        if truth and is_history(truth):
            labels = truth_of(truth, scores)
        elif truth:
            labels, lines = read_truth(truth, scores, cautions.append)
            # A line for each decision does not say which decisions belong together.
            if np.bincount(lines[labels != UNKNOWN]).max() > 1:
                return cls(scores, calibration, labels, lines, "visits", cautions=cautions)
        return cls(scores, calibration, labels, *_units(scores, labels), cautions=cautions)

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != UNKNOWN

    @property
    def one_row_a_unit(self) -> np.ndarray:
        rows = np.flatnonzero(self.labelled)
        return rows[np.unique(self.units[rows], return_index=True)[1]]

    @property
    def training_prior(self) -> np.ndarray:
        if self.scores.training_prior is not None:
            return self.scores.training_prior
        count = len(self.scores.classes)
        return self.calibration.training_prior if self.calibration else np.full(count, 1 / count)

    def paired_with(self, other: ScoreSet, path: Path) -> "Sample":
        """Another classifier's scores for the same pictures, under this sample's truth."""
        _require_same_classes(self.scores.classes, other.classes, path)
        if len(other) != len(self.scores):
            raise InputError(f"{path} has {len(other):,} rows, not {len(self.scores):,}.")
        ours, theirs = _identities(self.scores), _identities(other)
        for name in sorted(ours.keys() & theirs.keys()):
            if len(rows := np.flatnonzero(ours[name] != theirs[name])):
                raise InputError(
                    f"{path} is not of the same photos in the same order: its {name} differ, "
                    f"first in row {rows[0]} ({theirs[name][rows[0]]}, not {ours[name][rows[0]]})."
                )
        other = replace(other, frames=self.scores.frames, times=self.scores.times)
        paired = Sample.of(other)
        return replace(self, scores=paired.scores, calibration=paired.calibration)


def load_scores(path: Path, model: Path | None = None, camera: str | None = None) -> ScoreSet:
    """One camera's rows of a scores file, with the calibration of `model` if that is given."""
    scores = _one_camera(as_scores(path) if is_history(path) else ScoreSet.load(path), camera, path)
    if not model:
        return scores
    classifier = Classifier.open(model)
    _require_same_classes(scores.classes, classifier.folder.labels, model)
    return _with_calibration(scores, classifier)


def score_photos(model: Path, photos: Path, backend: str) -> ScoreSet:
    classifier = Classifier.open(model)
    with as_photos(photos, classifier.folder.labels) as folder:
        return _with_calibration(classifier.score_photos(folder, backend), classifier)


def _with_calibration(scores: ScoreSet, classifier: Classifier) -> ScoreSet:
    if not (calibration := classifier.calibration):
        return replace(scores, calibration={})
    photos = {CALIBRATION_PHOTOS: np.array(sorted(classifier.calibration_photos), str)}
    prior = scores.training_prior if classifier.training_prior is None else None
    return replace(scores, calibration=calibration.to_arrays() | photos, training_prior=prior)


def _one_camera(scores: ScoreSet, camera: str | None, path: Path) -> ScoreSet:
    """Each camera has its own tracker and its own frame numbers, so they are judged apart."""
    cameras = [] if scores.cameras is None else np.unique(scores.cameras).tolist()
    if camera in cameras:
        return scores.select(np.asarray(scores.cameras) == camera)
    choices = ", ".join(map(repr, cameras)) or "none by name"
    if camera is not None:
        raise InputError(f"{path} has no camera {camera!r}. It has {choices}.")
    if len(cameras) > 1:
        raise InputError(f"{path} holds {len(cameras)} cameras. Choose with --camera: {choices}.")
    return scores


def _require_same_classes(ours: Sequence[str], theirs: Sequence[str], path: Path) -> None:
    if len(theirs) != len(ours):
        raise InputError(f"{path} has {len(theirs)} classes, but the scores have {len(ours)}.")
    for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        if our != their:
            raise InputError(f"Class {index} is {their!r} in {path}, but {our!r} in the scores.")


def _identities(scores: ScoreSet) -> dict[str, np.ndarray]:
    """What tells the rows' pictures apart. A folder may have been moved, so only names count."""
    names = None if scores.files is None else [PurePosixPath(file).stem for file in scores.files]
    known = {"labels": scores.labels, "frames": scores.frames, "files": names}
    return {name: np.asarray(values) for name, values in known.items() if values is not None}


def _units(scores: ScoreSet, labels: np.ndarray) -> tuple[np.ndarray, str]:
    for identities in (scores.digests, scores.files):
        if identities is not None:
            return np.unique(identities, return_inverse=True)[1], "photos"
    if not scores.is_recording:
        return np.arange(len(scores)), "photos"
    goes_on = scores.follows_closely & (np.diff(labels) == 0)
    return np.r_[0, np.cumsum(~goes_on)], "visits"
