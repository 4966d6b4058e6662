"""Learning a site's mix of classes from a classifier's scores."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from edge.core.errors import InputError, suggest
from edge.core.limits import MAX_CLASSES, MAX_WINDOW_DECISIONS, MAX_WINDOW_S
from edge.core.records import TrackerStatus
from edge.core.span import Span
from edge.priors import METHODS
from edge.priors.auto import Auto
from edge.priors.calibration import Calibration
from edge.priors.checks import Arrays, SavedTracker, numbers
from edge.priors.clock import Clock
from edge.priors.method import Estimate, Method
from edge.priors.published import Em, Inverse, Naive, Qp
from edge.priors.rules import ClassRules, Site
from edge.priors.schedule import Schedule
from edge.priors.window import Window

FORMAT_VERSION = 1
TOP_CLASSES = 5  # as many as the engine returns
BLANK_LEAD = 0.02  # in nats: two classes at 51 and 49 % are no evidence for either
NEVER_SEEN_S = -float(MAX_WINDOW_S)  # The clock starts at 0, so this is long before any picture.
METHOD_TYPES = dict(zip(METHODS, (Method, Naive, Inverse, Qp, Em, Auto), strict=True))

Ranking = tuple[tuple[int, float], ...]  # (index, confidence), best first


@dataclass(frozen=True)
class Decision:
    """One decision. `index` is None if it was rejected; `top` still says what came closest."""

    index: int | None
    raw_index: int  # the decision without the prior
    confidence: float
    top: Ranking


class PriorTracker:
    """Learns the mix of classes from a classifier's scores, and decides under it.

    >>> tracker = PriorTracker(3)
    >>> for _ in range(100):
    ...     _ = tracker.observe([4.0, 0.0, 0.0])
    >>> decision = tracker.step([1.0, 1.2, 0.0])
    >>> decision.raw_index, decision.index
    (1, 0)

    `window` and `solve_every` are counts of decisions or durations such as "15m", and a duration
    window holds at most `capacity` decisions. `floor` is the share of the prior that is spread
    over all classes. With an `executor`, solves run on it and no call waits for one.
    One thread drives a tracker; any thread may read `prior`, `log_prior` and `status`.
    """

    def __init__(
        self,
        num_classes: int,
        calibration: Calibration | None = None,
        method: str = "auto",
        window: int | str | Span = 1000,
        solve_every: int | str | Span = 20,
        *,
        capacity: int = 100_000,
        floor: float = 0.02,
        training_prior: ArrayLike | None = None,
        rules: ClassRules | None = None,
        reject_below: float | None = None,
        executor: Executor | None = None,
    ) -> None:
        _check_count("num_classes", num_classes, 2, MAX_CLASSES)
        _check_count("capacity", capacity, 1, MAX_WINDOW_DECISIONS)
        _check_share("floor", floor)
        _check_share("reject_below", reject_below or 0)
        if method not in METHODS:
            raise InputError(
                f"There is no method {method!r}, only {', '.join(METHODS)}."
                + suggest(str(method), METHODS)
            )
        if calibration is not None and calibration.num_classes != num_classes:
            raise InputError(
                f"The calibration has {calibration.num_classes} classes, not {num_classes}."
            )
        if calibration is not None and training_prior is None:
            training_prior = calibration.training_prior

        self.num_classes, self.method, self.reject_below = int(num_classes), method, reject_below
        self.window, self.solve_every = _span("window", window), _span("solve_every", solve_every)
        self.inverse_temperature = 1 / calibration.temperature if calibration else 1.0
        self._bias = calibration.bias if calibration else np.zeros(num_classes)
        self._site = Site(self.num_classes, training_prior, rules or ClassRules())
        self._calibration, self._floor = calibration, floor
        self._capacity, self._executor = int(capacity), executor
        self._clock, self._window, self._schedule, self._method = self._new_parts()
        self._skipped = 0  # These pictures were decided, but the method did not count them.
        self._seen_s = NEVER_SEEN_S  # The last picture came at this time on the clock.
        self._applied: Estimate | None = None
        self._publish()

    @property
    def prior(self) -> np.ndarray:
        """The estimated mix of classes, floor included. `auto` may act on only a part of it."""
        return self._prior

    @property
    def log_prior(self) -> np.ndarray:
        """What the engine adds to logits × `inverse_temperature`. Each change is a new array."""
        return self._log_prior

    @property
    def status(self) -> TrackerStatus:
        estimate = self._method.estimate
        return TrackerStatus(
            estimate.state,
            float(estimate.memory),
            float(estimate.trust),
            self._window.end + self._skipped,
            self._schedule.solves,
            self._schedule.failures,
            bool(estimate.uneven_training),
            estimate.leader,
        )

    @property
    def revision(self) -> tuple[int, int, float]:
        """Changes whenever a saved copy goes out of date, which the passing of time can cause."""
        is_ageing = self.window.duration_s and len(self._window)
        decisions = self._window.end + self._skipped
        return self._window.first, decisions, self._clock.elapsed_s if is_ageing else 0.0

    def step(self, logits: ArrayLike, time_s: float | None = None) -> Decision:
        """Decide under the present prior, then learn from the scores."""
        logits = self._checked(logits)
        self.advance(time_s)
        decision = self.judge(rank(logits * self.inverse_temperature + self._log_prior), logits)
        self._learn(logits, time_s)
        return decision

    def judge(self, top: Ranking, logits: np.ndarray) -> Decision:
        """Apply the rules to an engine's own ranking of `logits`. Nothing is learnt."""
        tempered = logits * self.inverse_temperature
        raw_index = int((tempered + self._bias).argmax())
        if top[0][0] != raw_index and top[0][0] in self._site.protected:
            top = rank(tempered + self._unprotected)  # protection keeps decisions, and takes none
        index, confidence = top[0]
        least = self._site.thresholds.get(index, self.reject_below)
        unsure = least and (confidence < least or _is_blank(tempered))
        return Decision(None if unsure else index, raw_index, confidence, top)

    def observe(self, logits: ArrayLike, time_s: float | None = None) -> int:
        """Learn from the scores without deciding. Returns the unadapted decision."""
        logits = self._checked(logits)
        self._pass_time(time_s)
        return self._learn(logits, time_s)

    def raw_index(self, logits: ArrayLike) -> int:
        """The unadapted decision. Nothing is learnt."""
        return int(self._unadapted(self._checked(logits)).argmax())

    def advance(self, time_s: float | None) -> None:
        """Let time pass with no decision: old ones expire, and a solve that is due runs."""
        self._pass_time(time_s)
        self._solve_if_due()
        self._publish()

    def to_arrays(self) -> Arrays:
        """Everything that has been learned, as plain arrays for `numpy.savez` and `restore`."""
        arrays = {
            "version": np.array(FORMAT_VERSION),
            "num_classes": np.array(self.num_classes),
            "method": np.array(METHODS.index(self.method)),
            "skipped": np.array(self._skipped),
            "seen_s": np.array(self._seen_s),
        }
        for part in (self._clock, self._window, self._schedule, self._method):
            arrays |= part.to_arrays()
        return arrays

    def restore(
        self,
        arrays: Mapping[str, np.ndarray],
        time_s: float | None = None,
        *,
        sources: Sequence[int] | None = None,
    ) -> None:
        """Carry on from `to_arrays`, keeping what fits this tracker's window and method.

        With `time_s`, the saved stream ends at that moment, as after a restart on another clock.
        If the classes have changed, `sources` gives each one's saved index, or −1 if it is new.
        """
        saved = SavedTracker(arrays, FORMAT_VERSION, sources)
        if saved.num_classes != self.num_classes:
            raise InputError(
                f"The tracker's state has {saved.num_classes} classes, not {self.num_classes}."
            )
        clock, window, schedule, method = self._new_parts()
        clock.restore(saved, time_s)
        window.restore(saved)
        window.expire(clock.elapsed_s)
        schedule.restore(saved)
        method.restore(saved)
        whole = len(window) == len(saved.array("window_classes", None))
        unchanged = whole and saved.count("method") == METHODS.index(self.method)
        skipped, seen_s = 0, NEVER_SEEN_S
        if "skipped" in saved:
            skipped, seen_s = saved.count("skipped"), saved.number("seen_s", low=NEVER_SEEN_S)
        self._clock, self._window, self._schedule, self._method = clock, window, schedule, method
        self._skipped, self._seen_s = skipped, seen_s
        if not unchanged:
            method.accept(None)
            self._solve()
        method.refresh()
        self._publish()

    def _new_parts(self) -> tuple[Clock, Window, Schedule, Method]:
        window = Window(self.num_classes, self.window, self._capacity)
        method = METHOD_TYPES[self.method](window, self._site, self._calibration, self._floor)
        return Clock(), window, Schedule(window, self.solve_every, self._executor), method

    def _checked(self, logits: ArrayLike) -> np.ndarray:
        logits = numbers(logits, "The logits")
        if logits.shape not in ((self.num_classes,), (1, self.num_classes)):
            raise InputError(f"Expected {self.num_classes} logits, not the shape {logits.shape}.")
        return logits.astype(np.float64, copy=False).ravel()

    def _pass_time(self, time_s: float | None) -> None:
        if time_s is None:
            if self.window.duration_s or self.solve_every.duration_s:
                raise InputError("time_s is needed when window or solve_every is a duration.")
            return
        self._clock.tick(time_s)
        first = self._window.first
        self._window.expire(self._clock.elapsed_s)
        if self._window.first != first:
            self._method.forget()
            if self._schedule.lapse(self._clock.elapsed_s):
                self._method.accept(None)

    def _unadapted(self, logits: np.ndarray) -> np.ndarray:
        return logits * self.inverse_temperature + self._bias

    def _learn(self, logits: np.ndarray, time_s: float | None) -> int:
        scores = self._unadapted(logits)
        raw_index = int(scores.argmax())
        gap_s = math.inf if time_s is None else self._clock.elapsed_s - self._seen_s
        self._seen_s = self._clock.elapsed_s
        if self._method.admits(scores, gap_s):
            self._window.add(raw_index, self._clock.elapsed_s)
            self._method.learn(scores)
        else:
            self._skipped += 1
        self._solve_if_due()
        self._publish()
        return raw_index

    def _solve_if_due(self) -> None:
        self._collect()
        if self._schedule.due(self._clock.elapsed_s, self._method.least_between_solves()):
            self._solve()

    def _solve(self) -> None:
        if len(self._window) and (problem := self._method.problem()):
            self._schedule.start(problem, self._clock.elapsed_s)
            self._collect()

    def _collect(self) -> None:
        if (solution := self._schedule.collect()) is not None:
            self._method.accept(solution)

    def _publish(self) -> None:
        """Replace what readers see, each value whole."""
        estimate = self._method.estimate
        if estimate is not self._applied:
            shift = self._site.enforce(estimate.shift)
            self._unprotected = self._bias + shift
            log_prior = (self._bias + self._site.protect(shift)).astype(np.float32)
            log_prior.flags.writeable = estimate.prior.flags.writeable = False
            if self._applied is None or (log_prior != self._log_prior).any():
                self._log_prior: np.ndarray = log_prior
            self._applied, self._prior = estimate, estimate.prior


def _is_blank(scores: np.ndarray) -> bool:
    """Whether the scores favour no class, so that any confidence would be the prior's alone."""
    lead = -math.log(np.exp(scores - scores.max()).mean())  # from 0 up to log K
    return lead < BLANK_LEAD + math.log(len(scores) / 2) / 4  # the most of many leads by chance


def rank(fused: np.ndarray) -> Ranking:
    """The top few classes, best first. A tie goes to the lower index, as in the engine."""
    left, top = fused - fused[fused.argmax()], []
    total = float(np.exp(left).sum())
    for _ in range(min(TOP_CLASSES, len(fused))):
        index = int(left.argmax())
        top.append((index, math.exp(left[index]) / total))
        left[index] = -np.inf
    return tuple(top)


def _span(name: str, value: int | str | Span) -> Span:
    try:
        return Span.parse(value)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _check_count(name: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, Integral) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")


def _check_share(name: str, value: float) -> None:
    if not 0 <= numbers(value, name) <= 1:
        raise InputError(f"{name} must be from 0 to 1, not {value!r}.")
