import doctest
import subprocess
import sys
import tracemalloc

import cvxpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from edge.priors import estimators, solver
from edge.priors.solver import QpSolver, SmallSolver, SolveError


def measured_confusion(rng, classes, photos=20, accuracy=0.7):
    """With few photos or a low accuracy it is singular, as real ones are."""
    truth = np.repeat(np.arange(classes), photos)
    wrong = rng.integers(classes, size=(classes, 5))[truth, rng.integers(5, size=len(truth))]
    decided = np.where(rng.random(len(truth)) < accuracy, truth, wrong)
    cells = np.full(len(truth), 1 / photos), (decided, truth)
    return sparse.csc_matrix(cells, shape=(classes, classes))


def histogram_of(rng, confusion, present, window=500, strays=0.02):
    expected = np.asarray(confusion[:, present].mean(axis=1)).ravel()
    return rng.multinomial(window, (1 - strays) * expected + strays / len(expected)) / window


def objective(confusion, mix, histogram):
    return np.sum((confusion @ mix - histogram) ** 2)


def clarabel_objective(confusion, histogram):
    mix = cvxpy.Variable(len(histogram), nonneg=True)
    error = cvxpy.sum_squares(confusion @ mix - histogram)
    return cvxpy.Problem(cvxpy.Minimize(error), [cvxpy.sum(mix) == 1]).solve("CLARABEL")


problems = given(
    seed=st.integers(0, 2**32 - 1),
    classes=st.sampled_from([2, 3, 10, 60, 300]),
    photos=st.sampled_from([1, 2, 20]),
    accuracy=st.sampled_from([0.2, 0.7, 1.0]),
)


@problems
def test_agrees_with_clarabel_warm_or_cold(seed, classes, photos, accuracy):
    rng = np.random.default_rng(seed)
    confusion = measured_confusion(rng, classes, photos, accuracy)
    warm = QpSolver(confusion)
    for _ in range(3):
        present = rng.choice(classes, rng.integers(1, min(classes, 40) + 1), replace=False)
        histogram = histogram_of(rng, confusion, present)
        mix = warm.solve(histogram)
    assert mix.min() >= 0
    assert mix.sum() == pytest.approx(1)
    assert objective(confusion, mix, histogram) <= clarabel_objective(confusion, histogram) + 1e-7
    assert mix == pytest.approx(QpSolver(confusion).solve(histogram), abs=1e-5)


@given(seed=st.integers(0, 2**32 - 1))
@pytest.mark.slow
def test_osqp_copes_alone_with_a_calibration_of_only_the_sites_classes(seed):
    """The other columns are the identity, so hundreds of classes tie at or near zero."""
    rng = np.random.default_rng(seed)
    site = measured_confusion(rng, 20, photos=4)[:, :10]
    confusion = sparse.hstack([sparse.eye(1_000, 20) @ site, sparse.eye(1_000, 990, k=-10)]).tocsc()
    qp = QpSolver(confusion)
    qp._by_descent = None
    for window in (20, 40, 60):
        histogram = histogram_of(rng, confusion, range(10), window)
        assert objective(confusion, qp.solve(histogram), histogram) <= 1e-7 + objective(
            confusion, estimators.inverse(histogram, confusion), histogram
        )


