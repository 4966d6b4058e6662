"""The mix v that best explains a histogram c: minimise ‖Hv − c‖² with v ≥ 0 and Σv = 1.

A site sees few of a model's classes, so OSQP is set up over a working set of them. The gradient
over all classes then shows whether any other belongs in the answer. docs/method.md says more.
"""

import ctypes
import math
import os
import signal
import threading
from types import SimpleNamespace

import numpy as np
import osqp
from osqp import ext_builtin
from scipy import sparse

from edge.core.errors import RunError

# The weight of a faint pull, ‖v − c‖². Where H cannot tell classes apart it leaves one answer,
# whatever the warm start. Elsewhere it moves a share by about a millionth.
RIDGE = 1e-6
TOLERANCE = 1e-12  # warm and cold answers differ by about TOLERANCE / RIDGE at the worst
# An answer that is only one estimate among several may be rougher, and is then found sooner.
SMALL_RIDGE, SMALL_TOLERANCE = 1e-3, 1e-8
ACCEPTED_GAP = 1e-7  # how far above the best objective an answer may provably be
MAX_ITERATIONS = 20_000  # a well-measured H needs a few hundred, and a singular one thousands
EVEN_RHO = 0.25  # the quickest step size when every class has a share
RHO_DRIFT = 0.25  # as a logarithm. A smaller change is not worth its factorisation
OWN_RHO_ITERATIONS = 500  # OSQP may then choose another. Sooner, its choice is often far slower
MAX_DESCENT_STEPS = 5_000  # as MAX_ITERATIONS, but each is a round of NumPy calls
NEGLIGIBLE = 1e-9  # a share that is only the solver's rounding
COMMON = 0.1  # the first working set: classes decided this often, relative to the commonest
FEW_CLASSES = 128  # a problem this small is solved as quickly as a part of it is chosen
SPARE_ROOM = 1.5  # a working set this much larger than is needed outlasts the window's noise
MAX_ROOM = 8  # and one this much larger is slower than setting up again
MAX_WORKING_SET = 1_024  # OSQP's factors are nearly dense, and their cost is this cubed

# OSQP takes over SIGINT while it runs. Two solves at once would restore each other's handler.
_osqp_running = threading.Lock()
# Its status misses a Ctrl-C that comes after its last iteration. Its own flag does not.
_osqp_saw_interrupt = getattr(ctypes.PyDLL(ext_builtin.__file__), "osqp_is_interrupted", int)


class SolveError(RunError):
    """No answer was found that is provably close to the best."""


