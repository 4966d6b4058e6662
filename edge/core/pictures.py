"""Pixels as decoders leave them, and the parts of a picture."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Region:
    """A rectangle, in fractions of the picture's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def shorter_side(self) -> float:
        return max(min(self.right - self.left, self.bottom - self.top), 1e-6)

    def pixels(self, height: int, width: int) -> tuple[slice, slice]:
        """The rows and columns that the region covers, at least one of each."""
        top, left = int(self.top * height), int(self.left * width)
        bottom, right = round(self.bottom * height), round(self.right * width)
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))


WHOLE = Region()


@dataclass(frozen=True, eq=False)
class Planes:
    """A picture as one BGR array, or as planes of brightness and colour.

    Each array covers the whole picture, whatever its own size. `shape` is the height and width
    that a player would show, which differ from the first array's if the pixels are not square.
    """

    arrays: tuple[np.ndarray, ...]  # The smallest comes last.
    shape: tuple[int, int]
    to_bgr: np.ndarray | None = None  # A 3 × 4 matrix, with the offsets in its last column.

    @classmethod
    def of(cls, bgr: np.ndarray) -> "Planes":
        return cls((bgr,), (bgr.shape[0], bgr.shape[1]))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    def cut(self, region: Region) -> "Planes":
        """A view of the region. Its edges move to whole pixels of the smallest plane."""
        if region == WHOLE:
            return self
        height, width = self.arrays[-1].shape[:2]
        rows, columns = region.pixels(height, width)

        def covered(shape: tuple[int, ...]) -> tuple[slice, slice]:
            return _scaled(rows, shape[0] / height), _scaled(columns, shape[1] / width)

        down, across = covered(self.shape)
        arrays = tuple(array[covered(array.shape)] for array in self.arrays)
        return Planes(arrays, (down.stop - down.start, across.stop - across.start), self.to_bgr)

    def copy(self) -> "Planes":
        """The same pixels, which no longer keep the frame that they were cut from in memory."""
        return Planes(tuple(array.copy() for array in self.arrays), self.shape, self.to_bgr)


class LazyPicture(ABC):
    """A picture whose full-size BGR form is made only if it is asked for, as it seldom is."""

    shape: tuple[int, int]
    nbytes: int
    _full: np.ndarray | None = None

    @property
    def planes(self) -> Planes | None:
        return None

    @abstractmethod
    def convert(self) -> np.ndarray: ...

    def full(self) -> np.ndarray:
        if self._full is None:
            self._full = self.convert()
        return self._full

    def reduced(self, min_side_px: float) -> np.ndarray:
        """The BGR picture, made smaller if that is quicker and leaves its short side this long."""
        return self.full()


def _scaled(pixels: slice, scale: float) -> slice:
    start = int(pixels.start * scale)
    return slice(start, max(round(pixels.stop * scale), start + 1))
