"""The plain answer, and what it does and does not rest on."""

import time
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from edge.evaluation.measuring.experiment import Experiment
from edge.evaluation.measuring.findings import Findings
from edge.evaluation.measuring.recall import RecallLosses
from edge.evaluation.measuring.statistics import SIGNIFICANCE, Comparison
from edge.evaluation.measuring.study import CONTROL, LESSONS, UNCALIBRATED, Study
from edge.evaluation.reading.sample import Sample
from edge.evaluation.reporting.cautions import sample_cautions, study_cautions
from edge.evaluation.reporting.wording import (
    accuracy_range,
    percent,
    points,
    points_range,
    short_name,
    with_interval,
)

QUESTION = (
    "Does the model get more right here if the device learns how common each class is, and uses "
    "that to settle close calls?"
)
UNSURE = "too little data to say"
SLIGHT = 0.005  # more data could find an effect under half a point, but nobody would act on it
SMALLEST_SOUGHT, POWER = 0.01, 0.8  # for the amount of data that would settle the question
MAX_NAMED = 5  # classes whose recall falls
CALIBRATIONS = {
    "model": "The model's own calibration was used.",
    "fit": "A calibration was fitted in each split on photos of its own.",
    "none": "There was no calibration, so qp and inverse could not run.",
}


@dataclass(frozen=True)
class Verdict:
    answer: str  # to QUESTION: "helps", "hurts" or UNSURE
    summary: str
    tested: str
    cautions: list[str]
    calibration: str = ""  # what one would add, for a model that has none
    calibrate_command: str = ""  # that makes one

    @property
    def headline(self) -> str:
        return self.answer.capitalize() if self.answer == UNSURE else f"Adaptation {self.answer}"


def answer(comparison: Comparison) -> str:
    if not comparison.is_significant:
        return UNSURE
    return "helps" if comparison.difference > 0 else "hurts"


