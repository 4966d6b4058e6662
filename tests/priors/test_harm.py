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


@pytest.mark.parametrize(("gap_s", "noise"), [(1 / 30, 0.0), (1 / 30, 0.7), (1.0, 0.3)])
@pytest.mark.parametrize("calibrated", [True, False])
def test_an_object_that_lingers_does_not_bias_the_next(model, gap_s, noise, calibrated):
    objects, labels = model.stream(100)
    frames = np.repeat(objects, 15, axis=0) + model.rng.normal(0, noise, (1_500, K))
    tracker = PriorTracker(K, model.calibration() if calibrated else None)
    arrivals = [tracker.step(row, gap_s * number) for number, row in enumerate(frames)][::15]
    adapted, raw = np.sum(labels == np.array([(d.index, d.raw_index) for d in arrivals]).T, axis=1)
    assert adapted >= raw - 1
    assert tracker.status.decisions == 1_500
    assert 80 < len(tracker.to_arrays()["window_classes"]) < 120


def test_neither_the_empty_belt_nor_an_object_half_in_view_is_a_subject(model):
    empty, frames = model.logits([40])[0], []
    for item in model.stream(60, range(5))[0]:
        half_seen = np.repeat(model.logits([41, 41]), 2, axis=0)
        frames += [*[empty] * 8, *half_seen[:2], *[item] * 8, *half_seen[2:]]
    tracker = PriorTracker(K, model.calibration())
    for number, row in enumerate(frames + model.rng.normal(0, 0.1, (len(frames), K))):
        tracker.observe(row, number / 15)
    # The belt is counted after every eight items, and the first second is not yet known as footage.
    assert 60 <= len(tracker.to_arrays()["window_classes"]) <= 75
    assert tracker.prior[:5].sum() > 0.75


@pytest.mark.parametrize("gap_s", [0, 1 / 30, 1])
def test_separate_photos_are_counted_however_fast_they_come(model, gap_s):
    tracker = PriorTracker(K)
    for number, row in enumerate(model.stream(200, range(5))[0]):
        tracker.observe(row, gap_s * number)
    assert len(tracker.to_arrays()["window_classes"]) == 200


@pytest.mark.parametrize("photographed", [[], range(10), range(K)])
def test_errors_that_blur_piles_on_a_few_classes_are_no_shift(model, photographed):
    photos = np.repeat(photographed, 10).astype(int)
    calibration = Calibration.fit(model.logits(photos), photos) if len(photos) else None
    labels = model.rng.integers(K, size=800)
    clarity = model.rng.uniform(0.2, 1.2, (800, 1))  # Blur leaves some pictures almost unharmed.
    logits = clarity * model.logits(labels) + 5 * (1.2 - clarity) * (np.arange(K) < 3)
    tracker = PriorTracker(K, calibration)
    decide(tracker, logits[:100])  # Fewer pictures cannot show that the shift is faked.
    assert gain(tracker, logits[100:], labels[100:]) >= -0.5
    assert tracker.status.state == "backed off"


@pytest.mark.parametrize("photographed", [range(10, 20), range(K)])
def test_a_collapse_onto_one_class_is_no_shift_however_large(model, photographed):
    photos = np.repeat(photographed, 10)
    tracker = PriorTracker(K, Calibration.fit(model.logits(photos), photos))
    logits, labels = model.stream(500)
    logits = 0.4 * logits + model.rng.uniform(2.5, 4.5, (500, 1)) * (np.arange(K) == 0)
    decide(tracker, logits[:100])
    assert gain(tracker, logits[100:], labels[100:]) >= -0.5
    assert tracker.status.state == "backed off"


def test_a_weak_model_does_not_give_its_rare_class_away():
    model = Simulator(2, separation=1.1)
    tracker = PriorTracker(2, model.calibration(200))
    decide(tracker, model.stream(1_000, shares=[0.03, 0.97])[0])
    rare = model.logits(np.zeros(4_000, int)) * tracker.inverse_temperature
    recall, unadapted = (np.mean(x.argmax(axis=1) == 0) for x in (rare + tracker.log_prior, rare))
    assert 0.55 * unadapted < recall < 0.9 * unadapted


@pytest.mark.parametrize(("classes", "share"), [(2, 0.03), (2, 0.002), (K, 0.04)])
def test_a_rare_class_keeps_most_of_its_recall_unless_only_accuracy_is_wanted(classes, share):
    model = Simulator(classes, separation=1.8 if classes == 2 else 3)
    calibration = model.calibration(100)

    def scores(labels):
        """In a larger model, the rare class 0 looks like class 1 and like no other."""
        logits = model.logits(labels)
        logits[:, :2] = Simulator(2, 1.8, model.rng.integers(2**32)).logits(labels)
        logits[:, 2:] -= 10
        return logits

    stream = scores(model.rng.choice(2, 1_000, p=[share, 1 - share]))
    rare, common = (scores(np.full(2_000, label)) for label in (0, 1))

    def recalls(tracker):
        decide(tracker, stream)
        return [
            np.mean((x * tracker.inverse_temperature + tracker.log_prior).argmax(axis=1) == label)
            for label, x in enumerate((rare, common))
        ]

    raw = recalls(PriorTracker(classes, calibration, "none"))
    guarded = recalls(PriorTracker(classes, calibration))
    alone = recalls(PriorTracker(classes, calibration, rules=ClassRules(goal="accuracy")))
    assert alone[0] < 0.6 * raw[0]
    assert guarded[0] > 0.7 * raw[0]
    assert guarded[1] - raw[1] > 0.5 * (alone[1] - raw[1])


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
