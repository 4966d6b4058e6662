"""Which way a thing went."""

import math
from collections import deque

from edge.core.records import Direction
from edge.visits.detection import Detection

MIN_TRAVEL = 0.4  # A thing that fidgets or turns moves by less than this share of its size.
SAME_LINE_DEGREES = 20  # Headings on one road differ by about this much in perspective.
REMEMBERED = 200  # The headings of this many things are kept, so a camera that is turned recovers.


def travel(start: Detection, end: Detection) -> complex:
    """How far the thing moved, in cells across and down.

    A box's centre also moves when its thing grows or meets another. So a movement counts only if
    two opposite sides of the box have gone the same way.
    """
    shifts = [now - before for now, before in zip(end.box, start.box, strict=True)]
    is_cut = [now or before for now, before in zip(end.cut_sides, start.cut_sides, strict=True)]

    def along(one: int, other: int) -> float:
        agreement = shifts[one] * shifts[other]
        # A side that the edge of the region cuts off stays there while the thing moves.
        has_moved = agreement > 0 or (agreement == 0 and (is_cut[one] or is_cut[other]))
        return (shifts[one] + shifts[other]) / 2 if has_moved else 0

    return complex(along(0, 2), along(1, 3))


def heading_of(start: Detection, end: Detection) -> complex | None:
    """The movement at unit length, or None if it is small for a thing of that size."""
    moved = travel(start, end)
    return moved / abs(moved) if abs(moved) >= MIN_TRAVEL * end.box.size else None


class Traffic:
    """Names a heading by the mean of those along the same line.

    So a road that runs at 45 degrees keeps one pair of directions, and is not split between two.
    """

    def __init__(self) -> None:
        self._headings = deque[complex](maxlen=REMEMBERED)

    def direction(self, heading: complex) -> Direction:
        self._headings.append(heading)
        both_ways = (sign * each for each in self._headings for sign in (1, -1))
        least = math.cos(math.radians(SAME_LINE_DEGREES))
        line = sum(each for each in both_ways if (each / heading).real >= least)
        if abs(line.real) > abs(line.imag):
            return "right" if line.real > 0 else "left"
        return "down" if line.imag > 0 else "up"
