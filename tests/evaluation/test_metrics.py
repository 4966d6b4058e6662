import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from edge.evaluation.measuring import metrics, reject
from edge.evaluation.measuring.metrics import Decisions
from edge.evaluation.measuring.statistics import rate
from tests.support.scores import simulated

CLASSES = 8


def decisions_of(scores, units=None):
    rows = np.arange(len(scores))
    confidence = softmax(scores.logits.astype(float), axis=1).max(axis=1)
    top = np.argsort(-scores.logits)[:, :5]
    units = rows if units is None else units
    return Decisions(top, confidence, scores.labels, units, rows % 3, blank=rows < 0)


@given(seed=st.integers(0, 2**32 - 1), rows=st.integers(10, 200), most_units=st.integers(5, 500))
def test_the_metrics_agree_with_scikit_learn(seed, rows, most_units):
    rng = np.random.default_rng(seed)
    scores = simulated(rng.integers(CLASSES - 2, size=rows), CLASSES, seed)
    ours = decisions_of(scores, rng.integers(most_units, size=rows))
    pair, weighted = (ours.labels, ours.decided), {"sample_weight": ours.weights}
    every = {"labels": range(CLASSES), **weighted}
    counts = metrics.confusion(ours, CLASSES)
    assert counts.toarray()[:-1] == pytest.approx(sk.confusion_matrix(*pair, **every).T)
    expected = sk.precision_recall_fscore_support(*pair, zero_division=np.nan, **every)[:2]
    np.testing.assert_allclose(metrics.precision_and_recall(counts), expected)
    assert rate(ours.right, ours.units).value == pytest.approx(sk.accuracy_score(*pair, **weighted))
    top = [sk.top_k_accuracy_score(ours.labels, scores.logits, k=k, **every) for k in range(1, 6)]
    assert metrics.top_k(ours) == pytest.approx(top)


def test_reliability_agrees_with_scikit_learn_and_finds_overconfidence():
    scores = simulated(np.arange(5_000) % CLASSES, CLASSES)
    honest = decisions_of(scores)
    bins = metrics.reliability(honest)
    accuracy, confidence = calibration_curve(honest.right, honest.confidence, n_bins=15)
    assert [each.accuracy for each in bins] == pytest.approx(accuracy)
    assert [each.confidence for each in bins] == pytest.approx(confidence)
    assert metrics.calibration_error(bins) < 0.02
    scores.logits *= 1_000
    certain = metrics.calibration_error(metrics.reliability(decisions_of(scores)))
    assert certain == pytest.approx(1 - honest.right.mean(), abs=0.002)


def test_the_reject_curve_starts_at_the_control_and_each_point_is_a_recount():
    decisions = decisions_of(simulated(np.arange(500) % CLASSES, CLASSES))
    decisions.confidence[:] = decisions.confidence.round(1)  # ties cannot be split
    curve = reject.curve(decisions)
    assert (curve[0].threshold, curve[0].reject_rate) == (0, 0)
    for point in curve:
        kept = decisions.confidence >= point.threshold
        assert point.reject_rate == pytest.approx(1 - kept.mean())
        assert point.error == pytest.approx(1 - decisions.right[kept].mean())


def test_the_interval_covers_the_luck_of_one_order():
    lucky, unlucky = (decisions_of(simulated(np.arange(400) % 5, 5, 0, s)) for s in (2, 1.2))
    error = Decisions.joined([lucky, unlucky]).error
    assert error.low < lucky.error.value < unlucky.error.value < error.high
    assert vars(Decisions.joined([lucky, lucky]).error) == pytest.approx(vars(lucky.error))


def test_what_the_device_always_rejects_is_rejected_at_every_threshold():
    decisions = decisions_of(simulated(np.arange(500) % CLASSES, CLASSES))
    decisions.blank[np.argsort(-decisions.confidence)[:100]] = True
    assert min(point.reject_rate for point in reject.curve(decisions)[1:]) == pytest.approx(0.2)


def test_the_threshold_reaches_the_wanted_error_on_new_rows():
    first, new = (decisions_of(simulated(np.arange(8_000) % 8, 8, seed)) for seed in (0, 1))
    target, rejected = reject.reach(first, 0.1, seed=0)
    assert target.error.value == pytest.approx(0.1, abs=0.01)
    assert new.right[new.confidence >= target.threshold].mean() == pytest.approx(0.9, abs=0.015)
    assert metrics.confusion(first, 8, rejected).toarray()[-1].sum() == rejected.sum() > 0


def test_a_threshold_is_not_scored_by_the_rows_that_chose_it():
    """Where confidence says nothing, a threshold that sees its rows still finds lucky ones."""
    rng, kept_right = np.random.default_rng(0), []
    for seed in range(100):
        decisions = decisions_of(simulated(np.arange(100) % 2, 2, seed, separation=1e-3))
        decisions.confidence[:] = rng.random(100)
        kept_right += decisions.right[~reject.reach(decisions, 0.1, seed)[1]].tolist()
    assert np.mean(kept_right) < 0.65


def test_an_error_that_no_threshold_reaches_is_reported_as_such():
    decisions = decisions_of(simulated(np.arange(50) % 2, 2))
    decisions.labels[:] = 1 - decisions.decided
    target, _ = reject.reach(decisions, 0.05, seed=0)
    assert (target.threshold, target.reject_rate, target.error) == (None, 1, None)
