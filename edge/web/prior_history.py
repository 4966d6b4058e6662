"""A camera's prior over time, in a fixed amount of memory."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

SPANS_S = {"10m": 600, "24h": 86_400, "30d": 30 * 86_400}
SAMPLES = 200  # to a span: about one for every two pixels of the chart
KEPT_CLASSES = 24  # of each sample; a class that is not among them is drawn at 0
DRAWN_CLASSES = 8  # as many as colours can tell apart
SAMPLE_EVERY_S = min(SPANS_S.values()) / SAMPLES

_Sample = tuple[float, np.ndarray, np.ndarray]  # when, which classes, and their shares


class PriorHistory:
    def __init__(self) -> None:
        self._spans = {span: deque[_Sample](maxlen=SAMPLES) for span in SPANS_S}

    def add(self, time_s: float, prior: np.ndarray) -> None:
        sample = _sample(time_s, prior)
        for span, samples in self._spans.items():
            if not samples or time_s - samples[-1][0] >= SPANS_S[span] / SAMPLES:
                samples.append(sample)

    def describe(
        self, span: str, now_s: float, prior: np.ndarray, labels: Sequence[str]
    ) -> dict[str, Any]:
        """The classes that are largest over the span or in the present `prior`, which ends it."""
        for finest, kept in self._spans.items():  # a short run is drawn in all its detail
            if finest == span or len(kept) < SAMPLES:
                break
        samples = [*kept, _sample(now_s, prior)]
        classes = np.unique(np.concatenate([indices for _, indices, _ in samples]))
        classes = classes[classes < len(labels)]  # a taught class may have gone
        table = np.zeros((len(classes), len(samples)))
        for column, (_, indices, shares) in enumerate(samples):
            there = indices < len(labels)
            table[np.searchsorted(classes, indices[there]), column] = shares[there]
        rows = _largest(table.mean(axis=1) + table[:, -1], DRAWN_CLASSES)
        return {
            "ages_s": [round(now_s - time_s, 1) for time_s, _, _ in samples],
            "classes": [
                {"index": index, "label": labels[index], "shares": shares}
                for index, shares in zip(
                    classes[rows].tolist(), table[rows].round(4).tolist(), strict=True
                )
            ],
        }


def _sample(time_s: float, prior: np.ndarray) -> _Sample:
    indices = _largest(prior, KEPT_CLASSES).copy()  # a view would hold every class's index
    return time_s, indices, prior[indices]


def _largest(shares: np.ndarray, count: int) -> np.ndarray:
    """The indices of the largest shares, largest first, and in class order among equals."""
    return np.argsort(-shares, kind="stable")[:count]