def test_classes_that_h_cannot_tell_apart_share_alike_whatever_came_before():
    confusion = sparse.csc_matrix([[1.0, 1.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
    warm = QpSolver(confusion)
    warm.solve(np.array([0.0, 1.0, 0.0]))
    assert warm.solve(np.array([0.6, 0.0, 0.4])) == pytest.approx([0.6, 0.0, 0.4], abs=1e-4)


@pytest.mark.parametrize(("classes", "most_setups"), [(100, 1), (250, 1), (1_000, 10)])
def test_stays_set_up_at_a_steady_site_and_prints_nothing(classes, most_setups, capfd):
    rng = np.random.default_rng(0)
    confusion = measured_confusion(rng, classes)
    qp, histogram = QpSolver(confusion), histogram_of(rng, confusion, range(10), strays=0)
    for _ in range(50):
        histogram = 0.98 * histogram + 0.02 * histogram_of(rng, confusion, range(10), 20, strays=0)
        qp.solve(histogram)
    assert 1 <= qp.setups <= most_setups
    assert capfd.readouterr() == ("", "")


def test_too_many_classes_for_a_working_set_give_the_same_answer(monkeypatch):
    rng = np.random.default_rng(1)
    confusion = measured_confusion(rng, 300)
    histogram = histogram_of(rng, confusion, range(300))
    expected = QpSolver(confusion).solve(histogram)
    monkeypatch.setattr(solver, "MAX_WORKING_SET", 50)
    descending = QpSolver(confusion)
    assert descending.solve(histogram) == pytest.approx(expected, abs=1e-9)
    assert descending.setups == 0


@pytest.mark.parametrize("present", [30, 10_000])
def test_ten_thousand_classes_need_no_dense_matrix(present):
    rng = np.random.default_rng(2)
    confusion = measured_confusion(rng, 10_000)
    histogram = histogram_of(rng, confusion, range(present), window=20_000)
    tracemalloc.start()
    mixes = QpSolver(confusion).solve(histogram), estimators.inverse(histogram, confusion)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10_000**2 / 4  # a quarter of a byte a cell
    assert objective(confusion, mixes[0], histogram) <= objective(confusion, mixes[1], histogram)


def test_a_failed_solve_says_so_and_the_next_one_works(monkeypatch):
    confusion = measured_confusion(np.random.default_rng(3), 50)
    qp, histogram = QpSolver(confusion), confusion @ np.eye(50)[4]
    with pytest.raises(SolveError, match="not finite"):
        qp.solve(np.full(50, np.nan))
    with monkeypatch.context() as patch:
        patch.setattr(solver, "MAX_ITERATIONS", 2)
        assert qp.solve(histogram)[4] == pytest.approx(1, abs=1e-4)  # the descent takes over
        qp = QpSolver(confusion)
        patch.setattr(solver, "MAX_DESCENT_STEPS", 2)
        with pytest.raises(SolveError, match="above the best fit"):
            qp.solve(histogram)
    assert qp.solve(histogram)[4] == pytest.approx(1, abs=1e-4)


INTERRUPTED = """
import os, signal, threading, time
import numpy as np
from scipy import sparse
from edge.priors.solver import QpSolver

def solve_for_ever():
    rng = np.random.default_rng(0)
    qp = QpSolver(sparse.csc_matrix(rng.dirichlet(np.full(120, 0.1), 120).T))
    while True:
        qp.solve(rng.dirichlet(np.ones(120)))

heard = []
signal.signal(signal.SIGINT, lambda *_: heard.append(True))
for _ in range(2):
    threading.Thread(target=solve_for_ever, daemon=True).start()
for sent in range(1, 21):
    time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
    while len(heard) < sent:
        time.sleep(0.001)
os._exit(0)
"""


def test_every_ctrl_c_during_a_solve_reaches_the_program():
    """A swallowed signal leaves the child waiting for it."""
    subprocess.run([sys.executable, "-c", INTERRUPTED], check=True, timeout=120)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(2, 30))
def test_the_small_solver_follows_a_changing_h(seed, classes):
    rng, small = np.random.default_rng(seed), SmallSolver(classes)
    for _ in range(2):
        confusion = 0.7 * np.eye(classes) + 0.3 * rng.dirichlet(np.ones(classes), classes).T
        histogram = rng.dirichlet(np.full(classes, 0.3))
        exact = QpSolver(sparse.csc_matrix(confusion)).solve(histogram)
        assert small.solve(confusion, histogram) == pytest.approx(exact, abs=1e-3)


def test_the_example():
    assert doctest.testmod(solver) == (0, 3)
