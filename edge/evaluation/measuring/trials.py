"""Which rows a new decider watches, in what order, and which of them are scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.decide.calibrating import helpful_calibration
from edge.evaluation.measuring.replay import Setting
from edge.evaluation.measuring.splits import Splitting, stratified_share
from edge.evaluation.reading.sample import Sample
from edge.priors.calibration import Calibration

# A small set is replayed in several orders, since the luck of one order would show in the result.
MAX_ORDERS, ENOUGH_DECISIONS = 5, 1_000


@dataclass(frozen=True)
class Plan:
    """By default every row is scored from a cold start, as in a run."""

    setting: Setting
    calibration: str  # "model", "fit" in each split, or "none"
    in_order: bool = False  # a recording's rows stay as they came, and others are shuffled
    splitting: Splitting | None = None  # scores some rows after others have warmed the tracker
    site: Sequence[int] = ()  # if any, the only classes that the tracker meets
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Trial:
    calibration: Calibration | None
    watched: np.ndarray  # rows, in order
    scored: np.ndarray  # a mask over `watched`


def present_rows(sample: Sample, plan: Plan) -> np.ndarray:
    """The labelled rows of the site's classes."""
    for index in plan.site:
        if index not in sample.labels:
            raise InputError(f"There is no photo of {sample.classes[index]!r}.")
    return np.flatnonzero(np.isin(sample.labels, plan.site) if plan.site else sample.labelled)


def make_trials(sample: Sample, plan: Plan) -> Iterator[Trial]:
    calibration = sample.calibration if plan.calibration == "model" else None
    present = present_rows(sample, plan)
    if plan.in_order:
        yield Trial(calibration, np.arange(len(sample.labels)), sample.labelled)
    elif plan.splitting:
        yield from _splits(sample, plan, plan.splitting, present, calibration)
    else:
        rng = np.random.default_rng(plan.seed)
        for _ in range(min(MAX_ORDERS, -(-ENOUGH_DECISIONS // len(present)))):
            yield Trial(calibration, rng.permutation(present), np.ones(len(present), bool))


def fit_calibration(sample: Sample, withheld_units: np.ndarray) -> Calibration:
    """The calibration that `edge calibrate` would make from all the other labelled rows."""
    rows = np.flatnonzero(sample.of_known_classes & ~np.isin(sample.units, withheld_units))
    logits, labels = sample.scores.logits[rows], sample.labels[rows]
    if not len(rows):
        raise InputError("Too few photos of the model's own classes are left to fit a calibration.")
    return helpful_calibration(logits, labels, sample.training_prior).calibration


def _splits(
    sample: Sample,
    plan: Plan,
    splitting: Splitting,
    present: np.ndarray,
    calibration: Calibration | None,
) -> Iterator[Trial]:
    """A split's three parts share no photo: one calibrates, one warms the tracker, one is scored.

    Warming on the photos that made H would hand `qp` and `inverse` the true mix.
    """
    units, first = np.unique(sample.units[present], return_index=True)
    labels = sample.labels[present[first]]
    # Two studies are paired row by row, so how each warms must not move the scored rows.
    rng, order = (np.random.default_rng([splitting.seed, stream]) for stream in (1, 2))
    for tested in splitting.tests(labels):
        most = 0.5 if plan.calibration == "fit" else 1.0
        share = min(most, int(plan.setting.window) / np.count_nonzero(~tested))
        warming = units[~tested][stratified_share(labels[~tested], share, rng)]
        warm = rng.permutation(present[np.isin(sample.units[present], warming)])
        scored = order.permutation(present[np.isin(sample.units[present], units[tested])])
        if plan.calibration == "fit":
            calibration = fit_calibration(sample, np.r_[warming, units[tested]])
        watched = np.r_[warm, scored]
        yield Trial(calibration, watched, np.arange(len(watched)) >= len(warm))
