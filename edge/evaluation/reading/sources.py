"""Makes a sample from what the user named: a scores file, a history, or a model and photos."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.evaluation.reading.sample import Sample, require_same_classes
from edge.evaluation.reading.truth import read_truth
from edge.store.history import is_history
from edge.store.history.samples import as_photos, as_scores, truth_of
from edge.store.scores import ScoreSet


def read_sample(
    path: Path, truth: Path | None = None, model: Path | None = None, camera: str | None = None
) -> Sample:
    """One camera's rows of a scores file or a history, under `model`'s present calibration."""
    scores = _one_camera(as_scores(path) if is_history(path) else ScoreSet.load(path), camera, path)
    if model:
        classifier = Classifier.open(model)
        require_same_classes(scores.classes, classifier.folder.labels, model)
        scores = _as_now(scores, classifier)
    if truth and is_history(truth):
        return Sample.of(replace(scores, labels=truth_of(truth, scores)))
    return Sample.of(scores, read_truth(truth, scores) if truth else None)


def score_photos(model: Path, photos: Path, backend: str) -> Sample:
    """`photos` has a folder for each class, or is a history."""
    classifier = Classifier.open(model)
    with as_photos(photos, classifier.folder.labels) as folder:
        return Sample.of(_as_now(classifier.score_photos(folder, backend), classifier))


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextmanager
def logged_warnings() -> Iterator[list[str]]:
    """What reading warns of, such as photos that are skipped, so that a report can say it too."""
    logger, handler = logging.getLogger("edge"), _Warnings()
    logger.addHandler(handler)
    try:
        yield handler.messages
    finally:
        logger.removeHandler(handler)


def _as_now(scores: ScoreSet, classifier: Classifier) -> ScoreSet:
    """The scores with the model's present calibration, and the photos that it has seen."""
    calibration, manifest = classifier.calibration, classifier.folder.manifest
    is_trained = manifest.source_digest == manifest.graph_digest
    return replace(
        scores,
        calibration=calibration.to_arrays() if calibration else {},
        training_prior=scores.training_prior if classifier.training_prior is None else None,
        training_photos=classifier.calibration_photos if is_trained else frozenset(),
        calibration_photos=classifier.calibration_photos,
    )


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
