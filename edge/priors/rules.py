"""What a user knows about a site's classes, and how it bends the engine's `log_prior`."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge.core.errors import InputError
from edge.priors.checks import class_indices, distribution, training_shares

NEVER = -1e30  # stands for log 0, which is not finite: no score in float32 use makes up for it
START_DECISIONS = 50  # what a starting prior is worth: enough to act on, and soon outvoted
SMALLEST_SHARE = 1e-12  # keeps the logarithm finite where the floor is 0


@dataclass(frozen=True, eq=False)
class ClassRules:
    """What is known before the first picture. Classes are given by index."""

    start: ArrayLike | None = None  # the expected mix, as counts or shares; it fades if wrong
    impossible: Collection[int] = ()  # never decided
    protected: Collection[int] = ()  # an unadapted decision for one is never overturned


class Site:
    """The training prior and the rules, checked against each other and held as arrays."""

    def __init__(
        self, num_classes: int, training_prior: ArrayLike | None, rules: ClassRules
    ) -> None:
        self.training_prior = training_shares(training_prior, num_classes)
        self.impossible = class_indices(list(rules.impossible), num_classes, "Impossible classes")
        self.protected = class_indices(list(rules.protected), num_classes, "Protected classes")
        if both := set(self.impossible) & set(self.protected):
            raise InputError(f"Class {min(both)} cannot be both impossible and protected.")
        if len(set(self.impossible)) == num_classes:
            raise InputError("Every class is listed as impossible.")
        self.neutral = self.allowed(self.training_prior)  # the prior under which nothing shifted
        self.per_neutral = (self.neutral > 0) / np.maximum(self.neutral, 1e-300)  # 0 if impossible
        self.start = None if rules.start is None else self._checked_start(rules.start)
        self._log_training_prior = np.log(self.training_prior)

    def allowed(self, shares: np.ndarray) -> np.ndarray:
        """`shares` as a distribution over the classes that can occur."""
        shares = np.maximum(shares, SMALLEST_SHARE)
        shares[self.impossible] = 0
        return shares / shares.sum()

    def shift(self, prior: np.ndarray) -> np.ndarray:
        """log v − log π."""
        return np.log(np.maximum(prior, SMALLEST_SHARE)) - self._log_training_prior

    def enforce(self, shift: np.ndarray) -> np.ndarray:
        """`shift`, changed so that the engine's argmax keeps the rules."""
        if not (self.impossible.size or self.protected.size):
            return shift
        shift = shift.copy()
        shift[self.impossible] = NEVER
        shift[self.protected] = shift.max()  # no class gains on a protected one, so none overtakes
        return shift

    def _checked_start(self, start: ArrayLike) -> np.ndarray:
        shares = distribution(start, len(self.training_prior), "The starting prior")
        if not np.delete(shares, self.impossible).any():
            raise InputError("The starting prior names only impossible classes.")
        return self.allowed(shares)
