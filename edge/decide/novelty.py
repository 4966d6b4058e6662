"""How unlike the known examples a picture is: the distance to the nearest class mean.

Known examples have such distances too, when each is left out of its own class's mean. Novelty is
the share of those that a picture's distance exceeds, under a normal curve.
"""

import math
from collections.abc import Hashable, Mapping
from itertools import islice

import numpy as np

from edge.decide.examples import ClassMeans, Examples

MEAN_LESSONS = 200  # a class's newest ones, so that its mean follows the seasons
# Stands for two distances, 0.3 and 0.7, so that a first few examples do not make all else unknown.
USUAL_MOMENTS = np.array([2.0, 1.0, 0.58])


class Novelty:
    """The model's photos and the lessons together. Only a class that changes is read again."""

    def __init__(self, photos: Examples | None) -> None:
        self._photos = self._all = photos.means if photos else None
        self._taught: dict[int, ClassMeans] = {}
        self._stale: set[int] = set()

    def changed(self, index: int) -> None:
        self._stale.add(index)

    def of(
        self, embedding: np.ndarray, lessons: Mapping[int, dict[Hashable, np.ndarray]]
    ) -> float | None:
        """From 0 to 1, for an embedding of length 1."""
        if self._stale:
            self._update(lessons)
        if self._all is None:
            return None
        nearest = float(np.einsum("cd,d->c", self._all.directions, embedding).max())
        count, total, squares = (self._all.moments + USUAL_MOMENTS).tolist()
        mean, distance = total / count, math.sqrt(max(2 - 2 * nearest, 0))
        return math.erfc((mean - distance) / math.sqrt(2 * (squares / count - mean**2))) / 2

    def _update(self, lessons: Mapping[int, dict[Hashable, np.ndarray]]) -> None:
        for index in self._stale:
            self._taught.pop(index, None)
        for index in self._stale & lessons.keys():
            newest = islice(reversed(lessons[index].values()), MEAN_LESSONS)
            self._taught[index] = ClassMeans.of_one(np.array(list(newest)))
        parts = [*filter(None, [self._photos]), *self._taught.values()]
        self._all, self._stale = ClassMeans.joined(parts) if parts else None, set()
