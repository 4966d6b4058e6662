"""What every method must do."""

import io
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edge import Calibration, ClassRules, InputError, PriorTracker
from edge.priors import METHODS
from tests.support.streams import Simulator, decide, gain

K = 20
SITE, OTHER_SITE = [0, 1, 2], [10, 11, 12]
CALIBRATION = Simulator(K, seed=1).calibration()
every_method = pytest.mark.parametrize("method", METHODS)
adapting_methods = pytest.mark.parametrize("method", METHODS[1:])


@pytest.fixture
def model():
    return Simulator(K)


def make(method, **settings):
    return PriorTracker(K, CALIBRATION, method, **settings)


def through_a_file(saved):
    file = io.BytesIO()
    np.savez(file, **saved)
    return dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))


@every_method
@settings(max_examples=15)
@given(
    logits=arrays(np.float32, (30, K), elements=st.floats(-(2.0**60), 2.0**60, width=32)),
    window=st.integers(1, 40),
    floor=st.sampled_from([0, 0.02, 1]),
)
@pytest.mark.filterwarnings("error")
def test_the_prior_is_a_distribution_above_the_floor(method, logits, window, floor):
    tracker = make(method, window=window, solve_every=7, floor=floor)
    for row in logits:
        assert 0 < tracker.step(row).confidence <= 1
        assert tracker.prior.sum() == pytest.approx(1)
        assert tracker.prior.min() >= floor / K * (1 - 1e-9)
        assert np.isfinite(tracker.log_prior).all()
        assert 0 <= tracker.status.trust <= 1
        assert tracker.status.memory <= window


@every_method
def test_a_step_decides_as_the_engine_would_and_learns_as_observe_does(method, model):
    stepping, observing = make(method), make(method)
    for row in model.stream(100, SITE)[0]:
        fused = row * np.float32(observing.inverse_temperature) + observing.log_prior
        decision = stepping.step(row)
        assert decision.index == fused.argmax()
        assert [index for index, _ in decision.top] == list(np.argsort(-fused)[:5])
        assert decision.confidence == pytest.approx(1 / np.exp(fused - fused.max()).sum(), rel=1e-5)
        assert decision.raw_index == observing.observe(row)
        assert decision.raw_index == (row / CALIBRATION.temperature + CALIBRATION.bias).argmax()


@every_method
def test_log_prior_is_a_new_read_only_array_exactly_when_it_changes(method, model):
    tracker = make(method)
    for row in model.stream(70, SITE)[0]:
        before, values = tracker.log_prior, tracker.log_prior.copy()
        tracker.observe(row)
        assert np.array_equal(before, values)
        assert (tracker.log_prior is before) == np.array_equal(tracker.log_prior, values)
    assert tracker.log_prior.dtype == np.float32
    assert not tracker.log_prior.flags.writeable
    assert not tracker.prior.flags.writeable


@adapting_methods
def test_a_site_is_learned(method, model):
    tracker = make(method)
    assert tracker.status.state == "warming up"
    assert gain(tracker, *model.stream(500, SITE)) > 10
    assert set(np.argsort(tracker.prior)[-3:]) == set(SITE)
    assert (tracker.status.state, tracker.status.decisions) == ("adapting", 500)


@adapting_methods
def test_a_window_later_the_old_mix_is_gone(method, model):
    tracker = make(method, window=100)
    for site in (SITE, OTHER_SITE):
        decide(tracker, model.logits(np.resize(site, 100), separation=8))
    assert tracker.prior[SITE].sum() < 0.01


@pytest.mark.parametrize("method", ["naive", "inverse", "qp", "em"])
def test_a_short_window_follows_a_change_sooner_than_a_long_one(method, model):
    before, after = model.stream(500, SITE)[0], model.stream(500, OTHER_SITE)[0]

    def decisions_to_follow(window):
        tracker = make(method, window=window)
        decide(tracker, before)
        for count, row in enumerate(after):
            if tracker.prior[OTHER_SITE].sum() > tracker.prior[SITE].sum():
                return count
            tracker.observe(row)
        return len(after)

    assert decisions_to_follow(50) <= 40
    assert 200 <= decisions_to_follow(500) <= 320


