"""Undoing changes of the whole picture's brightness: auto-exposure, flicker, a passing cloud."""

import math

import cv2
import numpy as np

from edge.visits.thumbnail import distance, grey, median

MIN_REFERENCE_SHARE = 0.1  # of the cells, from which to judge
AGREEMENT = 0.7  # a change of exposure moves nearly all of them alike, and a visitor does not
MAX_LEAP = 2.0  # from one frame to the next. A greater brightening must match more closely
NEARLY_WHITE = 248.0


class Exposure:
    def __init__(self) -> None:
        self.gain = 1.0  # of the latest picture, against the background
        self.swing = 0.0  # the logarithm of its recent change

    def follow(
        self, cells: np.ndarray, background: np.ndarray, empty: np.ndarray, tolerance: np.ndarray
    ) -> np.ndarray:
        """`cells` at the background's exposure, as judged where the last picture was `empty`."""
        if np.count_nonzero(empty) < MIN_REFERENCE_SHARE * empty.size:
            empty = np.ones_like(empty)
        now, before = grey(cells) + 1, grey(background) + 1
        ratio = median((now / before)[empty])
        guess = _undo(ratio, cells, background)
        # Dimmed far enough, anything matches a dark background.
        tolerance = tolerance * min(1.0, MAX_LEAP * self.gain / ratio)
        agreeing = (empty & (distance(guess, background) < tolerance)).view(np.uint8)
        if cv2.countNonZero(agreeing) > AGREEMENT * np.count_nonzero(empty):
            # A mean, as the background is. A median's bias would add up over the months.
            gain = cv2.mean(now, agreeing)[0] / cv2.mean(before, agreeing)[0]
            self.swing += math.log(gain / self.gain)
            self.gain = gain
        return _undo(self.gain, cells, background)


def _undo(gain: float, cells: np.ndarray, background: np.ndarray) -> np.ndarray:
    view = cells / np.float32(gain)
    # A white cell may be any amount brighter than it looks.
    return np.maximum(view, background, out=view, where=cells > NEARLY_WHITE)
