"""Measures for how long each cell has not changed."""

import cv2
import numpy as np

from edge.visits.find.thumbnail import copy_where, distance

MOVING_SHARE = 0.05  # This share of a still thing's cells may change, as under falling snow.


class Stillness:
    """Compares a cell with itself when it last changed, so that the frame rate does not matter."""

    def __init__(self, image: np.ndarray) -> None:
        self._reference = image.copy()
        self._still_s = np.zeros(image.shape[:2], np.float32)

    def relight(self, gains: np.ndarray) -> None:
        cv2.transform(self._reference, np.diag(gains), self._reference)

    def update(self, image: np.ndarray, threshold: np.ndarray, step_s: float) -> None:
        moved = distance(image, self._reference) > threshold
        copy_where(moved, image, self._reference)
        self._still_s += step_s
        self._still_s *= ~moved

    def cells_still_for(self, least_s: float) -> np.ndarray:
        return self._still_s >= least_s

    def of(self, window: tuple[slice, slice], mask: np.ndarray) -> float:
        """For how long the cells that the mask marks in that window have been still."""
        times_s = self._still_s[window][mask]
        rank = int(MOVING_SHARE * len(times_s))
        return float(np.partition(times_s, rank)[rank])