@adapting_methods
def test_after_a_quiet_window_it_is_as_new(method, model):
    used, new = make(method, window="1m"), make(method, window="1m")
    for second, row in enumerate(model.stream(110, SITE)[0]):
        used.observe(row, second)
    used.advance(109 + 60)
    assert (used.status.state, used.status.memory) == ("warming up", 0)
    for second, row in enumerate(model.stream(50, OTHER_SITE)[0], 200):
        assert used.prior == pytest.approx(new.prior, abs=1e-5)
        assert used.step(row, second).index == new.step(row, second).index


@every_method
@pytest.mark.parametrize("jump_s", [-1.7e9, -60.0])
def test_a_clock_that_jumps_back_changes_nothing(method, jump_s, model):
    steady, jumping = (make(method, window="50s", solve_every="5s") for _ in range(2))
    for number, row in enumerate(model.stream(160, SITE)[0]):
        time_s = 1.7e9 + (number + 1) // 2  # the jump comes between two frames of one moment
        assert steady.step(row, time_s) == jumping.step(row, time_s + jump_s * (number >= 80))


@adapting_methods
def test_it_learns_again_after_a_wild_time(method, model):
    tracker = make(method, window="50s", solve_every="5s")
    logits = model.stream(200, SITE)[0]
    tracker.observe(logits[0], 0)
    tracker.observe(logits[1], 1e300)
    for second, row in enumerate(logits):
        tracker.observe(row, second)
    assert set(np.argsort(tracker.prior)[-3:]) == set(SITE)
    assert 10 < tracker.status.memory <= 50


@every_method
@pytest.mark.parametrize("bad", [np.full(K, np.nan), np.r_[np.inf, np.zeros(K - 1)], [1, 2], "x"])
def test_unusable_scores_change_nothing(method, bad, model):
    tracker = make(method, window="1m")
    tracker.observe(model.stream(1)[0], 0)
    before = tracker.to_arrays()
    for call in (tracker.step, tracker.observe):
        with pytest.raises(InputError, match="logits"):
            call(bad, 1_000)
    np.testing.assert_equal(tracker.to_arrays(), before)


@every_method
def test_an_impossible_class_is_never_decided(method, model):
    tracker = make(method, rules=ClassRules(impossible=[0, 5]))
    decisions = [tracker.step(1e4 * row) for row in model.stream(100, SITE)[0]]
    assert 0 in {decision.raw_index for decision in decisions}
    assert not {0, 5} & {decision.index for decision in decisions}
    assert tracker.prior[[0, 5]].sum() == 0
    assert tracker.prior.sum() == pytest.approx(1)


@adapting_methods
def test_a_protected_class_is_never_overturned(method, model):
    logits = model.stream(600, [*SITE, 7], [0.33, 0.33, 0.33, 0.01])[0]

    def overturned(rules):
        tracker = make(method, rules=rules)
        return sum(d.raw_index == 7 and d.index != 7 for d in map(tracker.step, logits))

    assert overturned(None) > 0
    assert overturned(ClassRules(protected=[7])) == 0


@adapting_methods
def test_a_starting_prior_helps_at_once_and_fades_if_wrong(method, model):
    start = np.isin(np.arange(K), SITE) * 10
    tracker = make(method, window=300, rules=ClassRules(start=start))
    assert tracker.prior == pytest.approx(start / 30, abs=0.03)
    near_tie = np.eye(K)[0] + 2 * np.eye(K)[9]
    assert tracker.step(near_tie).index == 0
    logits, labels = model.stream(500, OTHER_SITE)
    decide(tracker, logits[:300])
    assert gain(tracker, logits[300:], labels[300:]) > 10
    assert tracker.prior[SITE].sum() < 0.1


@every_method
def test_the_training_prior_is_divided_out(method):
    model, trained = Simulator(4, separation=3), np.array([0.85, 0.05, 0.05, 0.05])
    logits, labels = model.photos(200)
    calibration = Calibration.fit(logits + np.log(trained), labels, trained)
    tracker = PriorTracker(4, calibration, method)
    assert tracker.prior == pytest.approx(trained)
    assert tracker.log_prior == pytest.approx(calibration.bias, abs=1e-6)
    logits, labels = model.stream(600, [1, 2])
    won = gain(tracker, logits + np.log(trained), labels)
    assert won == 0 if method == "none" else won > 3


