"""How far to believe the model, and how far the lessons: stacked generalisation (Wolpert 1992).

A class's score is a weighted sum of a few terms. The weights are those under which the recent
lessons would have been predicted best, each from the lessons before it.
"""

from typing import NamedTuple

import numpy as np


class Terms(NamedTuple):
    """A value for each term: its weight, or its array of lessons × classes."""

    model: np.ndarray  # the calibrated log-probability
    residual: np.ndarray  # the regression of the lessons' labels, less that of the model's guesses
    labels: np.ndarray  # the regression of the labels alone
    taught: np.ndarray  # 1 for a class that the model lacks
    taught_labels: np.ndarray  # `labels` for such a class, which has nothing else to go on
    frequency: np.ndarray  # the logarithm of how many recent lessons had this class
    # 1 for the class that was decided. Where users only correct mistakes, this term explains why
    # that class is never the label, so that the others need not. It has no part in deciding.
    decided: np.ndarray


# A normal prior on the weights, which rules while lessons are few.
USUAL = np.array([1.0, 2.5, 0.0, -4.5, 3.5, 0.0, 0.0])
DEVIATION = np.array([0.15, 3.0, 1.0, 1.0, 1.5, 0.3, 3.0])
LOWEST = np.array([0.1, 0.0, -np.inf, -np.inf, 0.0, 0.0, -np.inf])
WRONG_LESSONS = 0.02  # this share may name any class, so one that is absurd has little pull
ROUNDS = 8  # of Newton's method, which has settled by then
NEGLIGIBLE_STEP = 0.02  # in deviations


def fit_weights(terms: Terms, offsets: np.ndarray, labels: np.ndarray) -> Terms:
    """The most probable weights, where each lesson's scores are `offsets` plus the terms."""
    values, lessons = np.stack(terms).astype(np.float32), np.arange(len(labels))
    weights, chance = USUAL.copy(), WRONG_LESSONS / offsets.shape[1]
    for _ in range(ROUNDS):
        scores = offsets + np.tensordot(weights.astype(np.float32), values, 1)
        shares = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
        shares /= shares.sum(axis=1, keepdims=True)
        hit = shares[lessons, labels]
        believed = hit / (hit + chance)
        weighted = values * shares
        means, pull = weighted.sum(axis=2), (USUAL - weights) / DEVIATION**2
        gradient = (values[:, lessons, labels] - means) @ believed + pull
        curvature = weighted.reshape(len(values), -1) @ values.reshape(len(values), -1).T
        curvature = curvature - means @ means.T + np.diag(DEVIATION**-2)
        free = (weights > LOWEST) | (gradient > 0)
        step = np.zeros(len(weights))
        step[free] = np.linalg.solve(curvature[free][:, free], gradient[free])
        size = np.abs(step / DEVIATION).max()
        weights = np.maximum(weights + step / max(size, 1), LOWEST)
        if size < NEGLIGIBLE_STEP:
            break
    return Terms(*weights)
