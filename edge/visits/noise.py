"""How noisy the picture is, which changes from day to night."""

import cv2
import numpy as np

from edge.visits.thumbnail import grey, median

# Keeps what differs from cell to cell, as noise does, and little of what movement or light do.
SPECKLE = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6
# From the median speckle to five deviations of a smoothed cell's noisiest colour.
MARGIN = 4.0
MAX_LEVELS = 30.0  # past this it is fine texture in motion
MEMORY_S = 1.0


class Noise:
    def __init__(self, cells: np.ndarray) -> None:
        self.levels = 0.0  # a difference that noise alone seldom reaches
        self._previous = grey(cells)

    def update(self, cells: np.ndarray, step_s: float) -> None:
        previous, self._previous = self._previous, grey(cells)
        speckle = np.abs(cv2.filter2D(self._previous - previous, -1, SPECKLE))
        levels = min(MARGIN * median(speckle), MAX_LEVELS)
        # It rises at once, or the first noisy frames would be visitors.
        self.levels = max(levels, self.levels + (levels - self.levels) * step_s / MEMORY_S)
