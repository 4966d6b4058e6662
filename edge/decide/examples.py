"""What a model folder keeps of its training and calibration photos' embeddings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edge.core.records import unit

SAMPLE_PHOTOS = 1_000  # enough for the main directions in which embeddings vary
# These stand for two distances, 0.3 and 0.7, so that a few examples do not make all else unknown.
USUAL_MOMENTS = np.array([2.0, 1.0, 0.58])


@dataclass(frozen=True, eq=False)
class ClassMeans:
    """Where classes lie, and how far their members lie from there when each is left out."""

    directions: np.ndarray  # a row for each class, of length 1
    moments: np.ndarray  # of those distances: their count, their sum and their squares' sum

    @classmethod
    def of_one(cls, members: np.ndarray) -> "ClassMeans":
        total = members.sum(axis=0)
        apart = np.linalg.norm(members - unit(total - members), axis=1)
        if len(members) == 1:  # It has no others to be compared with.
            apart = apart[:0]
        return cls(unit(total)[None], np.array([len(apart), apart.sum(), apart @ apart], float))

    @classmethod
    def joined(cls, parts: list["ClassMeans"]) -> "ClassMeans":
        moments = np.sum([part.moments for part in parts], axis=0)
        return cls(np.concatenate([part.directions for part in parts]), moments)

    def novelty(self, embedding: np.ndarray) -> float:
        """From 0 to 1, for an embedding of length 1."""
        nearest = float(np.einsum("cd,d->c", self.directions, embedding).max())
        count, total, squares = (self.moments + USUAL_MOMENTS).tolist()
        mean, distance = total / count, math.sqrt(max(2 - 2 * nearest, 0))
        return math.erfc((mean - distance) / math.sqrt(2 * (squares / count - mean**2))) / 2


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled photos. They show what is known, and so what a taught class is not."""

    classes: np.ndarray  # those that have photos, in order
    means: ClassMeans  # with a row for each of `classes`
    sample: np.ndarray  # unit-length embeddings in float16, of all classes alike
    sample_classes: np.ndarray

    @classmethod
    def of(cls, embeddings: np.ndarray, classes: np.ndarray) -> "Examples":
        order = np.argsort(classes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
        means = ClassMeans.joined([ClassMeans.of_one(unit(embeddings[rows])) for rows in groups])
        rows = _even_sample(classes)
        sample = unit(embeddings[rows]).astype(np.float16)
        return cls(np.unique(classes), means, sample, classes[rows])

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Examples | None":
        """Where only the classes' means were stored, they stand in for the sample."""
        if "example_means" not in arrays:
            return None
        means = ClassMeans(arrays["example_means"], arrays["example_moments"])
        if "example_sample" in arrays:
            sample = arrays["example_sample"], arrays["example_sample_classes"]
            return cls(arrays["example_classes"], means, *sample)
        classes = np.flatnonzero(arrays["photos_per_class"])
        if len(classes) != len(means.directions):  # Training tested only some of its classes.
            classes = np.arange(len(means.directions))
        rows = _even_sample(classes)
        return cls(classes, means, means.directions[rows].astype(np.float16), classes[rows])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "example_classes": self.classes,
            "example_means": self.means.directions,
            "example_moments": self.means.moments,
            "example_sample": self.sample,
            "example_sample_classes": self.sample_classes,
        }

    def completed_by(self, earlier: "Examples") -> "Examples":
        """With the earlier examples of the classes that have none here."""
        lacking, sampled = (
            ~np.isin(classes, self.classes) for classes in (earlier.classes, earlier.sample_classes)
        )
        classes = np.concatenate([self.classes, earlier.classes[lacking]])
        directions = np.concatenate([self.means.directions, earlier.means.directions[lacking]])
        moments = self.means.moments + lacking.mean() * earlier.means.moments
        sample = np.concatenate([self.sample, earlier.sample[sampled]])
        sample_classes = np.concatenate([self.sample_classes, earlier.sample_classes[sampled]])
        order, rows = np.argsort(classes), _even_sample(sample_classes)
        means = ClassMeans(directions[order], moments)
        return Examples(classes[order], means, sample[rows], sample_classes[rows])


def _even_sample(classes: np.ndarray) -> np.ndarray:
    """Up to `SAMPLE_PHOTOS` rows, which the classes take in turns."""
    rows = np.random.default_rng(0).permutation(len(classes))
    by_class = np.argsort(classes[rows], kind="stable")
    in_order = classes[rows[by_class]]
    turns = np.empty(len(rows), int)
    turns[by_class] = np.arange(len(rows)) - np.searchsorted(in_order, in_order)
    return np.sort(rows[np.argsort(turns, kind="stable")[:SAMPLE_PHOTOS]])
