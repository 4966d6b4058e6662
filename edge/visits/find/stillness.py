"""For how long each cell has not changed."""

import cv2
import numpy as np

from edge.visits.boxes import Box
from edge.visits.find.thumbnail import copy_where, distance

MOVING_SHARE = 0.05  # of its cells may change, as under falling snow, while a thing is still


class Stillness:
    """Compares a cell with itself when it last changed, so that the frame rate does not matter."""

    def __init__(self, image: np.ndarray) -> None:
        self._reference = image.copy()
        self._still_s = np.zeros(image.shape[:2], np.float32)

    def update(
        self, image: np.ndarray, gains: np.ndarray, threshold: np.ndarray, step_s: float
    ) -> None:
        cv2.transform(self._reference, np.diag(gains), self._reference)
        moved = distance(image, self._reference) > threshold
        copy_where(moved, image, self._reference)
        self._still_s += step_s
        self._still_s *= ~moved

    def of(self, box: Box, mask: np.ndarray) -> float:
        times_s = self._still_s[box.cells][mask[box.cells]]
        rank = int(MOVING_SHARE * len(times_s))
        return float(np.partition(times_s, rank)[rank])
