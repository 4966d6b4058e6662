"""What the finder hands to the follower."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edge.visits.boxes import Box

BINS = 8  # of the colour histogram, for each of blue, green and red
# Spreads each bin over its neighbours, so that a colour on a bin's edge may fall either side.
_SPREAD = np.array([[0.5 ** abs(i - j) ** 2 for j in range(BINS)] for i in range(BINS)], np.float32)
_SPREAD /= _SPREAD.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Detection:
    """Cells that differ from the background, in one frame."""

    box: Box
    mask: np.ndarray  # bool, of the whole thumbnail
    image: np.ndarray  # the whole thumbnail, which nobody writes to
    light: float = 1.0  # the background's brightness, by which to compare it with other frames
    still_s: float = 0.0  # for how long it has not changed
    in_clutter: bool = False  # the background about it moves, as leaves do
    white: bool = False  # it only adds white light, as an insect in a lamp does
    parked: bool = False  # it is part of the background for now, and others may pass it

    def joined(self, part: "Detection") -> "Detection":
        """With another part of the same thing."""
        return replace(self, box=Box.around([self.box, part.box]), mask=self.mask | part.mask)

    @cached_property
    def cells(self) -> int:
        return int(np.count_nonzero(self.mask[self.box.cells]))

    @property
    def borders(self) -> int:
        """How many of the region's sides it touches. Beyond them there may be more of it."""
        rows, columns = self.mask.shape
        left, top, right, bottom = self.box
        return (left <= 1) + (top <= 1) + (right >= columns - 1) + (bottom >= rows - 1)

    @cached_property
    def colours(self) -> np.ndarray:
        return self.colours_at(self.light)

    def colours_at(self, light: float) -> np.ndarray:
        """How many of its cells would have each colour, in that light."""
        levels = cv2.convertScaleAbs(self.image[self.box.cells], alpha=light / self.light)
        mask = self.mask[self.box.cells].astype(np.uint8)
        counts = cv2.calcHist([levels], [0, 1, 2], mask, [BINS] * 3, [0, 256] * 3)
        counts = _SPREAD @ counts.reshape(BINS, BINS, BINS) @ _SPREAD.T
        return (_SPREAD @ counts.reshape(BINS, -1)).ravel()

    def likeness(self, other: "Detection") -> float:
        """The Bhattacharyya coefficient of their colours: 0 if they share none, 1 if all."""
        shared = np.sqrt(self.colours * other.colours).sum()
        return float(shared / math.sqrt(self.cells * other.cells))
