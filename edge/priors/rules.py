"""What a user knows about a site's classes, and how it bends the engine's `log_prior`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from edge.core.errors import InputError
from edge.core.records import NEVER
from edge.priors.checks import class_indices, distribution, numbers, training_shares

START_DECISIONS = 50  # what a starting prior is worth: enough to act on, and soon outvoted
SMALLEST_SHARE = 1e-12  # keeps the logarithm finite where the floor is 0
PRESENT_SHARE = 0.02  # A weak model's errors alone can give an absent class this much of the count.

# The best accuracy that leaves a rare class most of its recall; the best accuracy alone; and the
# best mean of the classes' recalls.
Goal = Literal["guarded", "accuracy", "balanced"]


@dataclass(frozen=True, eq=False)
class ClassRules:
    """What is known beforehand. Classes are given by index or, for a `Decider`, by name."""

    start: ArrayLike | None = None  # the expected mix, as counts or shares; it fades if wrong
    impossible: Collection[int | str] = ()  # never decided
    protected: Collection[int | str] = ()  # keeps its unadapted decisions, and takes no others
    thresholds: Mapping[int | str, float] = field(default_factory=dict)  # replace `reject_below`
    goal: Goal = "guarded"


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
        if rules.goal not in get_args(Goal):
            raise InputError(f"The goal is guarded, accuracy or balanced, not {rules.goal!r}.")
        self.goal = rules.goal
        self.thresholds = dict(rules.thresholds)
        class_indices(list(self.thresholds), num_classes, "Classes with a threshold")
        if not all(0 <= x <= 1 for x in numbers([*self.thresholds.values()], "The thresholds")):
            raise InputError("Each threshold must be from 0 to 1.")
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
        """`shift`, changed for the goal and for the impossible classes."""
        if self.goal == "balanced":
            # All present classes are equal, so the prior only plays down the absent ones.
            applied = self.allowed(self.training_prior * np.exp(shift - shift.max()))
            shift = self.shift(np.minimum(applied, PRESENT_SHARE))
        shift = shift.copy()
        shift[self.impossible] = NEVER
        return shift

    def protect(self, shift: np.ndarray) -> np.ndarray:
        """`shift`, changed so that no class gains on a protected one, and so none overtakes it."""
        shift = shift.copy()
        shift[self.protected] = shift.max()
        return shift

    def _checked_start(self, start: ArrayLike) -> np.ndarray:
        shares = distribution(start, len(self.training_prior), "The starting prior")
        if not np.delete(shares, self.impossible).any():
            raise InputError("The starting prior names only impossible classes.")
        return self.allowed(shares)
