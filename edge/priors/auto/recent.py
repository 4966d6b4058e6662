"""The few best classes of each recent picture, which show how the model confuses its classes."""

import numpy as np

from edge.priors.checks import Arrays, SavedTracker
from edge.priors.window import Window

PICTURES = 1_000  # A class that is 1 % of the mix has ten pictures among these.
CLASSES = 6  # A class that ranks lower seldom takes a decision, whatever the prior.
LOWEST_LOG = -100.0  # This is as good as 0, but no class is ever ruled out by one picture.


class Recent:
    """Both arrays have a row for each picture, oldest first, and its best classes as columns.

    They are replaced and never written to, so another thread may keep reading them.
    """

    def __init__(self, window: Window) -> None:
        self._window = window
        shape = (0, min(CLASSES, len(window.counts)))
        self.classes = np.zeros(shape, np.intp)  # The unadapted decision comes first.
        self.logs = np.zeros(shape)  # These are log-probabilities, less the first one.

    def add(self, logs: np.ndarray) -> None:
        """Take in some pictures' log-probabilities, less each one's largest."""
        rows, width = np.arange(len(logs))[:, None], self.classes.shape[1]
        best = np.argpartition(logs, -width)[:, -width:]
        best = best[rows, np.argsort(-logs[rows, best])]
        kept = slice(-min(PICTURES, len(self._window)), None)
        self.classes = np.concatenate([self.classes, best])[kept]
        self.logs = np.concatenate([self.logs, logs[rows, best]])[kept]

    def last(self, count: float) -> tuple[np.ndarray, np.ndarray]:
        """The classes and the logs of the newest `count` pictures."""
        start = max(len(self.logs) - round(count), 0)
        return self.classes[start:], self.logs[start:]

    def to_arrays(self) -> Arrays:
        return {"recent_classes": self.classes.astype(np.int32), "recent_logs": self.logs.copy()}

    def restore(self, saved: SavedTracker) -> None:
        if "recent_classes" not in saved:
            return
        classes = saved.classes("recent_classes", None, None)
        logs = saved.array("recent_logs", *classes.shape, low=LOWEST_LOG, high=0)
        if classes.shape[1] == self.classes.shape[1]:  # Very few classes may have become more.
            saved.require(not logs[:, 0].any(), "recent_logs")
            kept = np.flatnonzero(classes[:, 0] >= 0)[::-1][: len(self._window)][::-1]
            self.classes = np.maximum(classes, 0)[kept]
            self.logs = np.where(classes < 0, LOWEST_LOG, logs)[kept]
