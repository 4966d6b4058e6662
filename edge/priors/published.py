"""The published methods: each solves for the whole window, and its answer is the prior."""

from functools import partial

import numpy as np

from edge.core.errors import InputError
from edge.priors import estimators
from edge.priors.checks import Arrays, SavedTracker
from edge.priors.method import Estimate, Method
from edge.priors.rules import START_DECISIONS
from edge.priors.scaling import softmax
from edge.priors.schedule import Problem
from edge.priors.score_log import ScoreLog
from edge.priors.solver import QpSolver


class Published(Method):
    """Adds to a solve only the floor and the user's starting prior."""

    name: str  # The status calls its estimate this.

    def accept(self, solution: np.ndarray | None) -> None:
        if solution is not None and (start := self._start()) is not None:
            # The starting prior stands for decisions made before the first.
            weight = min(START_DECISIONS, self.window.capacity - len(self.window))
            solution = (weight * start + len(self.window) * solution) / (weight + len(self.window))
        super().accept(solution)

    def refresh(self) -> None:
        known = self._start() if self.solution is None else self.solution
        prior = self.site.neutral if known is None else self._floored(known)
        shift, trust = self.site.shift(prior), float(known is not None)
        if self.solution is None:
            self.estimate = Estimate(prior, shift, "warming up", 0, trust)
        else:
            self.estimate = Estimate(
                prior, shift, "adapting", self.solved_decisions, trust, self.name
            )

    def _start(self) -> np.ndarray | None:
        """The starting prior, until the window has moved on."""
        return self.site.start if self.window.first == 0 else None

    def _floored(self, shares: np.ndarray) -> np.ndarray:
        flat = self.site.allowed(np.ones(len(shares)))
        return (1 - self.floor) * self.site.allowed(shares) + self.floor * flat


class Naive(Published):
    name = "counts"

    def problem(self) -> Problem:
        confusion = self.calibration.confusion if self.calibration else None
        return partial(estimators.naive, self.window.histogram(), confusion)


class Inverse(Published):
    name = "inverse"

    def set_up(self) -> None:
        if self.calibration is None:
            raise InputError(
                f"The method {type(self).__name__.lower()} needs a calibration. Make one from "
                "labelled photos with `edge calibrate`, or use the method auto, naive or em."
            )
        self._confusion = self.calibration.confusion

    def problem(self) -> Problem:
        return partial(estimators.inverse, self.window.histogram(), self._confusion)


class Qp(Inverse):
    name = "solver"

    def set_up(self) -> None:
        super().set_up()
        self._solver = QpSolver(self._confusion)

    def problem(self) -> Problem:
        return partial(self._solver.solve, self.window.histogram())


class Em(Published):
    name = "em"

    def set_up(self) -> None:
        self._scores = ScoreLog(self.window)

    def learn(self, scores: np.ndarray) -> None:
        self._scores.add(softmax(scores))

    def problem(self) -> Problem:
        matrix = self._scores.snapshot()
        return lambda: estimators.em(matrix(), self.site.training_prior)

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | self._scores.to_arrays()

    def restore(self, saved: SavedTracker) -> None:
        super().restore(saved)
        self._scores.restore(saved)
