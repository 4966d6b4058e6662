"""The default method wins where there is something to win, and costs nothing elsewhere."""

import numpy as np
import pytest

from edge import Calibration, ClassRules, PriorTracker
from tests.support.streams import Simulator, decide, gain

K = 50
SITE, OTHER_SITE = range(5), range(20, 25)


@pytest.fixture
def model():
    return Simulator(K, separation=2.8)


@pytest.fixture
def calibration(model):
    return model.calibration()


def blurred(model, labels):
    """Scores that say less, and lean towards three classes whatever the picture."""
    return model.logits(labels, separation=1.7) + 2 * (np.arange(K) >= K - 3)


@pytest.mark.parametrize("classes", [2, 5, 50, 1_000])
@pytest.mark.parametrize("calibrated", [True, False])
@pytest.mark.slow
def test_it_wins_at_a_site_and_loses_nothing_with_no_shift(classes, calibrated):
    model = Simulator(classes, separation=1 + np.log(classes) / 2.5)
    calibration = model.calibration(min(100, 2_000 // classes)) if calibrated else None
    site = range(int(np.sqrt(classes)))
    for present, least in ((site, 5), (None, -0.5)):
        tracker = PriorTracker(classes, calibration, solve_every=250)
        assert gain(tracker, *model.stream(600, present)) >= least


@pytest.mark.parametrize("sharpness", [0.5, 3])
def test_an_uncalibrated_model_may_be_too_sure_or_not_sure_enough(model, sharpness):
    for present, least in ((SITE, 4), (None, -0.5)):
        logits, labels = model.stream(600, present)
        assert gain(PriorTracker(K), sharpness * logits, labels) >= least


def test_an_uneven_training_prior_is_no_shift(model):
    trained = 1 / np.arange(1, K + 1) / (1 / np.arange(1, K + 1)).sum()
    logits, labels = model.stream(800, shares=trained)
    tracker = PriorTracker(K, training_prior=trained)
    assert gain(tracker, logits + np.log(trained), labels) >= -0.5
    assert np.abs(tracker.prior - trained).sum() < 0.2


def test_a_sudden_change_is_followed_long_before_the_window_turns_over(model, calibration):
    tracker = PriorTracker(K, calibration)
    decide(tracker, model.stream(800, SITE)[0])
    assert tracker.status.memory > 150
    decide(tracker, model.stream(25, OTHER_SITE)[0])
    assert tracker.status.memory < 40
    assert tracker.prior[OTHER_SITE].sum() > 0.6


def test_a_long_tail_is_not_flattened(model, calibration):
    shares = np.r_[0.6, 0.2, 0.1, np.full(5, 0.02), np.zeros(K - 8)]
    tracker = PriorTracker(K, calibration)
    decide(tracker, model.stream(800, shares=shares)[0])
    assert tracker.prior == pytest.approx(shares, abs=0.1)


def test_it_backs_off_under_blur_where_qp_does_harm_and_then_recovers(model, calibration):
    labels = model.rng.integers(K, size=800)
    logits, tracker = blurred(model, labels), PriorTracker(K, calibration)
    assert gain(PriorTracker(K, calibration, "qp"), logits, labels) < -4
    assert gain(tracker, logits, labels) >= -0.5
    assert (tracker.status.state, tracker.status.trust) == ("backed off", 0)
    decide(tracker, model.stream(100, SITE)[0])
    assert tracker.status.state == "adapting"
    assert tracker.status.trust > 0.9


def test_no_shift_is_not_reported_as_backing_off(model, calibration):
    tracker, states = PriorTracker(K, calibration), []
    for row in model.stream(600)[0]:
        tracker.observe(row)
        states.append(tracker.status.state)
    assert set(states[:19]) == {"warming up"}
    assert states.count("backed off") < 12


def test_a_clear_picture_of_a_visitor_gets_through_where_qp_overrules_it(model, calibration):
    logits, decided = model.logits(np.resize(SITE, 400), separation=6), {}
    visitor = np.full(K, -5.0)
    visitor[[40, 0]] = 4, 0  # 98 % sure, with a resident as the runner-up
    for method in ("auto", "qp"):
        tracker = PriorTracker(K, calibration, method)
        decide(tracker, logits)
        decided[method] = tracker.step(visitor).index
    assert decided == {"auto": 40, "qp": 0}


def test_a_class_that_passes_for_an_unphotographed_one_gets_its_count_back(model):
    def scores(labels):
        """Seven pictures in ten of class 0 look like class 40."""
        passing = (labels == 0) & (model.rng.random(len(labels)) < 0.7)
        return model.logits(np.where(passing, 40, labels))

    photos = np.repeat(SITE, 300)
    tracker = PriorTracker(K, Calibration.fit(scores(photos), photos))
    decide(tracker, scores(np.resize(SITE, 600)))
    assert tracker.prior[0] > 2 * tracker.prior[40]


@pytest.mark.parametrize("calibrated", [True, False])
def test_the_solvers_answer_is_among_its_estimates(model, calibration, calibrated):
    logits, calibration = model.stream(200, SITE)[0], calibration if calibrated else None
    solving, not_solving = (PriorTracker(K, calibration, solve_every=n) for n in (20, 1_000))
    decide(solving, logits)
    decide(not_solving, logits)
    assert (solving.status.solves, not_solving.status.solves) == (10, 0)
    assert not np.array_equal(solving.prior, not_solving.prior)


def test_with_no_calibration_the_solver_finds_the_site_better_than_counting(model):
    logits = model.stream(600, SITE)[0]
    tracker = PriorTracker(K)
    decide(tracker, logits)
    counted = np.isin(logits.argmax(axis=1), SITE).mean()
    assert tracker.to_arrays()["solution"][SITE].sum() > counted + 0.05


@pytest.mark.parametrize(
    ("weights", "name"),
    [
        ([8, 0, 0, 1, 1], "counts"),
        ([3, 2, 2, 2, 1], "present classes"),
        ([1, 1, 1, 1, 6], "solver"),
    ],
)
def test_the_status_names_the_estimate_with_the_most_weight(model, weights, name):
    tracker = PriorTracker(K)
    assert tracker.status.estimate == "training prior"
    decide(tracker, model.stream(100, SITE)[0])
    tracker.restore(tracker.to_arrays() | {"shape_weights": np.divide(weights, 10)})
    assert tracker.status.estimate == name


def test_a_steady_mix_is_learnt_in_batches_and_a_change_is_not_kept_waiting(model, calibration):
    tracker = PriorTracker(K, calibration)

    def changes(logits):
        count = 0
        for row in logits:
            before = tracker.log_prior
            tracker.observe(row)
            count += tracker.log_prior is not before
        return count

    changes(model.stream(500, SITE)[0])
    assert changes(model.stream(500, SITE)[0]) < 50
    assert changes(model.logits(np.resize(OTHER_SITE, 12), separation=4)) >= 5


def test_a_wrong_start_is_dropped_within_a_few_decisions(model, calibration):
    tracker = PriorTracker(K, calibration, rules=ClassRules(start=np.isin(range(K), SITE) * 1.0))
    decide(tracker, model.stream(20, OTHER_SITE)[0])
    assert tracker.prior[SITE].sum() < 0.1


def test_on_real_scores_a_thin_calibration_is_as_safe_as_none(shared):
    scores = np.load(shared / "data/scores/cifar100.npz")
    logits, labels, rng = scores["logits"], scores["labels"], np.random.default_rng(0)
    place, site = np.arange(len(labels)) % 100, np.isin(labels, rng.choice(100, 8, replace=False))
    thin = (place < 10, place < 50 ** rng.uniform(-0.1, 1, 100)[labels] - 1, site & (place < 50))
    calibrations = [None, *(Calibration.fit(logits[rows], labels[rows]) for rows in thin)]
    for pool in (site & (place >= 50), place >= 50):
        rows = rng.choice(np.flatnonzero(pool), 1_500)
        uncalibrated, *calibrated = (
            (decide(PriorTracker(100, each, solve_every=100), logits[rows]) == labels[rows]).mean()
            for each in calibrations
        )
        assert min(calibrated) >= uncalibrated - 0.01


def test_with_no_calibration_a_real_shift_of_clear_photos_is_not_taken_for_blur(shared):
    site = np.load(shared / "data/lessons/site.npz")
    first = slice(site["starts"][1])
    tracker = PriorTracker(len(site["classes"]))
    for logits in site["logits"][first].astype(np.float32):
        tracker.step(logits)
    assert tracker.status.state == "adapting"
    assert tracker.status.trust > 0.5
