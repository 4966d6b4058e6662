"""A linear classifier from few photos: linear discriminant analysis, with shrinkage.

On a frozen backbone it beats logistic regression where photos are few, has no rounds to run, and
gives every class the same prior however many photos it has.
"""

import numpy as np
from scipy.linalg import solve

from edge.model.new_head import Linear

SHRINKAGES = (0.1, 0.3, 0.6, 0.9)  # Each draws the covariance this far towards a sphere.
# Photos that are all alike, or alone in their class, show no spread. They are taken to have this
# share of the spread between the classes.
MIN_SPREAD = 0.05


def fit_each(embeddings: np.ndarray, classes: np.ndarray, count: int) -> list[Linear]:
    """One discriminant for each of SHRINKAGES. A class with no embedding gets the others' mean.

    The covariance is scaled to a mean variance of 1, so the logits are on the scale of cosines.
    """
    sizes, features = np.bincount(classes, minlength=count), embeddings.shape[1]
    means = np.zeros((count, features))
    np.add.at(means, classes, embeddings)
    means /= np.maximum(sizes, 1)[:, None]
    centre = means[sizes > 0].mean(axis=0)
    means[sizes == 0] = centre
    within = embeddings - means[classes].astype(np.float32)
    covariance = (within.T @ within).astype(float) / len(within)
    means -= centre
    spread = max(covariance.trace(), MIN_SPREAD * np.square(means).sum(axis=1).mean(), 1e-9)
    covariance *= features / spread
    fitted = []
    for shrinkage in SHRINKAGES:
        shrunk = (1 - shrinkage) * covariance + shrinkage * np.eye(features)
        weights = solve(shrunk, means.T, assume_a="pos").T
        fitted.append(Linear(weights, -(weights * (means / 2 + centre)).sum(axis=1)))
    return fitted
