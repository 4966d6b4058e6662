"""Ordinary situations in which a tracker could make a model worse, and the rules against it."""

import numpy as np
import pytest

from edge import Calibration, ClassRules, InputError, PriorTracker
from edge.priors.clock import Clock
from tests.support.streams import Simulator, decide, gain

K = 50
LONG_TAIL = np.arange(1, K + 1) ** -1.5 / (np.arange(1, K + 1) ** -1.5).sum()


@pytest.fixture
def model():
    return Simulator(K, separation=2.8)


@pytest.mark.slow
def test_a_training_mix_that_nobody_declared_is_not_applied_twice(model):
    photos = np.repeat(range(K), 40)
    calibration = Calibration.fit(model.logits(photos) + np.log(LONG_TAIL), photos)
    logits, labels = model.stream(2_000, shares=LONG_TAIL)
    logits += np.log(LONG_TAIL)
    assert gain(PriorTracker(K, calibration), logits, labels) >= -0.7
    label_free = PriorTracker(K)
    decide(label_free, logits[:500])  # with no calibration, the bias takes this long to show
    assert gain(label_free, logits[500:], labels[500:]) >= -0.5
    assert label_free.status.uneven_training


def test_a_real_shift_is_not_taken_for_uneven_training(model):
    tracker = PriorTracker(K)
    assert gain(tracker, *model.stream(1_000, shares=LONG_TAIL)) > 5
    assert not tracker.status.uneven_training


def test_three_shots_of_each_subject_are_no_new_mix(model):
    logits, labels = (np.repeat(part, 3, axis=0) for part in model.stream(500))
    logits = logits + model.rng.normal(0, 0.3, logits.shape)
    times_s = np.repeat(60.0 * np.arange(500), 3) + np.arange(1_500) % 3
    tracker = PriorTracker(K, model.calibration())
    decided = [tracker.step(*shot) for shot in zip(logits, times_s, strict=True)]
    adapted, raw = np.mean(labels == np.array([(d.index, d.raw_index) for d in decided]).T, axis=1)
    assert adapted >= raw - 0.005


def test_a_settled_mix_outlasts_a_run_of_unknown_things(model):
    tracker = PriorTracker(K, model.calibration())
    decide(tracker, model.stream(800, range(5))[0])
    decide(tracker, model.logits(np.full(20, 30), separation=1.2))
    decide(tracker, model.stream(3, range(5))[0])
    assert tracker.prior[:5].sum() > 0.8


@pytest.mark.slow
def test_the_balanced_goal_keeps_the_rare_one_of_two_classes():
    model = Simulator(2, separation=1.5)
    calibration = model.calibration(200)
    logits, labels = model.stream(3_000, shares=np.array([0.95, 0.05]))
    recall = {
        goal: decide(PriorTracker(2, calibration, rules=ClassRules(goal=goal)), logits)[labels == 1]
        for goal in ("accuracy", "balanced")
    }
    unadapted = logits.argmax(axis=1)[labels == 1].mean()
    assert recall["accuracy"].mean() < unadapted - 0.2
    assert recall["balanced"].mean() > unadapted - 0.05


def test_the_balanced_goal_still_plays_down_absent_classes(model):
    tracker = PriorTracker(K, model.calibration(), rules=ClassRules(goal="balanced"))
    assert gain(tracker, *model.stream(600, range(5))) > 5


@pytest.mark.slow
def test_a_protected_class_keeps_its_decisions_and_takes_no_others(model):
    logits = model.stream(1_500, shares=LONG_TAIL)[0]
    plain, raw = decide(PriorTracker(K), logits), logits.argmax(axis=1)
    protected = decide(PriorTracker(K, rules=ClassRules(protected=[40])), logits)
    assert (plain[raw == 40] != 40).any()
    assert (protected == np.where(raw == 40, 40, plain)).all()


def test_a_class_may_have_a_threshold_of_its_own():
    tracker = PriorTracker(
        3, method="none", rules=ClassRules(thresholds={1: 0.9}), reject_below=0.5
    )
    assert [tracker.step(np.roll([2.0, 0, 0], k)).index for k in range(3)] == [0, None, 2]
    with pytest.raises(InputError, match="from 0 to 1"):
        PriorTracker(3, rules=ClassRules(thresholds={1: 90}))


def test_blank_scores_are_unsure_however_strong_the_prior():
    tracker = PriorTracker(10, reject_below=0.5)
    decide(tracker, np.tile(8 * np.eye(10)[0], (300, 1)))
    decision = tracker.step(np.zeros(10))
    assert decision.confidence > 0.5
    assert decision.index is None


def test_a_very_late_frame_does_not_count_its_time_twice():
    clock = Clock()
    for time_s in (0, 100, 70, 101, 102):
        clock.tick(time_s)
    assert clock.elapsed_s == 102
