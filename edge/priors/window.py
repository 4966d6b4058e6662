"""The recent unadapted decisions, in a ring buffer with a running histogram."""

import numpy as np

from edge.core.span import Span
from edge.priors.checks import Arrays, SavedTracker


class Window:
    """Decisions are numbered from 0. The window holds those from `first` up to `end`.

    Adding or dropping one is O(1), and each takes 12 bytes however many classes there are.
    """

    def __init__(self, num_classes: int, span: Span, capacity: int) -> None:
        self.capacity = span.decisions or capacity
        self.counts = np.zeros(num_classes, np.int64)
        self.first = self.end = 0
        self._duration_s = span.duration_s
        self._classes = np.zeros(self.capacity, np.int32)
        self._times_s = np.zeros(self.capacity)

    def __len__(self) -> int:
        return self.end - self.first

    def add(self, index: int, time_s: float) -> None:
        if len(self) == self.capacity:
            self._drop_oldest()
        slot = self.end % self.capacity
        self._classes[slot], self._times_s[slot] = index, time_s
        self.counts[index] += 1
        self.end += 1

    def expire(self, time_s: float) -> None:
        """Drop the decisions that are a whole duration old."""
        if self._duration_s is not None:
            cutoff_s = time_s - self._duration_s
            while len(self) and self._times_s[self.first % self.capacity] <= cutoff_s:
                self._drop_oldest()

    def histogram(self) -> np.ndarray:
        """Each class's share of the decisions. The window must not be empty."""
        return self.counts / len(self)

    def classes(self) -> np.ndarray:
        """The decisions, oldest first."""
        return self._classes[self._slots()]

    def to_arrays(self) -> Arrays:
        return {
            "decisions": np.array(self.end),
            "window_classes": self.classes(),
            "window_times_s": self._times_s[self._slots()],
        }

    def restore(self, saved: SavedTracker) -> None:
        """Keep the newest of the saved decisions, as many as fit."""
        classes = saved.classes("window_classes", None)
        times_s = saved.array("window_times_s", len(classes), high=saved.number("elapsed_s"))
        self.end = saved.count("decisions")
        saved.require(len(classes) <= self.end, "decisions")
        classes, times_s = classes[classes >= 0], times_s[classes >= 0]
        self.first = self.end - min(len(classes), self.capacity)
        self._classes[self._slots()] = classes[-self.capacity :]
        self._times_s[self._slots()] = times_s[-self.capacity :]
        self.counts = np.bincount(self.classes(), minlength=len(self.counts))

    def _slots(self) -> np.ndarray:
        return np.arange(self.first, self.end) % self.capacity

    def _drop_oldest(self) -> None:
        self.counts[self._classes[self.first % self.capacity]] -= 1
        self.first += 1
