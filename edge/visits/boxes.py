"""Rectangles, in the cells of a grid."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def size(self) -> float:
        """The side of a square with the same area."""
        return math.sqrt(self.area)

    @property
    def centre(self) -> complex:
        """Positions and velocities are complex numbers: across, and down."""
        return complex(self.left + self.right, self.top + self.bottom) / 2

    @property
    def corner(self) -> complex:
        return complex(self.left, self.top)

    @property
    def cells(self) -> tuple[slice, slice]:
        """The rows and columns that it covers, as far as they exist."""
        left, top, right, bottom = map(round, self)
        return slice(max(top, 0), max(bottom, 0)), slice(max(left, 0), max(right, 0))

    def moved(self, by: complex) -> "Box":
        across, down = by.real, by.imag
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def grown(self, by: float) -> "Box":
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def pushed_into(self, other: "Box") -> "Box":
        """The box, moved just far enough to lie in `other`, and cut down if it is the larger."""
        width, height = min(self.width, other.width), min(self.height, other.height)
        left = min(max(self.left, other.left), other.right - width)
        top = min(max(self.top, other.top), other.bottom - height)
        return Box(left, top, left + width, top + height)

    def overlap(self, other: "Box") -> float:
        """The area that is in both."""
        across, down = self._gaps(other)
        return min(across, 0) * min(down, 0)

    def iou(self, other: "Box") -> float:
        """The area that is in both, as a share of the area that is in either."""
        shared = self.overlap(other)
        return shared / (self.area + other.area - shared)

    def share_in(self, other: "Box") -> float:
        return self.overlap(other) / self.area

    def gap(self, other: "Box") -> float:
        """The shortest way from one to the other: 0 if they touch."""
        across, down = self._gaps(other)
        return math.hypot(max(across, 0), max(down, 0))

    def _gaps(self, other: "Box") -> tuple[float, float]:
        return (
            max(self.left, other.left) - min(self.right, other.right),
            max(self.top, other.top) - min(self.bottom, other.bottom),
        )
