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
NEW_MIX_COUNTS = 4.0  # A new mix starts as this many decisions of the training prior.
STRAY_SHARE = 0.2  # About this share of the decisions are errors, which may fall on any class.


class Batch:
    """Holds the pictures' scores, and tests their decisions for a change with a CUSUM."""

    def __init__(self, neutral: np.ndarray) -> None:
        self.scores: list[np.ndarray] = []
        self._neutral = self._mix = neutral
        self._size = 1
        self._calm = 0  # This many pictures have been learnt from since the last alarm.
        self._run: Counter[int] = (
            Counter()
        )  # These are the decisions since a change may have begun.
        self._log_odds = 0.0

    @property
    def is_due(self) -> bool:
        return len(self.scores) >= self._size or self._log_odds >= ALARM

    def expect(self, mix: np.ndarray, memory: float) -> None:
        """Set the estimate that pictures are tested against, which rests on `memory` decisions."""
        self._mix = mix
        self._size = int(
            min(memory / BATCHES_IN_MEMORY, self._calm / BATCHES_IN_CALM, MAX_PICTURES)
        )
        self._run.clear()
        self._log_odds = 0.0
        for scores in self.scores:
            self._test(int(scores.argmax()))

    def add(self, scores: np.ndarray) -> None:
        self.scores.append(scores)
        self._test(int(scores.argmax()))

    def take(self, most: int) -> np.ndarray:
        """Empty the batch. Returns the scores of the newest pictures, a row for each."""
        taken, self.scores = self.scores[max(len(self.scores) - most, 0) :], []
        self._calm = self._run.total() if self._log_odds >= ALARM else self._calm + len(taken)
        return np.array(taken)

    def to_arrays(self) -> Arrays:
        return {
            "batch_scores": np.reshape(self.scores, (-1, len(self._neutral))),
            "calm": np.array(self._calm),
        }

    def restore(self, saved: SavedTracker) -> None:
        if "batch_scores" in saved:
            scores = saved.by_class("batch_scores", None, low=-math.inf, high=math.inf, new=NEVER)
            self.scores, self._calm = list(scores), saved.count("calm")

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
