"""How unlike the known examples a picture is: the distance to the nearest class mean.

Known examples have such distances too, when each is left out of its own class's mean. Novelty is
the share of those that a picture's distance exceeds, under a normal curve. A model that was made
from names has a measure of its own, and a picture is then only as novel as both say.
"""

from collections.abc import Hashable, Mapping
from itertools import islice

import numpy as np

from edge.core.name_scores import NameScores
from edge.core.records import unit
from edge.decide.examples import ClassMeans, Examples

MEAN_LESSONS = 200  # a class's newest ones, so that its mean follows the seasons


class Novelty:
    """The model's photos and the lessons together. Only a class that changes is read again."""

    def __init__(self, photos: Examples | None, names: NameScores | None) -> None:
        self.names = names
        self._photos = self._all = photos.means if photos else None
        self._taught: dict[int, ClassMeans] = {}
        self._stale: set[int] = set()

    def changed(self, index: int) -> None:
        self._stale.add(index)

    def of(
        self, embedding: np.ndarray, lessons: Mapping[int, dict[Hashable, np.ndarray]]
    ) -> float | None:
        """From 0 to 1, or None while there is nothing to compare with."""
        if self._stale:
            self._update(lessons)
        measures = [part for part in (self.names, self._all) if part]
        if not measures:
            return None
        direction = unit(embedding)
        return min(measure.novelty(direction) for measure in measures)

    def _update(self, lessons: Mapping[int, dict[Hashable, np.ndarray]]) -> None:
        for index in self._stale:
            self._taught.pop(index, None)
        for index in self._stale & lessons.keys():
            newest = islice(reversed(lessons[index].values()), MEAN_LESSONS)
            self._taught[index] = ClassMeans.of_one(np.array(list(newest)))
        parts = [*filter(None, [self._photos]), *self._taught.values()]
        self._all, self._stale = ClassMeans.joined(parts) if parts else None, set()
