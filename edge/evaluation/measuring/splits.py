"""Seeded, stratified ways to hold photos out."""

from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError

DEFAULT_COUNTS = {"kfold": 5, "shuffles": 10}
MAX_LEAVE_ONE_OUT = 1_500  # each photo costs a fit and a replay, so the work grows as its square
MIN_TRAINING_PHOTOS = 2  # one to calibrate on, and one to warm the tracker


@dataclass(frozen=True)
class Splitting:
    protocol: str = "kfold"  # or holdout, shuffles, leave-one-out
    count: int | None = None  # of folds or shuffles
    test_share: float = 0.3
    seed: int = 0

    def tests(self, labels: np.ndarray) -> list[np.ndarray]:
        """For each split, a mask of the photos that it scores."""
        rng, photos = np.random.default_rng(self.seed), len(labels)
        if self.protocol == "leave-one-out":
            if photos > MAX_LEAVE_ONE_OUT:
                raise InputError(
                    f"Leave-one-out is limited to {MAX_LEAVE_ONE_OUT:,} photos, and there are "
                    f"{photos:,}. With so many, --protocol kfold gives the same answer."
                )
            masks = list(np.eye(photos, dtype=bool))
        elif self.protocol == "kfold":
            if (most := np.bincount(labels).max()) < self._count:
                raise InputError(
                    f"Too few photos for {self}: the largest class has {most}. "
                    "Ask for fewer --splits, or for --protocol leave-one-out."
                )
            folds = _places(labels, rng) % self._count
            masks = [folds == fold for fold in range(self._count)]
        else:
            masks = [stratified_share(labels, self.test_share, rng) for _ in range(self._count)]
        if not all(1 <= mask.sum() <= photos - MIN_TRAINING_PHOTOS for mask in masks):
            raise InputError(
                f"Too few photos for {self}: there are {photos}, and a split needs 1 to score "
                f"and {MIN_TRAINING_PHOTOS} to learn from."
            )
        return masks

    @property
    def _count(self) -> int:
        return 1 if self.protocol == "holdout" else self.count or DEFAULT_COUNTS[self.protocol]

    def __str__(self) -> str:
        if self.protocol == "leave-one-out":
            return self.protocol
        if self.protocol == "kfold":
            return f"{self._count} stratified folds"
        held = f"{100 * self.test_share:g} %"
        if self.protocol == "holdout":
            return f"a hold-out of {held}"
        return f"{self._count} shuffles that each hold out {held}"


def stratified_share(labels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A random mask that takes `share` of each class, to within one photo."""
    reached = _places(labels, rng) * share + rng.random()
    return np.floor(reached + share) > np.floor(reached)


def _places(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each photo's place in a deck that is shuffled and then sorted by class."""
    return np.lexsort((rng.random(len(labels)), labels)).argsort()
