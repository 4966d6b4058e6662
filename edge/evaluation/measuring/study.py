"""Every method on the same rows, beside the unadapted control and the true-prior oracle."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.errors import InputError
from edge.core.progress import track
from edge.evaluation.measuring.metrics import Decisions
from edge.evaluation.measuring.replay import NEED_CALIBRATION, Cost, Setting, measure_cost, replay
from edge.evaluation.measuring.splits import Splitting, stratified_share
from edge.evaluation.measuring.statistics import row_weights
from edge.evaluation.reading.sample import Sample
from edge.priors.calibration import Calibration
from edge.priors.scaling import row_blocks, softmax
from edge.priors.tracker import TOP_CLASSES

UNCALIBRATED, CONTROL, ORACLE = "uncalibrated", "none", "oracle"
PRIOR_SAMPLES = 400  # about as many as a plot has room for


@dataclass(frozen=True)
class Plan:
    setting: Setting
    splitting: Splitting | None  # None replays a recording in its own order
    calibration: str  # "model", "fit" in each split, or "none"
    site: Sequence[int] = ()  # if any, the only classes that the tracker meets


@dataclass(frozen=True, eq=False)
class Trial:
    """One split: a new tracker watches some rows in order, and some of those are scored."""

    calibration: Calibration | None
    watched: np.ndarray
    scored: np.ndarray  # a mask over `watched`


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
    if plan.splitting:
        sample = replace(sample, scores=replace(sample.scores, times=None))
    if plan.calibration == "none":
        methods = [method for method in methods if method not in NEED_CALIBRATION]
    present = _present(sample, plan)
    true_mix = np.bincount(
        sample.labels[present], row_weights(sample.units[present]), len(sample.scores.classes)
    )
    study = Study(sample, plan, {}, {}, true_mix / true_mix.sum(), {})
    parts = defaultdict(list)
    for number, trial in enumerate(_trials(sample, plan, present)):
        rows = trial.watched[trial.scored]
        truth = sample.labels[rows], sample.units[rows], np.full(len(rows), number)
        for name, ranked in _decide(study, trial, methods):
            parts[name].append((*ranked, *truth))
    for name, splits in parts.items():
        study.decisions[name] = Decisions(*map(np.concatenate, zip(*splits, strict=True)))
    return study


def _present(sample: Sample, plan: Plan) -> np.ndarray:
    """The labelled rows of the site's classes."""
    for index in plan.site:
        if index not in sample.labels:
            raise InputError(f"There is no photo of {sample.scores.classes[index]!r}.")
    return np.flatnonzero(np.isin(sample.labels, plan.site) if plan.site else sample.labelled)


def _trials(sample: Sample, plan: Plan, present: np.ndarray) -> Iterator[Trial]:
    """A split's three parts share no photo: one calibrates, one warms the tracker, one is scored.

    Warming on the photos that made H would hand `qp` and `inverse` the true mix.
    """
    calibration = sample.calibration if plan.calibration == "model" else None
    if plan.splitting is None:
        yield Trial(calibration, np.arange(len(sample.labels)), sample.labelled)
        return
    units, first = np.unique(sample.units[present], return_index=True)
    labels = sample.labels[present[first]]
    # Two studies are paired row by row, so how each warms must not move the scored rows.
    rng, order = (np.random.default_rng([plan.splitting.seed, stream]) for stream in (1, 2))
    for tested in track(plan.splitting.tests(labels), "Splits"):
        most = 0.5 if plan.calibration == "fit" else 1.0
        share = min(most, int(plan.setting.window) / np.count_nonzero(~tested))
        warming = units[~tested][stratified_share(labels[~tested], share, rng)]
        warm = rng.permutation(present[np.isin(sample.units[present], warming)])
        scored = order.permutation(present[np.isin(sample.units[present], units[tested])])
        if plan.calibration == "fit":
            rest = sample.labelled & ~np.isin(sample.units, np.r_[warming, units[tested]])
            logits = sample.scores.logits[rest]
            calibration = Calibration.fit(logits, sample.labels[rest], sample.training_prior)
        watched = np.r_[warm, scored]
        yield Trial(calibration, watched, np.arange(len(watched)) >= len(warm))


def _decide(
    study: Study, trial: Trial, methods: Sequence[str]
) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    """Each method's best classes and confidences for the trial's scored rows."""
    sample, calibration = study.sample, trial.calibration
    logits = sample.scores.logits[trial.watched[trial.scored]]
    if calibration:
        yield UNCALIBRATED, _ranked(logits)
        logits = logits / calibration.temperature + calibration.bias
    for method in methods:
        setting = replace(study.plan.setting, method=method)
        if method not in study.costs:
            study.costs[method] = measure_cost(sample, trial.watched, setting, calibration)
        yield method, _ranked(logits) if method == CONTROL else _tracked(study, trial, setting)
    with np.errstate(divide="ignore"):
        oracle = logits + np.log(study.true_mix / sample.training_prior)
    yield ORACLE, _ranked(oracle)


def _tracked(study: Study, trial: Trial, setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    steps = replay(study.sample, trial.watched, setting, trial.calibration)
    keeps_priors = not study.plan.splitting and setting == study.plan.setting
    if not study.plan.splitting:  # or the splits are what shows progress
        steps = iter(track(steps, f"Replaying {setting.method}", len(trial.watched)))
    stride = -(-len(trial.watched) // PRIOR_SAMPLES)
    tops, confidences = [], []
    for place, (decision, prior) in enumerate(steps):
        if trial.scored[place]:
            tops.append([index for index, _ in decision.top])
            confidences.append(decision.confidence)
        if keeps_priors and place % stride == 0:
            study.priors[place] = prior
    return np.array(tops), np.array(confidences)


def _ranked(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blocks = [scores[rows] for rows in row_blocks(scores)]
    tops = [np.argsort(-block, kind="stable")[:, :TOP_CLASSES].copy() for block in blocks]
    confidences = [softmax(block.astype(float)).max(axis=1) for block in blocks]
    return np.concatenate(tops), np.concatenate(confidences)
