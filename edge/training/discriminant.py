"""A linear classifier from few photos: linear discriminant analysis, with shrinkage.

On a frozen backbone it beats logistic regression where photos are few, has no rounds to run, and
gives every class the same prior however many photos it has.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

SHRINKAGES = (0.1, 0.3, 0.6, 0.9)  # of the covariance towards a sphere
# Photos that are all alike, or alone in their class, show no spread. Assume this much of that
# between the classes.
MIN_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class Discriminant:
    """logits = weights · the unit-length embedding + bias"""

    weights: np.ndarray
    bias: np.ndarray

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings @ self.weights.T + self.bias

    def scaled(self, factor: float) -> "Discriminant":
        return Discriminant(factor * self.weights, factor * self.bias)


def fit_each(embeddings: np.ndarray, classes: np.ndarray, count: int) -> list[Discriminant]:
    """One for each of SHRINKAGES. A class with no embedding gets the mean of the others."""
    sizes, features = np.bincount(classes, minlength=count), embeddings.shape[1]
    means = np.zeros((count, features))
    np.add.at(means, classes, embeddings)
    means /= np.maximum(sizes, 1)[:, None]
    centre = means[sizes > 0].mean(axis=0)
    means[sizes == 0] = centre
    within = embeddings - means[classes].astype(np.float32)
    covariance = (within.T @ within).astype(float) / len(within)
    means -= centre
    sphere = max(covariance.trace(), MIN_SPREAD * np.square(means).sum(axis=1).mean(), 1e-9)
    fitted = []
    for shrinkage in SHRINKAGES:
        shrunk = (1 - shrinkage) * covariance + shrinkage * sphere / features * np.eye(features)
        weights = solve(shrunk, means.T, assume_a="pos").T
        fitted.append(Discriminant(weights, -(weights * (means / 2 + centre)).sum(axis=1)))
    return fitted
