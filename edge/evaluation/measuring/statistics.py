"""Intervals and paired tests. The unit of evidence is a photo or a visit, never a row.

A unit has several rows if its visit lasted several frames, or if several splits scored it.
"""

from dataclasses import dataclass
from math import hypot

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

    def widened(self, deviation: float) -> "Rate":
        """Allows for another source of chance, which has this standard deviation."""
        below, above = (hypot(end - self.value, Z * deviation) for end in (self.low, self.high))
        return Rate(self.value, max(self.value - below, 0), min(self.value + above, 1))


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


def rate(hits: np.ndarray, units: np.ndarray, unknown: int = 0) -> Rate:
    """The interval also covers `unknown` more units, however many of those are hits."""
    shares = _unit_means(hits, units)
    known_hits, count = round(shares.sum()), len(shares) + unknown
    least, most = (
        stats.binomtest(total, count).proportion_ci(method="wilson")
        for total in (known_hits, known_hits + unknown)
    )
    return Rate(float(shares.mean()), float(least.low), float(most.high))


def compare(
    candidate: np.ndarray,
    control: np.ndarray,
    units: np.ndarray,
    agreeing: int = 0,
    differing: int = 0,
) -> Comparison:
    """McNemar's test of which rows each got right, with Agresti and Min's interval.

    `agreeing` and `differing` count more units, whose truth is not known. The interval and the
    test hold whichever of the two is right on those where they differ.
    """
    changes = np.r_[_unit_means(candidate.astype(int) - control, units), np.zeros(agreeing)]
    gained, lost = int((changes > 0).sum()), int((changes < 0).sum())
    worst, best = (np.r_[changes, np.full(differing, change)] for change in (-1, 1))
    p_value = max(_mcnemar(worst), _mcnemar(best)) if worst.sum() * best.sum() > 0 else 1.0
    difference = float(changes.sum() / len(worst))
    return Comparison(difference, _interval(worst)[0], _interval(best)[1], gained, lost, p_value)


def _interval(changes: np.ndarray) -> list[float]:
    # Half a unit is added to each cell of the 2×2 table, so a few equal units prove nothing.
    count = len(changes) + 2
    centre = changes.sum() / count
    margin = Z * np.sqrt(((changes @ changes + 1) / count - centre**2) / count)
    return np.clip([centre - margin, centre + margin], -1, 1).tolist()


def _mcnemar(changes: np.ndarray) -> float:
    """The exact test where units are gained or lost whole.

    A frame won in each of many visits must not outvote a few visits lost outright. So partial
    changes become the counts of whole ones that have the same statistic, (Σd)² / Σd². Those need
    not be integers, hence the beta form of the binomial's tail.
    """
    typical = changes @ changes / np.abs(changes).sum()
    fewer, more = sorted((sign * changes).clip(0).sum() / typical for sign in (1, -1))
    return min(1.0, 2 * float(stats.beta.cdf(0.5, more, fewer + 1)))


def _unit_means(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    _, numbers, rows = np.unique(units, return_inverse=True, return_counts=True)
    return np.bincount(numbers, values) / rows
