"""Which way a thing went."""

from edge.core.records import Direction
from edge.visits.detection import Detection

MIN_TRAVEL = 0.4  # A thing that fidgets or turns moves by less than this share of its size.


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


def direction_of(moved: complex, size: float) -> Direction | None:
    """The main direction of a movement, or None if it is small for a thing of that size."""
    if abs(moved) < MIN_TRAVEL * size:
        return None
    if abs(moved.real) > abs(moved.imag):
        return "right" if moved.real > 0 else "left"
    return "down" if moved.imag > 0 else "up"
