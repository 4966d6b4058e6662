"""Everything that a study shows, as plain data. `--json` is this and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isnan

import numpy as np
from scipy import sparse

from edge.core.names import ClassNames
from edge.evaluation.measuring import metrics, reject
from edge.evaluation.measuring.calibration_gain import calibration_gain
from edge.evaluation.measuring.recall import RecallLosses, recall_losses
from edge.evaluation.measuring.replay import Cost
from edge.evaluation.measuring.statistics import Comparison, Rate
from edge.evaluation.measuring.study import CONTROL, LESSONS, UNCALIBRATED, Study

Cells = Sequence[tuple[int, int, float]]
"""A confusion matrix's non-zero cells: decided class (K for a reject), true class and count."""


@dataclass(frozen=True)
class MethodResult:
    accuracy: float
    error: Rate
    spread: float | None
    top_k: list[float]
    calibration_error: float
    reliability: list[metrics.ConfidenceBin]
    against_none: Comparison | None
    cost: Cost | None


@dataclass(frozen=True)
class ClassResult:
    label: str
    count: float
    precision: float | None
    recall: float | None
    unadapted_precision: float | None
    unadapted_recall: float | None

    @property
    def gain(self) -> float:
        """How many more of its photos or visits are right with adaptation."""
        return self.count * ((self.recall or 0) - (self.unadapted_recall or 0))


@dataclass(frozen=True)
class ModelComparison:
    """This classifier and the one given by `--against`, under one method."""

    accuracy: float
    other_accuracy: float
    change: Comparison  # this one less the other


@dataclass(frozen=True)
class Findings:
    """A biased sample can promise nothing, so it has no reject curve, target or recall losses."""

    method: str  # the one that the verdict and the fields after `methods` are about
    unit: str
    scored: int  # photos or visits
    unnamed: int  # events with no truth, which every interval allows for
    is_biased: bool
    methods: dict[str, MethodResult]
    classes: list[ClassResult]
    confusion: Cells
    against: dict[str, ModelComparison]
    lessons_gain: Comparison | None  # over the method without them
    calibration_gain: Comparison | None
    recall_losses: RecallLosses | None = None
    reject_curve: Sequence[reject.RejectPoint] = ()
    reject_target: reject.RejectTarget | None = None
    confusion_with_rejects: Cells = ()


def find(study: Study, wanted_error: float, rival: Study | None = None) -> Findings:
    """`rival` is the study of the classifier that `--against` gave."""
    sample, method = study.sample, study.plan.setting.method
    adapted, taught = study.decisions[method], study.decisions.get(LESSONS)
    compared = (UNCALIBRATED, CONTROL, method)
    findings = Findings(
        method=method,
        unit=sample.noun,
        scored=len(np.unique(adapted.units)),
        unnamed=sample.unnamed,
        is_biased=sample.is_biased,
        methods={name: _method_result(study, name) for name in study.decisions},
        classes=_class_results(study),
        confusion=_cells(metrics.confusion(adapted, len(sample.classes))),
        against={name: _compare_models(name, study, rival) for name in compared} if rival else {},
        lessons_gain=taught.against(adapted) if taught else None,
        calibration_gain=calibration_gain(study),
    )
    if sample.is_biased:
        return findings
    running = taught or adapted  # A threshold would act on a device that has had its lessons.
    target, rejected = reject.reach(running, wanted_error, study.plan.seed)
    return replace(
        findings,
        recall_losses=recall_losses(study),
        reject_curve=reject.curve(running),
        reject_target=target,
        confusion_with_rejects=_cells(metrics.confusion(running, len(sample.classes), rejected)),
    )


def _method_result(study: Study, name: str) -> MethodResult:
    decisions, control = study.decisions[name], study.decisions[CONTROL]
    bins = metrics.reliability(decisions)
    return MethodResult(
        decisions.accuracy,
        decisions.error,
        metrics.spread(decisions),
        metrics.top_k(decisions),
        metrics.calibration_error(bins),
        bins,
        None if name == CONTROL else decisions.against(control),
        study.costs.get(name),
    )


def _class_results(study: Study) -> list[ClassResult]:
    names = ClassNames(study.sample.classes)
    adapted, control = (
        metrics.confusion(study.decisions[name], len(names.labels))
        for name in (study.plan.setting.method, CONTROL)
    )
    shares = np.c_[(*metrics.precision_and_recall(adapted), *metrics.precision_and_recall(control))]
    known = [[None if isnan(share) else share for share in row] for row in shares.tolist()]
    counts = adapted.sum(axis=0).round(9).tolist()
    return [ClassResult(names.unique_name(k), counts[k], *known[k]) for k in range(len(counts))]


def _cells(counts: sparse.csr_array) -> Cells:
    cells = counts.tocoo()
    return list(zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True))


def _compare_models(name: str, *studies: Study) -> ModelComparison:
    # Without a calibration, the uncalibrated scores are the control.
    ours, theirs = (study.decisions.get(name) or study.decisions[CONTROL] for study in studies)
    return ModelComparison(ours.accuracy, theirs.accuracy, ours.against(theirs))
