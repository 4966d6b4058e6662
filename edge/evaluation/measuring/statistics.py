"""Intervals and paired tests. The unit of evidence is a photo or a visit, never a row.

A unit has several rows if its visit lasted several frames, or if several splits scored it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

SIGNIFICANCE = 0.05
Z = float(stats.norm.isf(SIGNIFICANCE / 2))


@dataclass(frozen=True)
class Rate:
    """A share of the units, with Wilson's 95 % interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    """A candidate's accuracy less a control's on the same units, with its 95 % interval."""

    difference: float
    low: float
    high: float
    gained: int  # units on which the candidate did better
    lost: int
    p_value: float

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE


def row_weights(units: np.ndarray) -> np.ndarray:
    """Weights under which every unit counts once."""
    return 1 / np.bincount(units)[units]


def rate(hits: np.ndarray, units: np.ndarray) -> Rate:
    shares = _unit_means(hits, units)
    value, count = float(shares.mean()), len(shares)
    interval = stats.binomtest(round(value * count), count).proportion_ci(method="wilson")
    return Rate(value, float(interval.low), float(interval.high))


def compare(candidate: np.ndarray, control: np.ndarray, units: np.ndarray) -> Comparison:
    """McNemar's test of which rows each got right, with Agresti and Min's interval."""
    changes = _unit_means(candidate.astype(int) - control, units)
    gained, lost = int((changes > 0).sum()), int((changes < 0).sum())
    # Half a unit is added to each cell of the 2×2 table, so a few equal units prove nothing.
    count = len(changes) + 2
    centre = changes.sum() / count
    margin = Z * np.sqrt(((changes @ changes + 1) / count - centre**2) / count)
    low, high = np.clip([centre - margin, centre + margin], -1, 1).tolist()
    return Comparison(float(changes.mean()), low, high, gained, lost, _mcnemar(changes))


def _mcnemar(changes: np.ndarray) -> float:
    """The exact test where units are gained or lost whole.

    A frame won in each of many visits must not outvote a few visits lost outright. So partial
    changes become the counts of whole ones that have the same statistic, (Σd)² / Σd². Those need
    not be integers, hence the beta form of the binomial's tail.
    """
    if not changes.any():
        return 1.0
    typical = changes @ changes / np.abs(changes).sum()
    fewer, more = sorted((sign * changes).clip(0).sum() / typical for sign in (1, -1))
    return min(1.0, 2 * float(stats.beta.cdf(0.5, more, fewer + 1)))


def _unit_means(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    _, numbers, rows = np.unique(units, return_inverse=True, return_counts=True)
    return np.bincount(numbers, values) / rows
