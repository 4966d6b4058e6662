"""The coordinates in which things are found and followed."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edge.core.pictures import Region
from edge.visits.boxes import Box


@dataclass(frozen=True)
class Grid:
    """A region of the picture, divided into square cells."""

    region: Region
    columns: int
    rows: int

    @cached_property
    def whole(self) -> Box:
        return Box(0, 0, self.columns, self.rows)

    def locate(self, box: Box) -> Region:
        """The part of the picture that a box of cells covers."""
        left, top = self.region.left, self.region.top
        across, down = self._cell_size
        return Region(
            left + across * box.left,
            top + down * box.top,
            left + across * box.right,
            top + down * box.bottom,
        )

    def place(self, part: Region) -> Box:
        """The box of cells that covers a part of the picture. It may reach beyond the grid."""
        left, top = self.region.left, self.region.top
        across, down = self._cell_size
        return Box(
            (part.left - left) / across,
            (part.top - top) / down,
            (part.right - left) / across,
            (part.bottom - top) / down,
        )

    @property
    def _cell_size(self) -> tuple[float, float]:
        region = self.region
        return (region.right - region.left) / self.columns, (region.bottom - region.top) / self.rows


def resampled(layer: np.ndarray, covered: Box, wanted: Box) -> np.ndarray:
    """The cells of `wanted`, from a layer that covers another box. Its edge continues beyond it."""
    across, down = covered.width / layer.shape[1], covered.height / layer.shape[0]
    # OpenCV places a pixel at its centre, and a box places a cell at its corner.
    offset = covered.corner - wanted.corner + complex(across - 1, down - 1) / 2
    matrix = np.array([[across, 0, offset.real], [0, down, offset.imag]])
    size = round(wanted.width), round(wanted.height)
    return cv2.warpAffine(layer, matrix, size, borderMode=cv2.BORDER_REPLICATE)
