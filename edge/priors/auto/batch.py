"""The pictures that wait to be learnt from.

NumPy takes little longer over a batch of pictures than over one, and one more picture hardly moves
an estimate that rests on hundreds. So pictures wait, unless they suggest that the mix has changed.
"""

import math
from collections import Counter

import numpy as np

from edge.core.records import NEVER
from edge.priors.checks import Arrays, SavedTracker

MAX_PICTURES = 32  # A larger batch saves little more.
BATCHES_IN_MEMORY = 8  # The estimate lags by a small part of the stretch that it rests on.
BATCHES_IN_CALM = 2  # After an alarm, the batches grow again by half each time.
ALARM = 3.0  # Odds of e to this power, in favour of a new mix, end the wait.
JUMP = 0.075  # So does a batch that moves this share of the mix to other classes.
NEW_MIX_COUNTS = 4.0  # A new mix starts as this many decisions of the training prior.
STRAY_SHARE = 0.2  # About this share of the decisions are errors, which may fall on any class.


class Batch:
    """Holds the pictures' scores, and tests their decisions for a change with a CUSUM."""

    def __init__(self, neutral: np.ndarray) -> None:
        self._scores: list[np.ndarray] = []
        self._neutral = self._mix = neutral
        self._size = 1
        self.calm = 0  # This many pictures have been learnt from since the last alarm.
        self._run = Counter[int]()  # These decisions came since a change may have begun.
        self._log_odds = 0.0

    def __len__(self) -> int:
        return len(self._scores)

    @property
    def is_due(self) -> bool:
        return len(self._scores) >= self._size or self._log_odds >= ALARM

    def expect(self, mix: np.ndarray, memory: float) -> None:
        """Set the estimate that pictures are tested against, which rests on `memory` decisions."""
        self._mix = mix
        self._size = int(min(memory / BATCHES_IN_MEMORY, self.calm / BATCHES_IN_CALM, MAX_PICTURES))
        self._run.clear()
        self._log_odds = 0.0
        for scores in self._scores:
            self._test(int(scores.argmax()))

    def slow_down_if_moved(self, earlier_mix: np.ndarray) -> None:
        """An estimate that has just jumped may soon jump back, so it counts as an alarm."""
        if np.abs(self._mix - earlier_mix).sum() / 2 > JUMP:
            self.calm = self._size = 0

    def add(self, scores: np.ndarray) -> None:
        self._scores.append(scores)
        self._test(int(scores.argmax()))

    def take(self, most: int) -> np.ndarray:
        """Empty the batch. Returns the scores of the newest pictures, a row for each."""
        taken, self._scores = self._scores[max(len(self._scores) - most, 0) :], []
        self.calm = self._run.total() if self._log_odds >= ALARM else self.calm + len(taken)
        return np.array(taken)

    def to_arrays(self) -> Arrays:
        return {
            "batch_scores": np.reshape(self._scores, (-1, len(self._neutral))),
            "calm": np.array(self.calm),
        }

    def restore(self, saved: SavedTracker) -> None:
        if "batch_scores" in saved:
            scores = saved.by_class("batch_scores", None, low=-math.inf, high=math.inf, new=NEVER)
            self._scores, self.calm = list(scores), saved.count("calm")

    def _test(self, decided: int) -> None:
        if not (neutral := self._neutral.item(decided)):
            return
        old = (1 - STRAY_SHARE) * self._mix.item(decided) + STRAY_SHARE * neutral
        new = (self._run[decided] + NEW_MIX_COUNTS * neutral) / (self._run.total() + NEW_MIX_COUNTS)
        self._log_odds += math.log(new / old)
        if self._log_odds < 0:
            self._run.clear()
            self._log_odds = 0.0
        self._run[decided] += 1
