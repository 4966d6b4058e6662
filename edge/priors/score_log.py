"""The window's scores, for the one method that needs more than its decisions."""

from collections import deque
from collections.abc import Callable

import numpy as np
from scipy import sparse

from edge.priors.checks import Arrays, SavedTracker
from edge.priors.window import Window

# 16 MB. Whole rows fit while window × classes is below it; past it each keeps its largest scores.
BUDGET_SCORES = 2_000_000
MIN_SCORES_KEPT = 5
BLOCK_ROWS = 256
ENTRY = np.dtype([("index", np.int32), ("probability", np.float32)])


class ScoreLog:
    """Rows go into blocks and are never overwritten, so a snapshot shares them without a copy."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._num_classes = len(window.counts)
        self._width = min(self._num_classes, max(BUDGET_SCORES // window.capacity, MIN_SCORES_KEPT))
        self._block_rows = min(BLOCK_ROWS, window.capacity)
        self._blocks: deque[np.ndarray] = deque()
        self._rows = 0  # in the blocks, of which the window's are the last

    def add(self, probabilities: np.ndarray) -> None:
        """Record the scores of the window's newest decision."""
        kept = np.argpartition(probabilities, -self._width)[-self._width :]
        row = self._next_row()
        row["index"], row["probability"] = kept, probabilities[kept]
        while self._rows - len(self._window) >= self._block_rows:
            self._blocks.popleft()
            self._rows -= self._block_rows

    def snapshot(self) -> Callable[[], sparse.csr_array]:
        """Builds the N×K matrix of the window as it is now, later and on any thread."""
        blocks, rows = list(self._blocks), self._live_rows()

        def matrix() -> sparse.csr_array:
            entries = np.concatenate(blocks)[rows].ravel()
            starts = np.arange(0, len(entries) + 1, self._width)
            return sparse.csr_array(
                (entries["probability"].copy(), entries["index"].copy(), starts),
                shape=(len(starts) - 1, self._num_classes),
            )

        return matrix

    def to_arrays(self) -> Arrays:
        rows = np.concatenate([*self._blocks, np.zeros((0, self._width), ENTRY)])[self._live_rows()]
        return {f"scores_{field}": rows[field].copy() for field in ("index", "probability")}

    def restore(self, saved: SavedTracker) -> None:
        """Decisions that another method saved, without their scores, count as certain."""
        indices = self._window.classes()[:, None]
        probabilities = np.ones(indices.shape)
        if "scores_index" in saved:
            indices = saved.classes("scores_index", None, None)
            probabilities = saved.array("scores_probability", *indices.shape, high=1)
            probabilities = probabilities * (indices >= 0)
            known = probabilities.any(axis=1)
            indices, probabilities = np.maximum(indices[known], 0), probabilities[known]
            saved.require(len(indices) >= len(self._window), "scores_index")
        for number in range(len(indices) - len(self._window), len(indices)):
            kept = np.sort(np.argsort(probabilities[number])[-self._width :])
            row = self._next_row()[: len(kept)]
            row["index"], row["probability"] = indices[number, kept], probabilities[number, kept]

    def _live_rows(self) -> slice:
        return slice(self._rows - len(self._window), self._rows)

    def _next_row(self) -> np.ndarray:
        if self._rows % self._block_rows == 0:
            self._blocks.append(np.zeros((self._block_rows, self._width), ENTRY))
        self._rows += 1
        return self._blocks[-1][(self._rows - 1) % self._block_rows]
