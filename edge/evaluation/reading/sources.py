"""Makes a sample from what the user named: a scores file, a history, or a model and photos."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.evaluation.reading import history
from edge.evaluation.reading.sample import Sample, require_same_classes
from edge.evaluation.reading.truth import read_truth
from edge.store.history import is_history
from edge.store.scores import ScoreSet

log = logging.getLogger(__name__)

LEAST_PROBABILITY = 1e-7  # A smaller one may have been rounded to 0, which has no logarithm.


def read_sample(
    path: Path, truth: Path | None = None, model: Path | None = None, camera: str | None = None
) -> Sample:
    """One camera's rows of a scores file or a history, under `model`'s present calibration."""
    if is_history(path) and not truth:
        found = history.read_stream(path)
        rows = _rows_of_camera(np.array([event.camera for event in found.events]), camera, path)
        found = found._replace(events=[found.events[row] for row in rows])
        return history.as_sample(path, found, _under_model(history.as_scores(found), model))
    scores = history.as_scores(history.read_stream(path)) if is_history(path) else _load(path)
    if scores.cameras is not None or camera is not None:
        scores = scores.select(_rows_of_camera(scores.cameras, camera, path))
    scores = _under_model(scores, model)
    if not truth:
        return Sample.of(scores)
    read = history.truth_of_recording if is_history(truth) else read_truth
    return Sample.of(scores, read(truth, scores))


def score_photos(model: Path, photos: Path, backend: str) -> Sample:
    """`photos` has a folder for each class, or is a history."""
    classifier = Classifier.open(model)
    if is_history(photos):
        return Sample.of(*history.score_crops(photos, classifier, backend))
    return Sample.of(classifier.score_photos(photos, backend))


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


def _load(path: Path) -> ScoreSet:
    """Scores from elsewhere may be probabilities, whose logarithms serve as logits."""
    scores = ScoreSet.load(path)
    if scores.logits.min() < 0 or not np.allclose(scores.logits.sum(axis=1), 1, atol=0.01):
        return scores
    log.warning("The 'logits' in %s are probabilities, so their logarithms are used.", path)
    return replace(scores, logits=np.log(np.maximum(scores.logits, LEAST_PROBABILITY)))


def _under_model(scores: ScoreSet, model: Path | None) -> ScoreSet:
    """With the model's present calibration, and the photos that it has seen."""
    if not model:
        return scores
    classifier = Classifier.open(model)
    require_same_classes(scores.classes, classifier.folder.labels, model)
    return replace(
        scores,
        classes=classifier.folder.labels,
        calibration=classifier.arrays if classifier.calibration else {},
        training_prior=scores.training_prior if classifier.training_prior is None else None,
        training_photos=classifier.training_photos,
        calibration_photos=classifier.calibration_photos,
    )


def _rows_of_camera(cameras: np.ndarray | None, camera: str | None, path: Path) -> np.ndarray:
    """Each camera has its own tracker and its own frame numbers, so they are judged apart."""
    names = [] if cameras is None else np.unique(cameras).tolist()
    choices = ", ".join(map(repr, names)) or "none by name"
    if camera is None and len(names) > 1:
        raise InputError(f"{path} holds {len(names)} cameras. Choose with --camera: {choices}.")
    if camera is not None and camera not in names:
        raise InputError(f"{path} has no camera {camera!r}. It has {choices}.")
    return np.flatnonzero(cameras == (names[0] if camera is None else camera))
