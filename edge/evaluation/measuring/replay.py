"""Runs recorded scores through a real decider, as the live loop would have."""

import time
import tracemalloc
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.span import Span
from edge.decide.decider import Decider, LabelledDecision
from edge.evaluation.reading.sample import Sample
from edge.priors.calibration import Calibration

NEED_CALIBRATION = ("inverse", "qp")
COST_DECISIONS = 1_000  # fills the default window


@dataclass(frozen=True)
class Setting:
    """The tracker's keys that a replay can vary. The defaults are those of a run."""

    method: str = "auto"
    window: int | str = 1000
    solve_every: int | str = 20

    def __str__(self) -> str:
        if self.method == "none":
            return self.method
        return f"{self.method} (window {self.window}, solve every {self.solve_every})"


@dataclass(frozen=True)
class Cost:
    cpu_ms: float  # a decision, with its share of the solves
    peak_bytes: int


def replay(
    sample: Sample, rows: Iterable[int], setting: Setting, calibration: Calibration | None
) -> Iterator[tuple[LabelledDecision, np.ndarray]]:
    """Each row's decision from a cold start, and the prior that it was made under."""
    logits, times = sample.scores.logits, sample.scores.times
    decider = Decider(
        sample.scores.classes,
        calibration,
        **vars(setting),
        training_prior=sample.training_prior,
        rules=None if setting.method == "none" else sample.rules,
    )
    for row in rows:
        time_s = None if times is None else float(times[row])
        decider.tracker.advance(time_s)
        prior = decider.tracker.prior
        yield decider.step(logits[row], time_s=time_s), prior


def measure_cost(
    sample: Sample, rows: np.ndarray, setting: Setting, calibration: Calibration | None
) -> Cost:
    """Two short replays, since tracing memory slows the code that is traced."""
    rows = rows[:COST_DECISIONS]
    start_s = time.thread_time()
    count = sum(1 for _ in replay(sample, rows, setting, calibration))
    cpu_ms = 1000 * (time.thread_time() - start_s) / count
    tracemalloc.start()
    try:
        for _ in replay(sample, rows, setting, calibration):
            pass
        return Cost(cpu_ms, tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


def check_spans(spans: Iterable[int | str], has_times: bool) -> None:
    for span in spans:
        if Span.parse(span).duration_s and not has_times:
            raise InputError(
                f"{span} is a duration, which needs a recording with 'times', replayed in order. "
                "Give a count of decisions."
            )
