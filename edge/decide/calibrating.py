"""Which parts of a calibration to decide with: those that help on photos that were held out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from edge.core.progress import track
from edge.priors.calibration import Calibration
from edge.priors.checks import training_shares
from edge.priors.scaling import fit_scaling, row_blocks

FOLDS = 5
# A calibration's temperature and biases are each kept or left out. The plainest choice is first.
CHOICES = ((False, False), (True, False), (True, True))


@dataclass(frozen=True, eq=False)
class Helpful:
    calibration: Calibration  # with a temperature of 1, or biases of 0, where those did not help
    held_out: np.ndarray  # each photo's decision, under a fit that was made without that photo


def helpful_calibration(
    logits: np.ndarray,
    labels: np.ndarray,
    training_prior: np.ndarray | None = None,
    rows: np.ndarray | None = None,
) -> Helpful:
    """Fit on `rows`, or on all photos, and keep what predicts held-out photos best.

    A choice is ruled out if it gets fewer photos right than no calibration does, counting either
    each photo or each class alike. The confusion matrix is measured under whatever is kept.
    """
    rows = np.arange(len(labels)) if rows is None else rows
    truth, shares = labels[rows], training_shares(training_prior, logits.shape[1])
    decided, losses = _held_out(logits, rows, truth, shares)
    weights = 1 / np.bincount(truth)[truth]
    gains = (decided == truth).astype(float) - (decided[0] == truth)
    is_safe = (gains.sum(axis=1) >= 0) & (gains @ weights >= -1e-9)
    best = int(np.where(is_safe, losses @ weights, np.inf).argmin())
    scaling = _kept(*fit_scaling(logits, rows, truth, shares), CHOICES[best])
    calibration = Calibration.fit(logits, labels, training_prior, rows=rows, scaling=scaling)
    return Helpful(calibration, decided[best])


def _held_out(
    logits: np.ndarray, rows: np.ndarray, truth: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each photo's decision and its log loss, with a row for each of `CHOICES`."""
    decided, losses = np.zeros((len(CHOICES), len(rows)), int), np.zeros((len(CHOICES), len(rows)))
    folds = assign_folds(truth, np.arange(len(truth)))
    for fold in track(np.unique(folds), "Cross-validating"):
        others, held = folds != fold, np.flatnonzero(folds == fold)
        fitted = 1.0, np.zeros(len(shares))
        if others.any():
            fitted = fit_scaling(logits, rows[others], truth[others], shares)
        for block in (held[part] for part in row_blocks(logits, len(held))):
            for number, choice in enumerate(CHOICES):
                temperature, bias = _kept(*fitted, choice)
                scores = logits[rows[block]].astype(float) / temperature + bias
                logs = log_softmax(scores - np.log(shares), axis=1)
                decided[number, block] = scores.argmax(axis=1)
                losses[number, block] = -logs[np.arange(len(block)), truth[block]]
    return decided, losses


def _kept(
    temperature: float, bias: np.ndarray, choice: tuple[bool, bool]
) -> tuple[float, np.ndarray]:
    return temperature if choice[0] else 1.0, bias if choice[1] else np.zeros_like(bias)


def assign_folds(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each class's groups in runs, since neighbours in name order are often near copies too."""
    folds = np.empty_like(classes)
    for turn, label in enumerate(np.unique(classes)):
        members = np.flatnonzero(classes == label)
        places = np.unique(groups[members], return_inverse=True)[1]
        # Each class starts a fold later, so that classes of one photo are not all held out at once.
        folds[members] = (places * FOLDS // (places.max() + 1) + turn) % FOLDS
    return folds
