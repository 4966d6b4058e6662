"""Turns the times that a caller gives into time that only moves forwards."""

import math
from numbers import Real

import numpy as np

from edge.core.errors import InputError
from edge.core.limits import MAX_WINDOW_S
from edge.priors.checks import Arrays, Saved

# A visit's best frame can be a little older than the newest one. After a longer step back, time
# runs on from there, as a new clock's does, unless it returns to where it was.
MAX_LATENESS_S = 10.0


class Clock:
    """`elapsed_s` adds up the steps forwards. A jump backwards counts as no time at all."""

    def __init__(self) -> None:
        self.elapsed_s = 0.0
        self._latest_s: float | None = None
        self._left: tuple[float, float] | None = None  # both of those, at the last jump back

    def tick(self, time_s: float) -> None:
        if not (isinstance(time_s, (float, Real)) and math.isfinite(time_s)):
            raise InputError(f"time_s must be a finite number of seconds, not {time_s!r}.")
        time_s = float(time_s)
        latest_s = time_s if self._latest_s is None else self._latest_s
        if -MAX_LATENESS_S <= time_s - latest_s < 0:
            return
        step_s, self._latest_s = time_s - latest_s, time_s
        if step_s < 0 and self._left is None:
            self._left = latest_s, self.elapsed_s
        elif self._left is not None and time_s >= self._left[0]:  # so those frames were only late
            step_s = min(step_s, time_s - self._left[0] - (self.elapsed_s - self._left[1]))
            self._left = None
        # No window is longer than the cap, and a wild time would cost `elapsed_s` its precision.
        self.elapsed_s += min(max(step_s, 0.0), MAX_WINDOW_S)

    def to_arrays(self) -> Arrays:
        latest = [] if self._latest_s is None else [self._latest_s]
        return {"elapsed_s": np.array(self.elapsed_s), "latest_s": np.array(latest)}

    def restore(self, saved: Saved, time_s: float | None) -> None:
        """With `time_s`, carry on from that moment of another clock."""
        self.elapsed_s = saved.number("elapsed_s")
        if time_s is not None:
            self.tick(time_s)
        elif (latest := saved.array("latest_s", None, low=-math.inf, high=math.inf)).size:
            self.tick(latest[0])
