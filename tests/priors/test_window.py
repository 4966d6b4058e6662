"""Spans, the clock, the ring buffer, and the blocks that stand for it in `auto`."""

from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import PriorTracker
from edge.core.span import Span
from edge.priors.clock import Clock
from edge.priors.window import Window

decisions = st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 0, 1, 3, 40])), max_size=120)
spans = st.sampled_from(["1", "7", "50", "5s", "60s"])


@given(decisions, spans, st.integers(1, 30))
def test_the_histogram_equals_a_recount(decisions, span, capacity):
    span = Span.parse(span)
    window, past, now_s = Window(5, span, capacity), [], 0
    for index, wait_s in decisions:
        now_s += wait_s
        window.expire(now_s)
        window.add(index, now_s)
        past.append((index, now_s))
        recent = past[-(span.decisions or capacity) :]
        kept = [index for index, time_s in recent if now_s - time_s < (span.duration_s or np.inf)]
        assert list(window.classes()) == kept
        assert window.histogram() == pytest.approx(np.bincount(kept, minlength=5) / len(kept))


@given(decisions, spans)
def test_the_blocks_count_most_of_the_window_and_nothing_before_it(decisions, span):
    tracker = PriorTracker(5, window=span)
    times_s = accumulate(wait_s for _, wait_s in decisions)
    for (index, _), time_s in zip(decisions, times_s, strict=True):
        tracker.observe(50 * np.eye(5)[index], time_s)
        saved = tracker.to_arrays()
        in_window, counted = saved["window_classes"], saved["block_sizes"].sum()
        assert 0 < counted <= len(in_window)
        assert span.endswith("s") or counted >= 7 / 8 * len(in_window)
        recount = np.bincount(in_window[-counted:], minlength=5)
        assert saved["block_counts"].sum(axis=0) == pytest.approx(recount, abs=1e-6)


def test_a_long_window_takes_few_blocks():
    tracker = PriorTracker(2, window=10**6)
    for _ in range(3_000):
        tracker.observe([1, 0])
    assert len(tracker.to_arrays()["block_sizes"]) < 40


@pytest.mark.parametrize(
    ("times_s", "elapsed_s"),
    [([100, 101, 103], 3), ([100, 102, 101, 103, 102, 104], 4), ([1.7e9, 1.7e9 + 2, 0, 1], 3)],
    ids=["steady", "late frames", "jump to 1970"],
)
def test_the_clock_counts_each_second_once(times_s, elapsed_s):
    clock = Clock()
    for time_s in times_s:
        clock.tick(time_s)
    assert clock.elapsed_s == elapsed_s
