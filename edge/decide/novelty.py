"""How unlike the known examples a picture is: the distance to the nearest class mean.

Known examples have such distances too, when each is left out of its own class's mean. Novelty is
the share of those that a picture's distance exceeds, under a normal curve.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from edge.core.records import unit

MEAN_LESSONS = 200  # a class's newest ones, so that its mean follows the seasons
# Stands for two distances, 0.3 and 0.7, so that a first few examples do not make all else unknown.
USUAL_MOMENTS = np.array([2.0, 1.0, 0.58])


@dataclass(frozen=True, eq=False)
class Examples:
    """A set of labelled embeddings, reduced to what novelty needs."""

    means: np.ndarray  # a row for each class that has examples, of length 1
    moments: np.ndarray  # of the held-out distances: their count, their sum and their squares' sum

    @classmethod
    def of(cls, embeddings: np.ndarray, classes: np.ndarray) -> "Examples":
        order = np.argsort(classes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
        return cls.joined([cls.of_one_class(unit(embeddings[rows])) for rows in groups])

    @classmethod
    def of_one_class(cls, members: np.ndarray) -> "Examples":
        total = members.sum(axis=0)
        apart = np.linalg.norm(members - unit(total - members), axis=1)
        if len(members) == 1:  # it has no others to be compared with
            apart = apart[:0]
        return cls(unit(total)[None], np.array([len(apart), apart.sum(), apart @ apart], float))

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        moments = np.sum([part.moments for part in parts], axis=0)
        return cls(np.concatenate([part.means for part in parts]), moments)

    def novelty(self, embedding: np.ndarray) -> float:
        """From 0 to 1, for an embedding of length 1."""
        nearest = float(np.einsum("cd,d->c", self.means, embedding).max())
        count, total, squares = (self.moments + USUAL_MOMENTS).tolist()
        mean, distance = total / count, math.sqrt(max(2 - 2 * nearest, 0))
        return math.erfc((mean - distance) / math.sqrt(2 * (squares / count - mean**2))) / 2


class Novelty:
    """The model's photos and the lessons together. Only a class that changes is read again."""

    def __init__(self, photos: Examples | None) -> None:
        self._photos = self._all = photos
        self._taught: dict[int, Examples] = {}
        self._stale: set[int] = set()

    def changed(self, index: int) -> None:
        self._stale.add(index)

    def of(
        self, embedding: np.ndarray, lessons: Mapping[int, dict[Hashable, np.ndarray]]
    ) -> float | None:
        if self._stale:
            for index in self._stale:
                self._taught.pop(index, None)
            for index in self._stale & lessons.keys():
                newest = islice(reversed(lessons[index].values()), MEAN_LESSONS)
                self._taught[index] = Examples.of_one_class(np.array(list(newest)))
            parts = [*filter(None, [self._photos]), *self._taught.values()]
            self._all, self._stale = Examples.joined(parts) if parts else None, set()
        return self._all.novelty(embedding) if self._all else None
