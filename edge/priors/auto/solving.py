"""The solver's estimate: the mix that best explains the window's decisions, by OSQP.

It is one of the shapes that compete. Only the commonest classes are solved for, with all others as
one, so that a solve costs the same for any model.
"""

import numpy as np

from edge.priors.auto.recent import Recent
from edge.priors.calibration import Calibration
from edge.priors.scaling import softmax
from edge.priors.schedule import Problem
from edge.priors.solver import SmallSolver

SOLVED_CLASSES = 48  # Rarer classes have too few decisions in a window to be told from errors.


class Solving:
    """With no calibration, the confusion matrix is estimated from the model's probabilities."""

    def __init__(self, num_classes: int, calibration: Calibration | None) -> None:
        self._measured = calibration.confusion.tocoo() if calibration else None
        self._size = min(num_classes, SOLVED_CLASSES + 1)
        self._solver = SmallSolver(self._size)

    def problem(self, histogram: np.ndarray, recent: Recent) -> Problem:
        classes, logs = recent.classes, recent.logs

        def solve() -> np.ndarray:
            groups = np.full(len(histogram), self._size - 1)
            groups[np.argsort(-histogram, kind="stable")[: self._size]] = range(self._size)
            shares = np.bincount(groups, histogram, self._size)
            mix = self._solver.solve(self._confusion(groups, classes, logs), shares)
            # A group's answer is shared among its classes as its decisions were.
            mix = histogram * (mix / np.maximum(shares, 1e-300))[groups]
            return mix / mix.sum() if mix.any() else histogram

        return solve

    def _confusion(self, groups: np.ndarray, classes: np.ndarray, logs: np.ndarray) -> np.ndarray:
        """H between the groups of classes."""
        size = self._size
        if (measured := self._measured) is not None:
            counts = _table(groups[measured.row], groups[measured.col], measured.data, size)
        else:
            # A class is taken for another about as often as its own pictures give that one odds.
            # As in a calibration, each class also has one imagined picture that is decided rightly.
            columns = groups[classes[:, :1]]
            counts = _table(groups[classes], columns, softmax(logs), size) + np.eye(size)
        return counts / counts.sum(axis=0)


def _table(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    cells = (rows * size + columns).ravel()
    return np.bincount(cells, weights.ravel(), size * size).reshape(size, size)
