"""The loop for use in a program of your own. docs/architecture.md has an example."""

from typing import Any

from edge.priors.tracker import PriorTracker
from edge.run.assembly import make_decider, open_pipeline

__all__ = ["make_decider", "make_tracker", "open_pipeline"]


def make_tracker(*arguments: Any, **options: Any) -> PriorTracker:
    """The prior tracker of `make_decider`, which takes the same arguments."""
    return make_decider(*arguments, **options).tracker
