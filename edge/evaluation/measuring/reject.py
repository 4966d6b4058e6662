"""The reject option: fewer errors, at the price of leaving the unsure decisions unanswered."""

from dataclasses import dataclass

import numpy as np

from edge.evaluation.measuring.metrics import Decisions
from edge.evaluation.measuring.statistics import Rate, rate

CURVE_RATES = np.linspace(0, 0.95, 20)
THRESHOLD_FOLDS = 5


@dataclass(frozen=True)
class RejectPoint:
    threshold: float
    reject_rate: float
    error: float  # among the decisions that are kept


@dataclass(frozen=True)
class RejectTarget:
    """The threshold for a wanted error, and how such a threshold does on rows it has not seen."""

    wanted_error: float
    threshold: float | None  # None if no threshold reaches it
    reject_rate: float
    error: Rate | None  # None if everything was rejected


def curve(decisions: Decisions) -> list[RejectPoint]:
    """Error against reject rate. The first point is the control, which rejects nothing."""
    thresholds, rejected, errors = _sweep(decisions, np.ones(len(decisions.labels), bool))
    nearest = np.unique(np.abs(rejected[:, None] - CURVE_RATES).argmin(axis=0))
    return [RejectPoint(*map(float, (thresholds[n], rejected[n], errors[n]))) for n in nearest]


def reach(decisions: Decisions, wanted_error: float, seed: int) -> tuple[RejectTarget, np.ndarray]:
    """The target, and the rows that were rejected, each by a threshold chosen without its unit."""
    units = np.unique(decisions.units, return_inverse=True)[1]
    folds = np.random.default_rng(seed).permutation(units.max() + 1)[units] % THRESHOLD_FOLDS
    held_out = [_threshold(decisions, folds != n, wanted_error) for n in range(THRESHOLD_FOLDS)]
    kept = _sureness(decisions) >= np.array(held_out)[folds]
    threshold = _threshold(decisions, np.ones_like(kept), wanted_error)
    target = RejectTarget(
        wanted_error,
        threshold if threshold <= 1 else None,
        float(np.average(~kept, weights=decisions.weights)),
        rate(~decisions.right[kept], units[kept]) if kept.any() else None,
    )
    return target, ~kept


def _sureness(decisions: Decisions) -> np.ndarray:
    """The highest threshold under which the device would keep each decision."""
    return np.where(decisions.blank, 0, decisions.confidence)


def _threshold(decisions: Decisions, rows: np.ndarray, wanted_error: float) -> float:
    """The lowest that keeps these rows' error within the wanted one, or infinity."""
    thresholds, _, errors = _sweep(decisions, rows)
    return float(thresholds[errors <= wanted_error].min(initial=np.inf))


def _sweep(decisions: Decisions, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each threshold that makes a difference, from 0 up, with its reject rate and its error."""
    thresholds, steps = np.unique(_sureness(decisions)[rows], return_inverse=True)
    weights = decisions.weights[rows]
    kept, wrong = (
        np.bincount(steps, counted)[::-1].cumsum()[::-1]
        for counted in (weights, weights * ~decisions.right[rows])
    )
    thresholds[:1] = 0
    return thresholds, 1 - kept / kept[:1], wrong / kept
