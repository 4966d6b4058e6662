"""Runs recorded scores through a real decider, as the live loop would have."""

import time
import tracemalloc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.core.errors import InputError
from edge.core.lessons import Lesson
from edge.core.span import Span
from edge.decide.decider import Decider
from edge.decide.learner import Learner
from edge.evaluation.reading.sample import Sample
from edge.priors.calibration import Calibration
from edge.store.scores import UNKNOWN

NEED_CALIBRATION = ("inverse", "qp")
LEAST_THRESHOLD = 1e-9  # rejects only what every `reject_below` would
# Each batch of lessons costs a fit. Batches of this share of those given keep long histories quick.
LESSON_BATCH = 0.02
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


class Answer(NamedTuple):
    top: Sequence[int]  # the best few of the sample's classes
    confidence: float
    is_blank: bool  # the device would reject it under any threshold above 0
    prior: np.ndarray  # that it was decided under


def replay(
    sample: Sample,
    rows: Iterable[int],
    setting: Setting,
    calibration: Calibration | None,
    with_lessons: bool = False,
) -> Iterator[Answer]:
    """Each row's answer, from a cold start.

    With lessons, a row's label is taught after its visit is over, so no visit gains from its own.
    """
    scores = sample.scores
    decider = _new_decider(sample, setting, calibration, with_lessons)
    embeddings = scores.embeddings if with_lessons else None
    known = len(scores.classes)
    others = {name: index for index, name in enumerate(sample.classes) if index >= known}
    lessons: list[Lesson] = []  # that have yet to be given
    visit = None
    for row in rows:
        if sample.units[row] != visit and len(lessons) > LESSON_BATCH * len(decider.learner):
            for lesson in lessons:
                decider.learner.apply(lesson)
            lessons.clear()
        visit = sample.units[row]
        time_s = None if scores.times is None else float(scores.times[row])
        decider.tracker.advance(time_s)
        prior = decider.tracker.prior
        embedding = None if embeddings is None else embeddings[row]
        decision = decider.step(scores.logits[row], embedding, time_s)
        if decision.observation and sample.labels[row] != UNKNOWN:
            name = sample.classes[sample.labels[row]]
            lessons.append(Lesson(str(row), name, decision.observation))
        top = [k if k < known else others[decision.classes.labels[k]] for k, _ in decision.top]
        yield Answer(top, decision.confidence, decision.index is None, prior)


def _new_decider(
    sample: Sample, setting: Setting, calibration: Calibration | None, with_lessons: bool
) -> Decider:
    # The calibration's arrays also describe the model's photos, which the lessons are held against.
    arrays = sample.scores.calibration if with_lessons and calibration else {}
    learner = Learner.from_arrays(sample.scores.classes, arrays)
    learner.apply(sample.naming)
    return Decider(
        sample.scores.classes,
        calibration,
        **vars(setting),
        learner=learner,
        training_prior=sample.training_prior,
        rules=None if setting.method == "none" else sample.rules,
        reject_below=LEAST_THRESHOLD,
    )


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
