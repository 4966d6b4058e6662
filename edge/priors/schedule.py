"""When the prior is solved for, and on which thread."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future

import numpy as np

from edge.core.span import Span
from edge.priors.checks import Arrays, Saved
from edge.priors.solver import SolveError
from edge.priors.window import Window

log = logging.getLogger(__name__)

Problem = Callable[[], np.ndarray]
"""One solve, over its own snapshot of the window, so that it can run on any thread."""


class Schedule:
    """Runs one solve at a time: in line, or on an executor without ever waiting for it."""

    def __init__(self, window: Window, every: Span, executor: Executor | None) -> None:
        self.solves = self.failures = 0
        self._window, self._every, self._executor = window, every, executor
        self._running: Future[np.ndarray] | None = None
        self._wanted = False  # whether the running solve's answer is still of use
        self._first = self._end = 0  # the window as the last solve saw it
        self._started_s = 0.0

    def due(self, time_s: float, least_decisions: int) -> bool:
        # Time alone can drop decisions.
        changed = max(self._window.end - self._end, self._window.first - self._first)
        if changed < least_decisions or self._running is not None or not len(self._window):
            return False
        if self._every.decisions is None:
            return time_s - self._started_s >= (self._every.duration_s or 0)
        return changed >= self._every.decisions

    def start(self, problem: Problem, time_s: float) -> None:
        self._first, self._end, self._started_s = self._window.first, self._window.end, time_s
        self._wanted = True
        if self._executor is not None:
            self._running = self._executor.submit(problem)
            return
        self._running = Future()
        try:
            self._running.set_result(problem())
        except SolveError as error:
            self._running.set_exception(error)

    def collect(self) -> np.ndarray | None:
        """The solution, once, if a solve has ended well since the last call."""
        if self._running is None or not self._running.done():
            return None
        finished, self._running = self._running, None
        try:
            solution = finished.result()
        except SolveError as error:
            self.failures += 1
            if self.failures.bit_count() == 1:  # the 1st, 2nd, 4th, 8th...
                log.warning("%s The last prior stays. Failed solves: %d.", error, self.failures)
            return None
        self.solves += 1
        return solution if self._wanted else None

    def lapse(self, time_s: float) -> bool:
        """If all that the last solve saw has expired, start over as if cold, and say so."""
        if self._window.first < self._end:
            return False
        if self._first < self._end or not len(self._window):
            self._first = self._end = self._window.first
            self._started_s, self._wanted = time_s, False
        return True

    def to_arrays(self) -> Arrays:
        return {
            "solves": np.array(self.solves),
            "failed_solves": np.array(self.failures),
            "solved_first": np.array(self._first),
            "solved_end": np.array(self._end),
            "solved_s": np.array(self._started_s),
        }

    def restore(self, saved: Saved) -> None:
        self.solves, self.failures = saved.count("solves"), saved.count("failed_solves")
        self._end = saved.count("solved_end", high=self._window.end)
        self._first = saved.count("solved_first", high=self._end)
        self._started_s = saved.number("solved_s", high=saved.number("elapsed_s"))
