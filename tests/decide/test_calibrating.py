import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.decide import calibrating
from edge.decide.calibrating import helpful_calibration


def scores(rng, truth, classes, lead=2.0):
    """Logits that need no calibration, since each class's are normal about its own lead."""
    return lead * (lead * np.eye(classes)[truth] + rng.normal(size=(len(truth), classes)))


@settings(max_examples=15)
@given(st.integers(0, 999), st.lists(st.integers(1, 25), min_size=2, max_size=5))
def test_it_is_never_worse_than_none_on_held_out_photos(seed, counts):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(counts)), counts)
    logits = scores(rng, truth, 7, lead=1.0) + rng.normal(size=7)
    held_out = helpful_calibration(logits, truth).held_out
    assert (held_out == truth).sum() >= (logits.argmax(axis=1) == truth).sum()


def test_each_part_is_kept_where_it_helps():
    truth = np.repeat(np.arange(4), 150)
    logits = scores(np.random.default_rng(0), truth, 4)
    too_sure = helpful_calibration(3 * logits, truth).calibration
    assert 2.4 < too_sure.temperature < 3.6
    biased = helpful_calibration(logits + np.array([4, 0, 0, 0]), truth).calibration
    assert 3 < biased.bias[1:].mean() - biased.bias[0] < 5


def test_no_photo_is_decided_by_a_fit_that_saw_it(monkeypatch):
    truth = np.repeat(np.arange(30), [1, 2, 7] * 10)
    seen = []

    def spy(logits, rows, labels, shares):
        seen.append(np.isin(np.arange(len(logits)), rows))
        return 1.0, 1e3 * np.eye(30)[len(seen) - 1]  # so that each decision names its fit

    monkeypatch.setattr(calibrating, "fit_scaling", spy)
    logits, rows = np.zeros((len(truth), 30)), np.arange(len(truth))
    decided_by = calibrating._held_out(logits, rows, truth, np.full(30, 1 / 30))[0][-1]
    assert not np.array(seen)[decided_by, rows].any()
    np.testing.assert_allclose(np.mean(seen, axis=1), 0.8, atol=0.05)