@every_method
@pytest.mark.parametrize(("window", "solve_every"), [(60, 7), ("45s", "4s"), ("45s", 7)])
@pytest.mark.parametrize("pause", [0, 3, 41, 130])
def test_restored_it_decides_as_if_unbroken(method, window, solve_every, pause, model):
    rules = ClassRules(start=np.arange(K), impossible=[4], protected=[6])
    unbroken, restored, restarted = (
        make(method, window=window, solve_every=solve_every, rules=rules) for _ in range(3)
    )
    logits = model.stream(pause + 40, SITE)[0]
    unbroken.advance(-1)
    for second in range(pause):
        unbroken.observe(logits[second], second)
    saved = through_a_file(unbroken.to_arrays())
    restored.restore(saved)
    restarted.restore(saved, time_s=pause - 1 + 5_000)
    assert restored.status == unbroken.status
    for second in range(pause, len(logits)):
        decision = unbroken.step(logits[second], second)
        for other in (
            restored.step(logits[second], second),
            restarted.step(logits[second], second + 5_000),
        ):
            assert other.index == decision.index
            assert other.confidence == pytest.approx(decision.confidence, abs=1e-4)


@every_method
@pytest.mark.parametrize("new_method", METHODS[1:])
def test_a_changed_method_and_window_keep_what_fits(method, new_method, model):
    old, new = make(method, window=300), make(new_method, window=100)
    decide(old, np.vstack([model.stream(200, SITE)[0], model.stream(100, OTHER_SITE)[0]]))
    new.restore(old.to_arrays())
    assert set(np.argsort(new.prior)[-3:]) == set(OTHER_SITE)
    assert new.prior[SITE].sum() < 0.15
    assert new.status.decisions == 300
    assert 30 < new.status.memory <= 100


@adapting_methods
def test_what_was_learnt_follows_the_classes_to_a_changed_list(method, model):
    old = make(method)
    decide(old, model.stream(333, SITE)[0])
    sources = [
        -1,
        *reversed(range(1, K - 1)),
    ]  # One class is new, and the first and last have gone.
    new = PriorTracker(K - 1, Simulator(K - 1).calibration(), method)
    new.restore(through_a_file(old.to_arrays()), sources=sources)
    for _ in range(2):
        assert set(np.argsort(new.prior)[-2:]) == {sources.index(1), sources.index(2)}
        decide(new, Simulator(K - 1).stream(25)[0])


@every_method
def test_damaged_state_is_refused_whole_or_is_harmless(method, model):
    logits = model.stream(50, SITE)[0]
    saver, refused = make(method), 0
    decide(saver, logits)
    for key, value in saver.to_arrays().items():
        for damage in (value * np.nan, -1 - value, value * 0, value + 1e15, [[["x"]]], None):
            saved = saver.to_arrays() | {key: damage}
            tracker = make(method)
            try:
                tracker.restore({key: array for key, array in saved.items() if array is not None})
            except InputError:
                refused += 1
                np.testing.assert_equal(tracker.to_arrays(), make(method).to_arrays())
            else:
                decide(tracker, logits[:21])
                assert np.isfinite(tracker.log_prior).all(), key
                assert tracker.prior.sum() == pytest.approx(1), key
    assert refused > 3 * len(saver.to_arrays())


@every_method
def test_what_it_holds_does_not_grow_with_the_stream(method, model):
    tracker, sizes = make(method, window=32, solve_every=10**6), []
    for _ in range(4):
        decide(tracker, model.stream(256)[0])
        sizes.append(len(pickle.dumps(tracker)))
    assert max(sizes[1:]) < 1.05 * sizes[0]


@every_method
def test_ten_thousand_classes_take_no_dense_matrix(method):
    logits, labels = Simulator(10_000, separation=5).stream(60, SITE)
    tracemalloc.start()
    tracker = PriorTracker(10_000, Calibration.fit(logits, labels), method, window="1h")
    for second, row in enumerate(logits):
        tracker.step(row, second)
    tracker.restore(tracker.to_arrays())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10_000**2 / 2  # not even of single bytes


def test_the_tracker_loads_no_camera_or_model_library():
    code = "import sys, edge; edge.PriorTracker(3).step([1, 2, 3]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cv2", "onnx", "onnxruntime", "pycuda", "tensorrt"} & set(loaded)
