"""Every method on the same rows, beside the unadapted control and the true-prior oracle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.progress import track
from edge.evaluation.measuring.metrics import NO_CLASS, Decisions
from edge.evaluation.measuring.replay import (
    NEED_CALIBRATION,
    Answer,
    Cost,
    Setting,
    measure_cost,
    replay,
)
from edge.evaluation.measuring.statistics import row_weights
from edge.evaluation.measuring.trials import Plan, Trial, make_trials, present_rows
from edge.evaluation.reading.sample import Sample
from edge.priors.tracker import TOP_CLASSES, rank

UNCALIBRATED, CONTROL, LESSONS, ORACLE = "uncalibrated", "none", "lessons", "oracle"
PRIOR_SAMPLES = 400  # about as many as a plot has room for


@dataclass(frozen=True, eq=False)
class Study:
    sample: Sample
    plan: Plan
    decisions: dict[str, Decisions]
    costs: dict[str, Cost]
    true_mix: np.ndarray
    priors: dict[int, np.ndarray]  # by row, for a recording under the plan's own method


def run_study(sample: Sample, plan: Plan, methods: Sequence[str]) -> Study:
    """`methods` that need a calibration are left out if the plan has none."""
    if not plan.in_order:
        sample = replace(sample, scores=replace(sample.scores, times=None))
    if plan.calibration == "none":
        methods = [method for method in methods if method not in NEED_CALIBRATION]
    present = present_rows(sample, plan)
    counts = np.bincount(
        sample.labels[present], row_weights(sample.units[present]), len(sample.classes)
    )
    study = Study(sample, plan, {}, {}, counts / counts.sum(), {})
    parts = defaultdict(list)
    trials = make_trials(sample, plan)
    for trial in track(trials, "Splits") if plan.splitting else trials:
        for name, answers in _replays(study, trial, methods):
            if not plan.splitting:
                answers = iter(track(answers, f"Replaying {name}", len(trial.watched)))
            parts[name].append(decisions_of(sample, trial, answers))
    study.decisions.update({name: Decisions.joined(each) for name, each in parts.items()})
    return study


def decisions_of(sample: Sample, trial: Trial, answers: Iterable[Answer]) -> Decisions:
    """From an answer for each of the trial's watched rows."""
    count, scored = len(trial.watched), trial.scored
    top = np.full((count, min(TOP_CLASSES, len(sample.classes))), NO_CLASS)
    confidence, blank = np.zeros(count), np.zeros(count, bool)
    for place, answer in enumerate(answers):
        top[place, : len(answer.top)] = answer.top
        confidence[place], blank[place] = answer.confidence, answer.is_blank
    rows = trial.watched[scored]
    return Decisions(
        top[scored],
        confidence[scored],
        sample.labels[rows],
        sample.units[rows],
        splits=np.zeros(len(rows), int),
        blank=blank[scored],
        unnamed=sample.unnamed,
        unlabelled=top[~sample.labelled[trial.watched], 0],
    )


def _replays(
    study: Study, trial: Trial, methods: Sequence[str]
) -> Iterator[tuple[str, Iterator[Answer]]]:
    sample, plan, rows, calibration = study.sample, study.plan, trial.watched, trial.calibration
    if calibration:
        yield UNCALIBRATED, replay(sample, rows, Setting(CONTROL), None)
    for method in methods:
        setting = replace(plan.setting, method=method)
        if method not in study.costs:
            study.costs[method] = measure_cost(sample, rows, setting, calibration)
        answers = replay(sample, rows, setting, calibration)
        if plan.in_order and setting == plan.setting:
            answers = _keeping_priors(answers, study.priors, len(rows))
        yield method, answers
    if plan.in_order and sample.has_lessons:
        yield LESSONS, replay(sample, rows, plan.setting, calibration, with_lessons=True)
    if not sample.is_biased:  # or the true mix is not known
        yield ORACLE, _oracle(study, trial)


def _keeping_priors(
    answers: Iterable[Answer], priors: dict[int, np.ndarray], count: int
) -> Iterator[Answer]:
    stride = -(-count // PRIOR_SAMPLES)
    for row, answer in enumerate(answers):
        if row % stride == 0:
            priors[row] = answer.prior
        yield answer


def _oracle(study: Study, trial: Trial) -> Iterator[Answer]:
    """No device knows the true mix, so this alone is not decided through `Decider`."""
    sample, calibration = study.sample, trial.calibration
    prior = np.maximum(study.true_mix[: len(sample.scores.classes)], np.finfo(float).tiny)
    temperature, bias = (calibration.temperature, calibration.bias) if calibration else (1, 0)
    shift = bias + np.log(prior / sample.training_prior)
    for row in trial.watched:
        top = rank(sample.scores.logits[row] / temperature + shift)
        yield Answer([index for index, _ in top], top[0][1], False, prior)
