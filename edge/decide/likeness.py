"""How like a class's lessons a picture is: its projection on the direction of their mean.

A regression's output grows with a class's number of lessons, so a new class loses to the common
ones. A likeness has its full size from the first lesson on.
"""

import numpy as np

SHORTEST = 1e-6  # A sum with less than this squared length has no direction.


def directions(sums: np.ndarray) -> np.ndarray:
    """From each class's sum of embeddings, the row that gives a picture's likeness to it."""
    return sums / np.sqrt(np.square(sums).sum(axis=1, keepdims=True) + SHORTEST)


def forecasts(embeddings: np.ndarray, is_label: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """For the newest lessons, in order: each one's likeness to each class, as it then stood.

    `sums` covers all the lessons, the newest too.
    """
    products = embeddings @ embeddings.T
    earlier = sums - is_label.T @ embeddings
    projections = embeddings @ earlier.T + np.tril(products, -1) @ is_label
    growth = is_label * (2 * projections + products.diagonal()[:, None])
    squares = np.square(earlier).sum(axis=1) + growth.cumsum(axis=0) - growth
    return projections / np.sqrt(np.maximum(squares, 0) + SHORTEST)
