"""Patches of cells that differ from the background, and the boxes around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.visits.thumbnail import NEIGHBOURS

MIN_CELLS = 6  # 0.2 % of the region; a classifier sees nothing in less


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, boxes: Sequence["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def cells(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def overlap(self, other: "Box") -> int:
        """The cells in both boxes."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0)

    def distance(self, other: "Box") -> float:
        """From centre to centre."""
        across = self.left + self.right - other.left - other.right
        down = self.top + self.bottom - other.top - other.bottom
        return math.hypot(across, down) / 2


@dataclass(frozen=True, eq=False)
class Blob:
    box: Box
    mask: np.ndarray  # bool, of the whole thumbnail
    size: int

    @classmethod
    def joined(cls, blobs: Sequence["Blob"]) -> "Blob":
        mask = np.logical_or.reduce([blob.mask for blob in blobs])
        return cls(Box.around([b.box for b in blobs]), mask, sum(b.size for b in blobs))

    @property
    def span(self) -> float:
        """The share of the region's longer side that it stretches over."""
        rows, columns = self.mask.shape
        if columns >= rows:
            return (self.box.right - self.box.left) / columns
        return (self.box.bottom - self.box.top) / rows


def grown(mask: np.ndarray, cells: int = 1) -> np.ndarray:
    """The mask and the cells near it."""
    return cv2.dilate(mask.view(np.uint8), NEIGHBOURS, iterations=cells).view(bool)


def find_blobs(mask: np.ndarray) -> list[Blob]:
    """Patches up to two cells apart are one blob, whose box has a margin of one cell."""
    if np.count_nonzero(mask) < MIN_CELLS:
        return []
    count, labels, stats, _ = cv2.connectedComponentsWithStats(grown(mask).view(np.uint8))
    sizes = np.bincount(labels[mask], minlength=count)
    blobs = []
    for label in np.flatnonzero(sizes >= MIN_CELLS):
        left, top, width, height = stats[label, :4].tolist()
        box = Box(left, top, left + width, top + height)
        blobs.append(Blob(box, mask & (labels == label), int(sizes[label])))
    return blobs
