"""What the tracker asks of a method. The base class is the method `none`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.priors.calibration import Calibration
from edge.priors.checks import Arrays, SavedTracker
from edge.priors.rules import Site
from edge.priors.schedule import Problem
from edge.priors.window import Window

State = Literal["off", "warming up", "adapting", "backed off"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """The mix of classes, what to add to the unadapted scores for it, and how it is going."""

    prior: np.ndarray
    shift: np.ndarray
    state: State
    memory: float
    trust: float
    leader: str = "training prior"  # This estimate has the most weight.
    uneven_training: bool = False  # the logits seem to hold the shift already


class Method:
    """Keeps the training prior. A method replaces `estimate` whenever it has a new one."""

    def __init__(
        self, window: Window, site: Site, calibration: Calibration | None, floor: float
    ) -> None:
        self.window, self.site, self.calibration, self.floor = window, site, calibration, floor
        self.estimate = Estimate(site.neutral, np.zeros(len(site.neutral)), "off", 0, 0)
        self.solution: np.ndarray | None = None
        self.solved_decisions = 0
        self.set_up()
        self.refresh()

    def set_up(self) -> None:
        """Make whatever the method keeps."""

    def admits(self, scores: np.ndarray, gap_s: float) -> bool:
        """Whether to count a picture with these unadapted scores, `gap_s` after the last one."""
        return True

    def learn(self, scores: np.ndarray) -> None:
        """Take in the picture that was just admitted, which is the window's newest decision."""

    def least_between_solves(self) -> int:
        """How many decisions must come or go before another solve is worth its cost."""
        return 1

    def problem(self) -> Problem | None:
        """The scheduled solve for the window as it is now, if the method has one."""
        return None

    def accept(self, solution: np.ndarray | None) -> None:
        """Take in the answer to `problem`, or None once all that it rested on has expired."""
        self.solution, self.solved_decisions = solution, len(self.window)
        self.refresh()

    def forget(self) -> None:
        """Let go of the decisions that time has taken from the window."""

    def refresh(self) -> None:
        """Bring `estimate` up to date."""

    def to_arrays(self) -> Arrays:
        if self.solution is None:
            return {}
        return {"solution": self.solution.copy(), "solved": np.array(self.solved_decisions)}

    def restore(self, saved: SavedTracker) -> None:
        """Take what fits from any method's saved state. The window is restored already."""
        if "solution" in saved:
            self.solution = saved.by_class("solution", high=1.001)
            self.solved_decisions = saved.count("solved")
