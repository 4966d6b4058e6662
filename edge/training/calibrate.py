"""Fitting a model's calibration to labelled photos, and measuring it on photos held out."""

import logging
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.classifier import Classifier, save_calibration
from edge.core.errors import InputError
from edge.decide.calibrating import FOLDS, helpful_calibration
from edge.decide.examples import Examples
from edge.model.folder import ModelFolder
from edge.priors.calibration import Calibration
from edge.store.history.samples import as_photos
from edge.store.prior_file import read_prior
from edge.training.conventions import mend_preprocessing

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Calibrated:
    """The stored calibration, and what was decided for each photo that made it."""

    folder: ModelFolder
    calibration: Calibration
    truth: np.ndarray
    uncalibrated: np.ndarray
    held_out: np.ndarray  # each by a calibration that was fitted without that photo

    @property
    def uncalibrated_accuracy(self) -> float:
        return float(np.mean(self.uncalibrated == self.truth))

    @property
    def held_out_accuracy(self) -> float:
        return float(np.mean(self.held_out == self.truth))


def calibrate(
    model_dir: str | Path,
    photos_dir: str | Path,
    training_prior: str | Path | None = None,
    backend: str = "auto",
    threads: int | None = None,
    force: bool = False,
) -> Calibrated:
    """Fit and store a calibration. `training_prior` is a file of the training set's counts."""
    folder = ModelFolder.open(model_dir)  # not its earlier calibration, which may be damaged
    if not os.access(folder.path, os.W_OK):
        raise InputError(f"Cannot write the calibration: {folder.path} is read-only.")
    if folder.calibration_path.exists() and not force:
        raise InputError(f"{folder.path} is calibrated already. Add --force to replace that.")
    prior = None if training_prior is None else _training_prior(Path(training_prior), folder)
    with as_photos(Path(photos_dir), folder.labels) as photos:
        folder = mend_preprocessing(folder, photos)
        scores = Classifier(folder).score_photos(photos, backend, threads)
    digests, labels, files = map(np.asarray, (scores.digests, scores.labels, scores.files))
    rows = distinct(digests, labels, files)
    if len(rows) < FOLDS:
        raise InputError(
            f"Calibrating takes at least {FOLDS} different photos, and 10 to 50 a class are "
            f"better. {photos_dir} has {len(rows)}."
        )
    helpful = helpful_calibration(scores.logits, labels, prior, rows)
    earlier, examples = _earlier(folder), None
    if scores.embeddings is not None:
        examples = Examples.of(scores.embeddings[rows], labels[rows])
        if earlier.examples:  # Or the classes that the new photos lack would count as unknown.
            examples = examples.completed_by(earlier.examples)
    # A folder of format 2 lists its training photos only in its calibration, so they stay there.
    seen = {*digests[rows], *earlier.calibration_photos & scores.training_photos}
    save_calibration(folder, helpful.calibration, seen, examples)
    uncalibrated = scores.logits.argmax(axis=1)[rows]
    return Calibrated(folder, helpful.calibration, labels[rows], uncalibrated, helpful.held_out)


def distinct(digests: np.ndarray, labels: np.ndarray, files: np.ndarray) -> np.ndarray:
    """One row of each photo, as a copy would let it be fitted and held out at the same time."""
    copies = defaultdict(list)
    for row, digest in enumerate(digests):
        copies[digest].append(row)
    agreed = [rows for rows in copies.values() if len(set(labels[rows])) == 1]
    disputed = [rows for rows in copies.values() if len(set(labels[rows])) > 1]
    if repeats := sum(len(rows) - 1 for rows in agreed):
        log.info("Copies of other photos are left out: %d.", repeats)
    if disputed:
        log.warning(
            "Photos that are filed under more than one class are left out: %d, such as %s.",
            *(len(disputed), " and ".join(files[disputed[0][:3]])),
        )
    return np.array([rows[0] for rows in agreed], int)


def _earlier(folder: ModelFolder) -> Classifier:
    """With the calibration that is about to be replaced, unless that is damaged."""
    try:
        return Classifier.of(folder, warn=False)
    except InputError:
        return Classifier(folder)


def _training_prior(path: Path, folder: ModelFolder) -> np.ndarray:
    prior = read_prior(path, folder.labels)
    if len(missing := np.flatnonzero(prior == 0)):
        raise InputError(
            f"{path} must give every class a count above 0, since the model was trained on each. "
            f"It has none for {len(missing)} of them, such as {folder.labels[missing[0]]!r}."
        )
    return prior
