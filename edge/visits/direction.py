"""Which way a thing went."""

from edge.core.records import Direction
from edge.visits.detection import Detection

MIN_TRAVEL = 0.5  # A thing that fidgets or turns moves by less than this share of its size.


def travel(start: Detection, end: Detection) -> complex:
    """How far the thing moved, in cells across and down.

    A box also changes when its thing comes nearer or meets another, which moves its centre. So the
    thing has moved only as far as two opposite sides of the box have both gone.
    """
    shifts = [now - before for now, before in zip(end.box, start.box, strict=True)]
    is_cut = [now or before for now, before in zip(end.cut_sides, start.cut_sides, strict=True)]

    def along(one: int, other: int) -> float:
        if shifts[one] * shifts[other] < 0:
            return 0
        # A side that the edge of the region cuts off has gone further than it seems to have.
        pick = max if is_cut[one] or is_cut[other] else min
        return pick(shifts[one], shifts[other], key=abs)

    return complex(along(0, 2), along(1, 3))


def direction_of(moved: complex, size: float) -> Direction | None:
    """The main direction of a movement, or None if it is small for a thing of that size."""
    if abs(moved) < MIN_TRAVEL * size:
        return None
    if abs(moved.real) > abs(moved.imag):
        return "right" if moved.real > 0 else "left"
    return "down" if moved.imag > 0 else "up"
