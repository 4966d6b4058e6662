"""Settings, the reject option, saved state, and the schedule of solves."""

import doctest
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge import ClassRules, InputError, PriorTracker
from edge.core import span
from edge.priors import estimators, tracker
from edge.priors.solver import SolveError
from tests.support.streams import Simulator, decide

A, B, C = 9 * np.eye(3)


@pytest.mark.parametrize("module", [span, tracker])
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_classes": 1}, "num_classes"),
        ({"num_classes": 10**9}, "100,000"),
        ({"method": "atuo"}, "Did you mean 'auto'"),
        ({"method": "qp"}, "qp needs a calibration"),
        ({"method": "inverse"}, "inverse needs a calibration"),
        ({"window": 0}, "window: '0'"),
        ({"solve_every": "soon"}, "solve_every: 'soon'"),
        ({"capacity": 0}, "capacity"),
        ({"floor": 1.5}, "floor"),
        ({"floor": float("nan")}, "floor"),
        ({"reject_below": 80}, "reject_below"),
        ({"training_prior": [1, 1]}, "3 classes"),
        ({"training_prior": [1, 0, 1]}, "class 1 no share"),
        ({"calibration": Simulator(4).calibration(2)}, "4 classes, not 3"),
        ({"rules": ClassRules(start=[1, -1, 1])}, "starting prior"),
        ({"rules": ClassRules(start=[1, 0, 0], impossible=[0])}, "only impossible"),
        ({"rules": ClassRules(impossible=[3])}, "one is 3"),
        ({"rules": ClassRules(protected=["fox"])}, "Protected"),
        ({"rules": ClassRules(impossible=[0, 1, 2])}, "Every class"),
        ({"rules": ClassRules(impossible=[1], protected=[1])}, "both"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        PriorTracker(**{"num_classes": 3} | settings)


@pytest.mark.parametrize("time_s", [None, float("nan"), float("inf"), "noon"])
def test_a_duration_needs_a_time(time_s):
    with pytest.raises(InputError, match="time_s"):
        PriorTracker(3, window="1m").step(A, time_s)


def test_a_published_method_is_its_estimate_plus_the_floor():
    naive = PriorTracker(3, method="naive", solve_every=4, floor=0.3, training_prior=[2, 1, 1])
    decide(naive, [A, A, A, B])
    expected = 0.7 * np.array([0.75, 0.25, 0]) + 0.1
    assert naive.prior == pytest.approx(expected)
    assert naive.log_prior == pytest.approx(np.log(expected / [0.5, 0.25, 0.25]))


def test_em_sees_exactly_the_scores_in_its_window():
    logits = Simulator(5).stream(700, [0, 1])[0].astype(float)
    em = PriorTracker(5, method="em", window=300, solve_every=700, floor=0)
    decide(em, logits)
    probabilities = np.exp(logits[-300:]) / np.exp(logits[-300:]).sum(axis=1, keepdims=True)
    assert em.prior == pytest.approx(estimators.em(probabilities, np.full(5, 0.2)), abs=1e-5)


def test_an_unsure_decision_is_rejected_and_still_counted():
    picky = PriorTracker(3, method="naive", solve_every=2, floor=0, reject_below=0.6)
    unsure = picky.step([0.2, 0.0, 0.0])
    assert (unsure.index, unsure.raw_index, unsure.top[0][0]) == (None, 0, 0)
    assert picky.step(B).index == 1
    assert picky.prior == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 2}, "version 2"), ({"num_classes": 4}, "4 classes, not 3")]
)
def test_newer_or_foreign_state_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        PriorTracker(3).restore(PriorTracker(3).to_arrays() | change)


@pytest.mark.parametrize("method", ["naive", "auto"])
def test_a_class_made_impossible_leaves_the_restored_prior(method):
    old = PriorTracker(3, method=method)
    decide(old, [A, A, B] * 20)
    new = PriorTracker(3, method=method, rules=ClassRules(impossible=[0]))
    new.restore(old.to_arrays())
    assert new.prior[0] == 0
    assert new.prior.argmax() == new.step(A).index == 1


@pytest.mark.parametrize(("solve_every", "solves"), [(20, 5), (1, 100), ("10s", 4), ("1h", 0)])
def test_solves_keep_to_the_schedule(solve_every, solves):
    naive = PriorTracker(3, method="naive", solve_every=solve_every)
    for number in range(100):
        naive.observe(A, number / 2)
    assert naive.status.solves == solves


def test_time_alone_brings_a_solve_only_if_the_window_has_changed():
    naive = PriorTracker(3, method="naive", window="100s", solve_every="10s", floor=0)
    naive.observe(A, 0)
    naive.observe(B, 5)
    for time_s in range(10, 100, 10):
        naive.advance(time_s)
    assert naive.status.solves == 1
    naive.advance(102)
    assert naive.prior == pytest.approx([0, 1, 0])


def test_a_failed_solve_keeps_the_prior_and_is_told_without_flooding(monkeypatch, caplog):
    def fail(*_):
        raise SolveError("No answer.")

    naive = PriorTracker(3, method="naive", solve_every=1)
    naive.observe(A)
    before = naive.log_prior
    with monkeypatch.context() as patch, caplog.at_level(logging.WARNING):
        patch.setattr(estimators, "naive", fail)
        decide(naive, [B] * 100)
    assert naive.log_prior is before
    assert (naive.status.solves, naive.status.failed_solves) == (1, 100)
    assert len(caplog.messages) == 7
    assert caplog.messages[0] == "No answer. The last prior stays. Failed solves: 1."
    naive.observe(B)
    assert naive.prior.argmax() == 1


@pytest.fixture
def held_up():
    """An executor that is busy, and the call that lets it catch up."""
    release = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        executor.submit(release.wait)

        def catch_up():
            release.set()
            executor.submit(int).result()

        yield executor, catch_up
        release.set()


@pytest.mark.parametrize("method", ["naive", "em"])
def test_nothing_waits_for_a_solve_which_sees_the_window_of_its_start(method, held_up):
    executor, catch_up = held_up
    beside = PriorTracker(3, method=method, window=20, solve_every=700, executor=executor)
    decide(beside, [A] * 700 + [B] * 600)
    assert beside.status.solves == 0
    catch_up()
    beside.observe(B)
    assert beside.status.solves == 1
    assert beside.prior[0] > 0.95


def test_an_answer_for_a_window_that_has_since_expired_is_dropped(held_up):
    executor, catch_up = held_up
    beside = PriorTracker(3, method="naive", window="1m", executor=executor)
    for _ in range(20):
        beside.observe(A, 0)
    beside.observe(C, 100)
    catch_up()
    beside.advance(101)
    assert beside.prior == pytest.approx([1 / 3] * 3)