def judge_study(study: Study, found: Findings, calibrate_command: str) -> Verdict:
    """On the one method that was asked about. The best of several would win by luck too."""
    change = study.decisions[found.method].against(study.decisions[CONTROL])
    return Verdict(
        answer(change),
        _bounded_summary(found, change) if found.is_biased else _summary(found, change),
        _tested(study),
        list(study_cautions(study)),
        _calibration(found),
        calibrate_command if found.calibration_gain else "",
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
    return Verdict(answer(change), summary, tested, list(sample_cautions(sample, in_order=False)))


def with_rival(verdict: Verdict, found: Findings, name: str, other: Study) -> Verdict:
    """Adds the answer that `--against` asks for, and the reasons to doubt the other's figures."""
    change = found.against[UNCALIBRATED].change
    if change.is_significant:
        which = f"This classifier is {'better' if change.difference > 0 else 'worse'} than {name}"
    else:
        which = f"Neither this classifier nor {name} is shown to be better"
    doubts = [f"In {name}: {x}" for x in study_cautions(other) if x not in verdict.cautions]
    summary = f"{verdict.summary} {which}, on their uncalibrated scores: {with_interval(change)}."
    return replace(verdict, summary=summary, cautions=verdict.cautions + doubts)


def _summary(found: Findings, change: Comparison) -> str:
    adapted = found.methods[found.method]
    sentences = [
        f"On {found.scored:,} {found.unit}, accuracy is {percent(found.methods[CONTROL].accuracy)} "
        f"unadapted and {percent(adapted.accuracy)} with {found.method}: {with_interval(change)}."
    ]
    if not change.is_significant:
        is_slight = max(-change.low, change.high) < SLIGHT
        sentences.append("Any effect here is slight." if is_slight else _more_data(found, change))
    sentences.append(f"Expect {accuracy_range(adapted.error)} from a run on others like them.")
    if found.lessons_gain:
        sentences.append(
            f"With the lessons as well, it is {percent(found.methods[LESSONS].accuracy)}, a "
            f"further {with_interval(found.lessons_gain)}."
        )
    if found.recall_losses and found.recall_losses.classes:
        sentences.append(_falling_recall(found.recall_losses))
    return " ".join(sentences)


def _bounded_summary(found: Findings, change: Comparison) -> str:
    """Ranges alone, since a figure within them would be a guess at the unnamed events."""
    summary = (
        f"Of {found.scored + found.unnamed:,} events, {found.scored:,} are named. Over them all, "
        f"accuracy is {accuracy_range(found.methods[CONTROL].error)} unadapted and "
        f"{accuracy_range(found.methods[found.method].error)} with {found.method}, a change of "
        f"{points_range(change)} points."
    )
    if found.lessons_gain:
        summary += (
            f" With the lessons as well, it is {accuracy_range(found.methods[LESSONS].error)}, a "
            f"further {points_range(found.lessons_gain)} points."
        )
    return summary


def _more_data(found: Findings, change: Comparison) -> str:
    """The usual sample size for McNemar's test, at the share of changed decisions seen so far."""
    effect = max(abs(change.difference), SMALLEST_SOUGHT)
    changed = max((change.gained + change.lost) / found.scored, effect)
    needed = (stats.norm.isf(SIGNIFICANCE / 2) + stats.norm.ppf(POWER)) ** 2 * changed / effect**2
    rounded = float(f"{max(needed, 1.5 * found.scored):.2g}")
    return (
        f"Chance could explain that. About {rounded:,.0f} {found.unit} would show a difference "
        f"of {100 * effect:.1f} points four times in five."
    )


def _falling_recall(losses: RecallLosses) -> str:
    named = ", ".join(
        f"{short_name(c.label)} ({percent(c.unadapted_recall)} to {percent(c.recall)})"
        for c in losses.classes[:MAX_NAMED]
    )
    if len(losses.classes) > MAX_NAMED:
        named += f" and {len(losses.classes) - MAX_NAMED} more"
    return (
        f"Recall falls for {named}. Listing {'them' if len(losses.classes) > 1 else 'it'} under "
        f"tracker.protected prevents that, and gives an accuracy of "
        f"{percent(losses.protected_accuracy)}. If all rare classes matter, set tracker.goal to "
        "balanced."
    )


def _calibration(found: Findings) -> str:
    if not (gain := found.calibration_gain):
        return ""
    measured = (
        f"The model has no calibration. One that was fitted to half of these {found.unit} changed "
        f"the accuracy on the other half by {with_interval(gain)}"
    )
    if answer(gain) == "helps":
        return f"{measured}. To make one:"
    return f"{measured}, which shows no gain. To make one from more photos:"


def _tested(study: Study) -> str:
    plan, sample, control = study.plan, study.sample, study.decisions[CONTROL]
    if plan.in_order:
        how = _replayed(study)
    elif plan.splitting:
        how = (
            f"The {sample.noun} were shuffled into a steady mix and scored by "
            f"{plan.splitting} (seed {plan.seed}), with {plan.setting}. The tracker "
            f"first watched other {sample.noun}, without their labels."
        )
    else:
        orders = control.splits.max() + 1
        shuffled = f"{orders} random orders" if orders > 1 else "a random order"
        how = (
            f"The {sample.noun} were decided as a run would decide them, from a cold start, in "
            f"{shuffled} (seed {plan.seed}), with {plan.setting}."
        )
    if absent := np.count_nonzero(study.true_mix == 0):
        how += f" Harm to the classes that never came ({absent:,}) was not measured."
    return f"{how} {CALIBRATIONS[plan.calibration]}"


def _replayed(study: Study) -> str:
    sample, setting, units = study.sample, study.plan.setting, study.decisions[CONTROL].units
    how = f"The recording{_origin(sample)} was replayed in order from a cold start, with {setting}."
    if ran := sample.scores.tracker.get("method"):
        is_same = ran == setting.method
        how += " That is the method that ran." if is_same else f" The run itself used {ran}."
    if LESSONS in study.decisions:
        how += " Each lesson was given after its own event had been decided."
    if unlabelled := np.count_nonzero(~sample.labelled):
        how += f" Decisions that were watched but not scored: {unlabelled:,}."
    if len(np.unique(units)) < len(units):
        how += f" Of the {len(units):,} scored decisions, those of one visit share one vote."
    return how


def _origin(sample: Sample) -> str:
    scores, text = sample.scores, ""
    if scores.cameras is not None:
        text += f" of the camera {str(scores.cameras[0])!r}"
    if scores.timestamps is not None:
        ends = np.clip([scores.timestamps.min(), scores.timestamps.max()], 0, 2e11)
        first, last = (time.strftime("%Y-%m-%d %H:%M", time.localtime(end)) for end in ends)
        text += f", from {first} to {last},"
    return text
