"""The plain answer, and what it does and does not rest on."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from edge.evaluation.measuring.experiment import Experiment
from edge.evaluation.measuring.recall import RecallLosses
from edge.evaluation.measuring.statistics import SIGNIFICANCE, Comparison, compare
from edge.evaluation.measuring.study import CONTROL, Study
from edge.evaluation.reading.sample import Sample
from edge.evaluation.reporting.cautions import cautions
from edge.evaluation.reporting.wording import percent, points, with_interval

UNSURE = "too little data to say"
SLIGHT = 0.005  # more data could find an effect under half a point, but nobody would act on it
SMALLEST_SOUGHT, POWER = 0.01, 0.8  # for the amount of data that would settle the question
CALIBRATIONS = {
    "model": "The model's own calibration was used.",
    "fit": "A calibration was fitted in each split on photos of its own.",
    "none": "There was no calibration, so qp and inverse could not run.",
}


@dataclass(frozen=True)
class Verdict:
    answer: str  # "helps", "hurts" or UNSURE
    summary: str
    tested: str
    cautions: list[str]

    @property
    def headline(self) -> str:
        return self.answer.capitalize() if self.answer == UNSURE else f"Adaptation {self.answer}"


def answer(comparison: Comparison) -> str:
    if not comparison.is_significant:
        return UNSURE
    return "helps" if comparison.difference > 0 else "hurts"


def judge_study(study: Study, losses: RecallLosses) -> Verdict:
    """On the one method that was asked about. The best of several would win by luck too."""
    method = study.plan.setting.method
    adapted, control = study.decisions[method], study.decisions[CONTROL]
    change = compare(adapted.right, control.right, control.units)
    summary = (
        f"On {len(np.unique(control.units)):,} {study.sample.noun}, accuracy is "
        f"{percent(control.accuracy)} unadapted and {percent(adapted.accuracy)} with {method}: "
        f"{with_interval(change)}."
    )
    if not change.is_significant:
        is_slight = max(-change.low, change.high) < SLIGHT
        summary += " Any effect here is slight." if is_slight else _more_data(change, study)
    summary = f"{summary} {losses}".strip()
    return Verdict(answer(change), summary, _tested(study), list(_cautions(study)))


def _more_data(change: Comparison, study: Study) -> str:
    """The usual sample size for McNemar's test, at the share of changed decisions seen so far."""
    count = len(np.unique(study.decisions[CONTROL].units))
    effect = max(abs(change.difference), SMALLEST_SOUGHT)
    changed = max((change.gained + change.lost) / count, effect)
    needed = (stats.norm.isf(SIGNIFICANCE / 2) + stats.norm.ppf(POWER)) ** 2 * changed / effect**2
    return (
        f" Chance could explain that. About {float(f'{max(needed, 1.5 * count):.2g}'):,.0f} "
        f"{study.sample.noun} would show a difference of {100 * effect:.1f} points four times "
        "in five."
    )


def judge_experiment(experiment: Experiment, sample: Sample) -> Verdict:
    means, change = experiment.mean_accuracy, experiment.against_none["qp"]
    gains = [each.accuracy["qp"] - each.accuracy["none"] for each in experiment.contexts.values()]
    summary = (
        f"Over {len(gains)} contexts, mean accuracy is {percent(means['none'])} unadapted and "
        f"{percent(means['qp'])} with qp; the largest gain is {points(max(gains))} points. "
        f"Counting each of the {experiment.photos:,} photos once: {with_interval(change)}."
    )
    tested = (
        f"The published experiment: {experiment.folds} folds, each class split "
        f"{' / '.join(f'{100 * share:g}' for share in experiment.split)} % into photos for H, for "
        "the histogram and for scoring. No calibration and no floor. Each context is a made-up "
        "site whose mix never changes, which is the best case."
    )
    doubts = list(cautions(sample, calibrated=False, in_order=False))
    return Verdict(answer(change), summary, tested, doubts)


def with_rival(verdict: Verdict, name: str, change: Comparison, other: Study) -> Verdict:
    """Adds the answer that `--against` asks for, and the reasons to doubt the other's figures."""
    if change.is_significant:
        which = f"This classifier is {'better' if change.difference > 0 else 'worse'} than {name}"
    else:
        which = f"Neither this classifier nor {name} is shown to be better"
    doubts = [f"In {name}: {each}" for each in _cautions(other) if each not in verdict.cautions]
    summary = f"{verdict.summary} {which}, on their uncalibrated scores: {with_interval(change)}."
    return replace(verdict, summary=summary, cautions=verdict.cautions + doubts)


def _tested(study: Study) -> str:
    plan, sample, units = study.plan, study.sample, study.decisions[CONTROL].units
    if plan.splitting is None:
        how = (
            f"The recording{_origin(sample)} was replayed in order from a cold start, "
            f"with {plan.setting}."
        )
        if ran := sample.scores.tracker.get("method"):
            is_same = ran == plan.setting.method
            how += " That is the method that ran." if is_same else f" The run itself used {ran}."
        if unlabelled := np.count_nonzero(~sample.labelled):
            how += f" Decisions that were watched but have no truth: {unlabelled:,}."
        if len(np.unique(units)) < len(units):
            how += f" Of the {len(units):,} scored decisions, those of one visit share one vote."
    else:
        how = (
            f"The {sample.noun} were shuffled into a steady mix and scored by "
            f"{plan.splitting} (seed {plan.splitting.seed}), with {plan.setting}. The tracker "
            f"first watched other {sample.noun}, without their labels."
        )
    if absent := np.count_nonzero(study.true_mix == 0):
        how += f" Harm to the classes that never came ({absent:,}) was not measured."
    return f"{how} {CALIBRATIONS[plan.calibration]}"


def _origin(sample: Sample) -> str:
    scores, text = sample.scores, ""
    if scores.cameras is not None:
        text += f" of the camera {str(scores.cameras[0])!r}"
    if scores.timestamps is not None:
        ends = np.clip([scores.timestamps.min(), scores.timestamps.max()], 0, 2e11)
        first, last = (time.strftime("%Y-%m-%d %H:%M", time.localtime(end)) for end in ends)
        text += f", from {first} to {last},"
    return text


def _cautions(study: Study) -> Iterator[str]:
    plan = study.plan
    yield from cautions(
        study.sample, calibrated=plan.calibration == "model", in_order=not plan.splitting
    )
    if plan.splitting and not _has_shifted(study):
        yield (
            "This mix of classes is not measurably different from the training mix, so a prior "
            "has nothing to gain here and only its harm was tested. To test a site, use photos "
            "in the site's own proportions, a recording, or --site."
        )


def _has_shifted(study: Study) -> bool:
    count = len(np.unique(study.decisions[CONTROL].units))
    observed, expected = count * study.true_mix, count * study.sample.training_prior
    return bool(stats.chisquare(observed, expected).pvalue < SIGNIFICANCE)
