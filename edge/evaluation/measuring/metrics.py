"""The usual measures of a classifier, with each photo or visit counted once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from edge.evaluation.measuring.statistics import Comparison, Rate, compare, rate, row_weights

NO_CLASS = -1  # fills a ranking that is shorter than the others
CONFIDENCE_BINS = 15  # as in Guo et al. 2017, whose calibration error others report


@dataclass(frozen=True, eq=False)
class Decisions:
    """What one method decided for the scored rows of every split."""

    top: np.ndarray  # rows × the best few classes
    confidence: np.ndarray
    labels: np.ndarray
    units: np.ndarray  # the photo or visit of each row
    splits: np.ndarray
    blank: np.ndarray  # the rows that the device rejects under any threshold above 0
    unnamed: int = 0  # as in `Truth`
    unlabelled: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # decided, not scored

    @classmethod
    def joined(cls, splits: Sequence["Decisions"]) -> "Decisions":
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(split, name) for split in splits])
            for name in ("top", "confidence", "labels", "units", "blank")
        }
        numbers = np.repeat(range(len(splits)), [len(split.labels) for split in splits])
        return replace(splits[0], splits=numbers, **columns)

    @property
    def decided(self) -> np.ndarray:
        return self.top[:, 0]

    @property
    def right(self) -> np.ndarray:
        return self.decided == self.labels

    @property
    def accuracy(self) -> float:
        return float(np.average(self.right, weights=self.weights))

    @cached_property
    def weights(self) -> np.ndarray:
        return row_weights(self.units)

    @property
    def error(self) -> Rate:
        """Where the same photos came in several orders, its interval covers the luck of one."""
        error = rate(~self.right, self.units, self.unnamed)
        if not np.isin(self.units, self.units[self.splits == 0]).all():
            return error
        return error.widened(spread(self) or 0)

    def against(self, control: "Decisions") -> Comparison:
        """An unnamed event that was not replayed is taken to be one on which the two differ."""
        not_replayed = max(self.unnamed - len(self.unlabelled), 0)
        differing = int(np.count_nonzero(self.unlabelled != control.unlabelled)) + not_replayed
        differing = min(differing, self.unnamed)
        return compare(self.right, control.right, self.units, self.unnamed - differing, differing)


@dataclass(frozen=True)
class ConfidenceBin:
    confidence: float
    accuracy: float
    share: float


def top_k(decisions: Decisions) -> list[float]:
    """The accuracy of the best guess, of the best two, and so on."""
    hits = (decisions.top == decisions.labels[:, None]).cumsum(axis=1)
    return np.average(hits, axis=0, weights=decisions.weights).tolist()


def spread(decisions: Decisions) -> float | None:
    """The standard deviation of accuracy across the splits, if there are several."""
    right = np.bincount(decisions.splits, decisions.right * decisions.weights)
    accuracies = right / np.bincount(decisions.splits, decisions.weights)
    return float(accuracies.std(ddof=1)) if len(accuracies) > 1 else None


def confusion(
    decisions: Decisions, num_classes: int, rejected: np.ndarray | bool = False
) -> sparse.csr_array:
    """Counts by decided class (rows) and true class (columns). The extra last row is rejects."""
    cells = np.where(rejected, num_classes, decisions.decided), decisions.labels
    return sparse.csr_array((decisions.weights, cells), shape=(num_classes + 1, num_classes))


def precision_and_recall(counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Of each class, from `confusion`. NaN where it was never decided, or never there."""
    with np.errstate(invalid="ignore"):
        return counts.diagonal() / counts.sum(axis=1)[:-1], counts.diagonal() / counts.sum(axis=0)


def reliability(decisions: Decisions) -> list[ConfidenceBin]:
    """How often decisions of each confidence were right, in the bins that hold any."""
    edges = np.linspace(0, 1, CONFIDENCE_BINS + 1)[1:-1]
    bins, weights = np.searchsorted(edges, decisions.confidence), decisions.weights
    return [
        ConfidenceBin(
            float(np.average(decisions.confidence[rows], weights=weights[rows])),
            float(np.average(decisions.right[rows], weights=weights[rows])),
            float(weights[rows].sum() / weights.sum()),
        )
        for rows in (bins == number for number in np.unique(bins))
    ]


def calibration_error(bins: list[ConfidenceBin]) -> float:
    return sum(each.share * abs(each.accuracy - each.confidence) for each in bins)
