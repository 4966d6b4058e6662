"""What a finder hands to the follower."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edge.visits.boxes import Box
from edge.visits.grid import Grid, resampled

BINS = 8  # A histogram with more bins for each colour would be too sparse for a small thing.
# This spreads each bin over its neighbours, so that a colour on a bin's edge may fall either side.
_SPREAD = np.array([[0.5 ** abs(i - j) ** 2 for j in range(BINS)] for i in range(BINS)], np.float32)
_SPREAD /= _SPREAD.sum(axis=0)
EDGE_CELLS = 1  # Smoothing can take this much off a thing that reaches the edge of the region.
ARM_SHARE = 0.5  # An arm covers less of the side that it crosses, and an item on a belt more.


@dataclass(frozen=True, eq=False)
class Detection:
    """One thing in one frame. Its arrays cover its box, whose sides are whole numbers."""

    grid: Grid
    box: Box
    mask: np.ndarray  # The thing's own cells are True.
    pixels: np.ndarray  # These are float32 BGR levels.
    light: float = 1.0  # The scene's brightness lets colours be compared between frames.
    shift: complex = 0j  # The camera's shake has moved the thing this far from its box.
    still_s: float = 0.0  # The thing has not changed for this long.
    in_clutter: bool = False  # The background around the thing moves, as leaves do.
    white: bool = False  # The thing only adds white light, as an insect in a lamp does.
    parked: bool = False  # The thing is part of the background for now, and others may pass it.

    def joined(self, part: "Detection") -> "Detection":
        """This detection together with another part of the same thing."""
        box = Box.around([self.box, part.box])
        mask = self.mask_in(box)
        pixels = np.where(mask[..., None], self.pixels_in(box), part.pixels_in(box))
        return replace(self, box=box, mask=mask | part.mask_in(box), pixels=pixels)

    def on(self, grid: Grid) -> "Detection":
        """As much of the detection as lies in another grid, in that grid's cells."""
        placed = grid.place(self.grid.locate(self.box))
        left, top = np.clip(np.round(placed[:2]), 0, (grid.columns - 1, grid.rows - 1))
        right, bottom = np.clip(np.round(placed[2:]), (left + 1, top + 1), grid.whole[2:])
        box = Box(int(left), int(top), int(right), int(bottom))
        mask = resampled(self.mask.astype(np.float32), placed, box)
        pixels = resampled(self.pixels, placed, box)
        return replace(self, grid=grid, box=box, mask=mask >= mask.max() / 2, pixels=pixels)

    def mask_in(self, box: Box) -> np.ndarray:
        """The mask as it lies in another box."""
        return self._reframed(self.mask.view(np.uint8), box, cv2.BORDER_CONSTANT).view(bool)

    def pixels_in(self, box: Box) -> np.ndarray:
        """The pixels as they lie in another box. The outermost ones fill what is left of it."""
        return self._reframed(self.pixels, box, cv2.BORDER_REPLICATE)

    def _reframed(self, array: np.ndarray, box: Box, border: int) -> np.ndarray:
        both = Box.around([self.box, box])
        left, top, right, bottom = (round(abs(a - b)) for a, b in zip(both, self.box, strict=True))
        padded = cv2.copyMakeBorder(array, top, bottom, left, right, border)
        return padded[box.moved(-both.corner).cells]

    @cached_property
    def cells(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def cut_sides(self) -> tuple[bool, bool, bool, bool]:
        """Whether its left, top, right and bottom may lie beyond the edge of the region."""
        left, top, right, bottom = self.box
        return (
            left <= EDGE_CELLS,
            top <= EDGE_CELLS,
            right >= self.grid.columns - EDGE_CELLS,
            bottom >= self.grid.rows - EDGE_CELLS,
        )

    @property
    def is_cut(self) -> bool:
        return any(self.cut_sides)

    @cached_property
    def reaches_in(self) -> bool:
        """Whether it is joined to the outside as a hand is by its arm."""
        left, top, right, bottom = self.cut_sides
        if not self.is_cut or (left and right) or (top and bottom):
            return False
        edges = self.mask[:, 0], self.mask[0], self.mask[:, -1], self.mask[-1]
        lengths = (self.grid.rows, self.grid.columns) * 2
        return all(
            np.count_nonzero(edge) < ARM_SHARE * length
            for edge, length, is_cut in zip(edges, lengths, self.cut_sides, strict=True)
            if is_cut
        )

    @cached_property
    def colours(self) -> np.ndarray:
        return self.colours_at(self.light)

    def colours_at(self, light: float) -> np.ndarray:
        """How many of its cells would have each colour, in that light."""
        levels = cv2.convertScaleAbs(self.pixels, alpha=light / self.light)
        mask = self.mask.astype(np.uint8)
        counts = cv2.calcHist([levels], [0, 1, 2], mask, [BINS] * 3, [0, 256] * 3)
        counts = _SPREAD @ counts.reshape(BINS, BINS, BINS) @ _SPREAD.T
        return (_SPREAD @ counts.reshape(BINS, -1)).ravel()

    def likeness(self, other: "Detection") -> float:
        """The Bhattacharyya coefficient of their colours: 0 if they share none, and 1 if all."""
        shared = np.sqrt(self.colours * other.colours).sum()
        return float(shared / math.sqrt(self.cells * other.cells))
