"""How like a class's lessons a picture is: its projection on the direction of their mean.

A regression's output grows with a class's number of lessons, so a new class loses to the common
ones. A likeness has its full size from the first lesson on.
"""

import numpy as np

from edge.core.records import unit
from edge.decide.background import SAME_PICTURE, Background

SHORTEST = 1e-6  # A sum with less than this squared length has no direction.
CHANCE_COSINE = 0.15  # Once they are whitened, unrelated pictures are seldom more alike than this.
LENT_WEIGHT = 4.0  # At a cosine of 0.4, an unnamed picture counts as much as a first lesson.


def directions(sums: np.ndarray) -> np.ndarray:
    """From each class's sum of embeddings, the row that gives a picture's likeness to it."""
    return sums / np.sqrt(np.square(sums).sum(axis=1, keepdims=True) + SHORTEST)


def lent(lessons: np.ndarray, earlier: np.ndarray, background: Background) -> np.ndarray:
    """For each centred lesson, a weighted sum of the unnamed pictures that are nearest to it.

    A class's first lessons show little of it, and those pictures probably show more. They may also
    share only the scene, so they count for less with each `earlier` lesson of the class.
    """
    cosines = unit(lessons @ background.whitener) @ background.directions.T
    best = cosines.max(axis=0)
    is_lent = (cosines == best) & (best > CHANCE_COSINE) & (best < SAME_PICTURE)
    weights = LENT_WEIGHT * is_lent * (cosines - CHANCE_COSINE) / (1 + earlier[:, None] / 2)
    return weights.astype(np.float32) @ background.groups[-1]


def forecasts(
    embeddings: np.ndarray, added: np.ndarray, is_label: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """For the newest lessons, in order: each one's likeness to each class, as it then stood.

    `added` is what each of them put into its class's sum. `sums` covers the older lessons too.
    """
    older = sums - is_label.T @ added

    def on_earlier(rows: np.ndarray) -> np.ndarray:
        return rows @ older.T + np.tril(rows @ added.T, -1) @ is_label

    growth = is_label * (2 * on_earlier(added) + np.square(added).sum(axis=1, keepdims=True))
    squares = np.square(older).sum(axis=1) + growth.cumsum(axis=0) - growth
    return on_earlier(embeddings) / np.sqrt(np.maximum(squares, 0) + SHORTEST)