class QpSolver:
    """Solves for one H and a changing histogram, from one thread at a time.

    >>> solver = QpSolver(sparse.csc_matrix([[0.9, 0.3], [0.1, 0.7]]))
    >>> solver.solve(np.array([0.75, 0.25])).round(4)
    array([0.75, 0.25])
    """

    def __init__(self, confusion: sparse.spmatrix) -> None:
        self._confusion = sparse.csc_matrix(confusion, dtype=float)
        self._transposed = self._confusion.T
        self._working: _WorkingSet | None = None
        self._last: np.ndarray | None = None
        self.setups = 0

    def solve(self, histogram: np.ndarray) -> np.ndarray:
        """The best mix. SolveError leaves the solver fit for the next histogram."""
        if not (np.isfinite(histogram).all() and histogram.any()):
            raise SolveError("The histogram is empty or not finite.")
        linear = -(self._transposed @ histogram + RIDGE * histogram)
        mix = self._by_working_set(histogram, linear)
        if mix is None or not self._gap(mix, linear) <= ACCEPTED_GAP:
            mix = self._by_descent(histogram, linear)
        if not (gap := self._gap(mix, linear)) <= ACCEPTED_GAP:
            self._working = self._last = None
            raise SolveError(f"The solver stopped up to {gap:.1g} above the best fit.")
        self._last = mix
        return mix

    def _gradient(self, mix: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Half of the objective's gradient, without forming HᵀH."""
        return self._transposed @ (self._confusion @ mix) + RIDGE * mix + linear

    def _gap(self, mix: np.ndarray, linear: np.ndarray) -> float:
        """By convexity, the objective is at most this far above its least value."""
        gradient = self._gradient(mix, linear)
        return float(2 * (gradient @ mix - gradient.min()))

    def _by_working_set(self, histogram: np.ndarray, linear: np.ndarray) -> np.ndarray | None:
        """OSQP's answer, or None if it takes more classes than a working set holds."""
        working, grown = self._working, False
        if self._last is None:
            working = self._set_up(histogram > COMMON * histogram.max(), histogram, linear)
        elif working is None or working.is_too_roomy(self._last):
            working = self._set_up(self._last > NEGLIGIBLE, self._last, linear)
        while working:
            mix = working.solve(linear)
            gradient = self._gradient(mix, linear)
            # At the optimum, no class has a lower gradient than those that have a share.
            needed = gradient < gradient[working.classes].min() - TOLERANCE
            if not needed.any():
                return mix
            # Only the first round drops classes, so the rounds cannot go in a circle.
            needed[working.classes if grown else mix > NEGLIGIBLE] = True
            working, grown = self._set_up(needed, mix, linear), True
        return None

    def _set_up(
        self, needed: np.ndarray, start: np.ndarray, linear: np.ndarray
    ) -> "_WorkingSet | None":
        """Keep the needed classes, and as spares those that are nearest to being needed."""
        size = max(int(SPARE_ROOM * np.count_nonzero(needed)), FEW_CLASSES)
        if 2 * size > len(needed):  # the whole problem is little dearer, and never outgrown
            size = len(needed)
        self._working = None
        if size <= MAX_WORKING_SET:
            order = np.argsort(np.where(needed, -np.inf, self._gradient(start, linear)))
            classes = np.sort(order[:size])
            self._working = _WorkingSet(self._confusion, classes, start)
            self.setups += 1
        return self._working

    def _by_descent(self, histogram: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Accelerated projected gradient, with restarts. It needs only products with H."""
        # HᵀH has no negative entry, so no eigenvalue exceeds its largest row sum.
        step = 1 / self._gradient(np.ones(len(linear)), np.zeros(len(linear))).max()
        mix, ahead, streak = histogram, histogram, 0
        for _ in range(MAX_DESCENT_STEPS):
            previous, mix = mix, _nearest_mix(ahead - step * self._gradient(ahead, linear))
            if np.abs(mix - ahead).max() < step * TOLERANCE:
                break
            streak = 0 if (ahead - mix) @ (mix - previous) > 0 else streak + 1
            ahead = mix + streak / (streak + 3) * (mix - previous)
        return mix


class _WorkingSet:
    """OSQP over some of the classes: factorised once, and warm from its last answer."""

    def __init__(self, confusion: sparse.spmatrix, classes: np.ndarray, start: np.ndarray) -> None:
        self.classes = classes
        columns, size = confusion[:, classes], len(classes)
        quadratic = columns.T @ columns + RIDGE * sparse.identity(size)
        self._rho = _best_rho(start[classes])
        self._osqp = _over_mixes(sparse.triu(quadratic, format="csc"), TOLERANCE, self._rho)
        self._osqp.warm_start(x=start[classes])

    def is_too_roomy(self, mix: np.ndarray) -> bool:
        used = int(np.count_nonzero(mix > NEGLIGIBLE))
        return len(self.classes) > max(2 * FEW_CLASSES, MAX_ROOM * used)

    def solve(self, linear: np.ndarray) -> np.ndarray:
        """The best mix of these classes, with a zero for each of the others."""
        self._osqp.update(q=linear[self.classes])
        result = _run(self._osqp)
        mix = np.zeros(len(linear))
        mix[self.classes] = np.maximum(result.x, 0.0)
        rho = _best_rho(mix[self.classes])
        if result.info.rho_updates or abs(math.log(rho / self._rho)) > RHO_DRIFT:
            self._osqp.update_settings(rho=rho)
            self._rho = rho
        return mix / mix.sum()


class SmallSolver:
    """Solves for a small, dense H that changes with the histogram, from one thread at a time.

    >>> SmallSolver(2).solve(np.array([[0.9, 0.3], [0.1, 0.7]]), np.array([0.75, 0.25])).round(4)
    array([0.75, 0.25])
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._osqp: osqp.OSQP | None = None
        self._columns, self._rows = np.tril_indices(size)  # This is P's upper half, by columns.

    def solve(self, confusion: np.ndarray, histogram: np.ndarray) -> np.ndarray:
        """The best mix. It does not depend on earlier solves, beyond the tolerance."""
        if self._osqp is None:
            self._osqp = self._set_up()
        quadratic = np.einsum("ij,ik->jk", confusion, confusion) + SMALL_RIDGE * np.eye(self._size)
        linear = -(histogram @ confusion + SMALL_RIDGE * histogram)
        self._osqp.update(Px=quadratic[self._rows, self._columns], q=linear)
        result = _run(self._osqp)
        if not result.info.status.startswith("solved"):
            self._osqp = None
            raise SolveError(f"The solver stopped with the status {result.info.status!r}.")
        mix = np.maximum(result.x, 0.0)
        return mix / mix.sum()

    def _set_up(self) -> osqp.OSQP:
        pattern = sparse.csc_matrix(np.triu(np.ones((self._size, self._size))))
        return _over_mixes(pattern, SMALL_TOLERANCE, EVEN_RHO)


def _over_mixes(quadratic: sparse.csc_matrix, tolerance: float, rho: float) -> osqp.OSQP:
    """OSQP, set up for shares that sum to 1. `quadratic` is the upper half of P."""
    size = quadratic.shape[0]
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(
        P=quadratic,
        q=np.zeros(size),
        A=sparse.vstack([sparse.csc_matrix(np.ones(size)), sparse.identity(size)], format="csc"),
        l=np.r_[1.0, np.zeros(size)],
        u=np.r_[1.0, np.full(size, np.inf)],
        verbose=False,
        eps_abs=tolerance,
        eps_rel=0.0,
        max_iter=MAX_ITERATIONS,
        scaling=0,  # Shares and H are already of one scale.
        rho=rho,
        adaptive_rho_interval=OWN_RHO_ITERATIONS,
        sigma=RIDGE / 1_000,  # Otherwise OSQP's own damping would outweigh the ridge.
    )
    return solver


def _run(solver: osqp.OSQP) -> SimpleNamespace:
    """Solve, and hand any Ctrl-C on to the handler that it was meant for."""
    while True:
        with _osqp_running:
            result = solver.solve(raise_error=False)
            if result.info.status != "interrupted" and not _osqp_saw_interrupt():
                return result
        os.kill(os.getpid(), signal.SIGINT)


def _best_rho(mix: np.ndarray) -> float:
    """OSQP's step size. The more shares are held at zero, the stiffer it must be."""
    return EVEN_RHO * math.sqrt(len(mix) / max(int(np.count_nonzero(mix > NEGLIGIBLE)), 1))


def _nearest_mix(point: np.ndarray) -> np.ndarray:
    """The distribution that is nearest to `point`."""
    shifts = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - shifts.max(), 0.0)
