import numpy as np
import pytest

from edge.web.prior_history import SAMPLES, SPANS_S, PriorHistory

LABELS = [f"class {index}" for index in range(30)]


def only(index):
    return np.eye(len(LABELS))[index]


def test_a_class_that_has_gone_stays_on_the_chart():
    history = PriorHistory()
    history.add(0, only(29))
    history.add(10, only(28))
    chart = history.describe("10m", 15, only(28), LABELS)
    assert chart["ages_s"] == [15, 5, 0]
    assert chart["classes"][:2] == [
        {"index": 28, "label": "class 28", "shares": [0, 1, 1]},
        {"index": 29, "label": "class 29", "shares": [1, 0, 0]},
    ]


@pytest.mark.parametrize(("span", "span_s"), SPANS_S.items())
def test_a_span_keeps_a_fixed_number_of_samples(span, span_s):
    history = PriorHistory()
    for time_s in np.arange(0, 3 * span_s, span_s / SAMPLES / 3):
        history.add(time_s, only(0))
    ages_s = history.describe(span, 3 * span_s, only(0), LABELS)["ages_s"]
    assert (len(ages_s), ages_s[0]) == (SAMPLES + 1, span_s)


def test_a_long_span_shows_only_the_time_that_was_observed():
    history = PriorHistory()
    for time_s in (0, 5, 10):
        history.add(time_s, only(time_s))
    assert history.describe("30d", 12, only(10), LABELS)["ages_s"] == [12, 7, 2, 0]
