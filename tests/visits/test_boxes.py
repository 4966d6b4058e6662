import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.visits.boxes import Box

boxes = st.builds(
    lambda left, top, width, height: Box(left, top, left + width, top + height),
    *[st.integers(-20, 20)] * 2,
    *[st.integers(1, 20)] * 2,
)


def cells(box):
    return {(x, y) for x in range(box.left, box.right) for y in range(box.top, box.bottom)}


@given(boxes, boxes)
def test_overlaps_agree_with_counting_cells(one, other):
    shared = len(cells(one) & cells(other))
    assert one.overlap(other) == shared
    assert one.iou(other) == pytest.approx(shared / len(cells(one) | cells(other)))
    assert one.gap(other) == other.gap(one)
    assert not (shared and one.gap(other))


@given(boxes, boxes)
def test_a_box_is_pushed_in_no_further_than_needed(one, other):
    pushed = one.pushed_into(other)
    assert cells(pushed) <= cells(other) <= cells(Box.around([one, other]))
    assert (pushed == one) == (cells(one) <= cells(other))
