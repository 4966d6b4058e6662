"""Checks on the arrays that callers and saved files hand to the tracker."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from edge.core.errors import InputError
from edge.core.limits import MAX_CLASSES

Arrays = dict[str, np.ndarray]


def numbers(values: ArrayLike, name: str) -> np.ndarray:
    """`values` as an array of finite real numbers."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array of numbers.") from error
    if array.dtype.kind not in "fiu" or not _is_finite(array):
        raise InputError(f"{name} must hold only finite numbers.")
    return array


def _is_finite(array: np.ndarray) -> bool:
    """The extremes show any NaN or infinity, with no mask as large as the array."""
    if array.ndim == 1 and array.size:  # Finding where they are is several times as quick.
        return math.isfinite(array[array.argmin()]) and math.isfinite(array[array.argmax()])
    return math.isfinite(array.min(initial=0)) and math.isfinite(array.max(initial=0))


def distribution(values: ArrayLike, num_classes: int, name: str) -> np.ndarray:
    """Counts or shares, one a class, scaled to sum to 1."""
    array = numbers(values, name).astype(np.float64)
    if array.shape != (num_classes,):
        raise InputError(
            f"{name} has the shape {array.shape}, but there are {num_classes} classes."
        )
    if array.min() < 0 or array.max() == 0:
        raise InputError(f"{name} must have no share below 0, and at least one above.")
    array /= array.max()  # or the sum could overflow
    return array / array.sum()


def training_shares(values: ArrayLike | None, num_classes: int) -> np.ndarray:
    """The training prior π, which is flat unless given."""
    if values is None:
        return np.full(num_classes, 1 / num_classes)
    shares = distribution(values, num_classes, "The training prior")
    if shares.min() < 1e-12:  # the tracker divides by it
        raise InputError(f"The training prior gives class {shares.argmin()} no share.")
    return shares


def class_indices(values: ArrayLike, num_classes: int, name: str) -> np.ndarray:
    """Whole numbers that each name a class."""
    array = numbers(values, name)
    wrong = array[(array < 0) | (array >= num_classes) | (array % 1 != 0)]
    if wrong.size:
        raise InputError(f"{name} must be from 0 to {num_classes - 1}, but one is {wrong[0]}.")
    return array.astype(np.intp)


class Saved:
    """Saved arrays, each checked as it is read."""

    def __init__(self, arrays: Mapping[str, np.ndarray], name: str, newest_version: int) -> None:
        self._arrays, self._name = arrays, name
        version = self.count("version")
        if version > newest_version:
            raise InputError(
                f"{name} has format version {version}, and this edge reads up to "
                f"{newest_version}. Upgrade edge."
            )

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    def array(
        self, key: str, *shape: int | None, low: float = 0.0, high: float = 1e18
    ) -> np.ndarray:
        """A copy of the array `key`. None in `shape` stands for any length."""
        if key not in self._arrays:
            raise InputError(f"{self._name} has no {key!r}.")
        array = numbers(self._arrays[key], f"{self._name}'s {key!r}")
        self.require(array.ndim == len(shape), key)
        self.require(all(n in (None, m) for n, m in zip(shape, array.shape, strict=True)), key)
        self.require(
            array.size == 0 or low <= float(array.min()) <= float(array.max()) <= high, key
        )
        return array.copy()

    def number(self, key: str, low: float = 0.0, high: float = 1e18) -> float:
        return float(self.array(key, low=low, high=high))

    def count(self, key: str, high: float = 1e18) -> int:
        return int(self.array(key, high=high))

    def require(self, holds: bool | np.bool_, key: str) -> None:
        if not holds:
            raise InputError(f"{self._name} is damaged: its {key!r} does not fit the rest.")


class SavedTracker(Saved):
    """A tracker's saved arrays, read for a list of classes that may since have changed.

    `sources` gives each class's index when they were saved, or −1 for a class that is new.
    """

    def __init__(
        self, arrays: Mapping[str, np.ndarray], newest_version: int, sources: Sequence[int] | None
    ) -> None:
        super().__init__(arrays, "The tracker's state", newest_version)
        self._saved_classes = self.count("num_classes", high=MAX_CLASSES)
        self._sources = np.arange(self._saved_classes) if sources is None else np.array(sources)
        self.require(self._sources.max(initial=0) < self._saved_classes, "num_classes")
        self.num_classes = len(self._sources)
        kept = np.flatnonzero(self._sources >= 0)
        self._targets = np.full(self._saved_classes, -1)
        self._targets[self._sources[kept]] = kept

    def by_class(
        self, key: str, *shape: int | None, low: float = 0.0, high: float = 1e18, new: float = 0.0
    ) -> np.ndarray:
        """An array with one more axis than `shape`, over the classes. A new class gets `new`."""
        array = self.array(key, *shape, self._saved_classes, low=low, high=high)
        return np.where(self._sources >= 0, array[..., self._sources], new)

    def classes(self, key: str, *shape: int | None) -> np.ndarray:
        """An array of class indices, with −1 for a class that has gone."""
        return self._targets[self.array(key, *shape, high=self._saved_classes - 1).astype(np.intp)]


class Saving(Protocol):
    """A part of a tracker. It alone knows the keys under which it saves what it has learnt."""

    def to_arrays(self) -> Arrays: ...

    def restore(self, saved: SavedTracker) -> None: ...
