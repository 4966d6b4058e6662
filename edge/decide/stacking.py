"""How far to believe the model, and how far the lessons: stacked generalisation (Wolpert 1992).

A class's score is a weighted sum of a few terms. The weights are those under which the recent
lessons would have been predicted best, each from the lessons before it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class Terms(NamedTuple):
    """A value for each term: its weight, or its array of lessons × classes."""

    model: np.ndarray  # The calibrated logit. On average over the lessons, a log-probability.
    residual: np.ndarray  # The regression of the lessons' labels, less that of the model's guesses.
    likeness: np.ndarray  # How like the class's lessons the picture is, for a class of the model.
    whitened: np.ndarray  # The same, once the background's common variation is played down.
    named: np.ndarray  # 1 for a class of the model that a lesson has named.
    taught: np.ndarray  # 1 for a class that the model lacks.
    taught_residual: np.ndarray  # Such a class has nothing but these three to go on,
    taught_likeness: np.ndarray  # so it has weights of its own for them.
    taught_whitened: np.ndarray
    frequency: np.ndarray  # The logarithm of how many recent lessons had this class.
    # 1 for the class that was decided. Where users only correct mistakes, this term explains why
    # that class is never the label, so that the others need not. It has no part in deciding.
    decided: np.ndarray


class Stack(NamedTuple):
    weights: Terms
    shares: np.ndarray  # Each lesson has a row of the probabilities that those weights forecast.


class Belief(NamedTuple):
    """A normal prior on one weight, which rules while lessons are few."""

    usual: float
    deviation: float
    lowest: float = -np.inf


# These were found by fitting the weights in hindsight on shop, trap and CIFAR streams, under three
# backbones, with some or all classes left out of the model. A deviation is about a weight's spread
# between the streams. It is less where a wrong weight would harm a model that is already good.
PRIOR = {
    "model": Belief(1.0, 0.15, lowest=0.1),  # The model is believed until lessons show otherwise.
    "residual": Belief(1.0, 3.0, lowest=0),  # It ran from 0 for a good model to 10 at a checkout.
    "likeness": Belief(0.0, 0.5, lowest=0),  # These three mostly have to earn their weights.
    "whitened": Belief(1.5, 1.5, lowest=0),
    "named": Belief(0.0, 0.8),
    "taught": Belief(-6.0, 1.2),  # An ordinary picture has 1 chance in 400 of a new class.
    "taught_residual": Belief(3.0, 2.0, lowest=0),  # Together these three make up for that
    "taught_likeness": Belief(4.0, 2.0, lowest=0),  # at about half of the way from the centre
    "taught_whitened": Belief(2.5, 2.0, lowest=0),  # to the class's lessons.
    "frequency": Belief(0.0, 0.6),  # It may be negative, as the regression favours common classes.
    "decided": Belief(0.0, 3.0),  # It was about −5 where only mistakes were named.
}
# With a bare backbone, the taught classes make up the background, so whitening plays down the very
# directions that tell the common ones apart. The regression is whitened too.
BARE_PRIOR = PRIOR | {
    "taught": Belief(-4.5, 1.5),
    "taught_residual": Belief(1.0, 1.0, lowest=0),
    "taught_likeness": Belief(6.5, 2.0, lowest=0),
    "taught_whitened": Belief(2.0, 2.0, lowest=0),
    "frequency": Belief(0.4, 0.6),
}
WRONG_LESSONS = 0.02  # This share may name any class, so one that is absurd has little pull.
ROUNDS = 8  # Newton's method has settled by then.
NEGLIGIBLE_STEP = 0.02  # It is measured in deviations.


def fit_weights(
    terms: Terms, offsets: np.ndarray, labels: np.ndarray, prior: Mapping[str, Belief]
) -> Stack:
    """The most probable weights, where each lesson's scores are `offsets` plus the terms."""
    usual, deviation, lowest = np.array([prior[name] for name in Terms._fields]).T
    values, lessons = np.stack(terms, dtype=np.float32), np.arange(len(labels))
    weights, chance = usual, WRONG_LESSONS / offsets.shape[1]
    for _ in range(ROUNDS):
        scores = offsets + np.tensordot(weights.astype(np.float32), values, 1)
        shares = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
        shares /= shares.sum(axis=1, keepdims=True)
        hit = shares[lessons, labels]
        believed = hit / (hit + chance)
        weighted = values * shares
        means, pull = weighted.sum(axis=2), (usual - weights) / deviation**2
        gradient = (values[:, lessons, labels] - means) @ believed + pull
        curvature = weighted.reshape(len(values), -1) @ values.reshape(len(values), -1).T
        curvature = curvature - means @ means.T + np.diag(deviation**-2)
        free = (weights > lowest) | (gradient > 0)
        step = np.zeros(len(weights))
        step[free] = np.linalg.solve(curvature[free][:, free], gradient[free])
        size = np.abs(step / deviation).max()
        weights = np.maximum(weights + step / max(size, 1), lowest)
        if size < NEGLIGIBLE_STEP:
            break
    return Stack(Terms(*weights), shares)
