"""Everything that a study shows, as plain data. `--json` is this, field for field."""

from dataclasses import dataclass
from math import isnan

import numpy as np
from scipy import sparse

from edge.core.names import ClassNames
from edge.evaluation.measuring import metrics, reject
from edge.evaluation.measuring.recall import RecallLosses, recall_losses
from edge.evaluation.measuring.replay import Cost
from edge.evaluation.measuring.statistics import Comparison, Rate, compare, rate
from edge.evaluation.measuring.study import CONTROL, UNCALIBRATED, Study
from edge.evaluation.reporting.verdict import Verdict, judge_study, with_rival

Cells = list[tuple[int, int, float]]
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
    verdict: Verdict
    method: str  # the one that the verdict and the fields after `methods` are about
    unit: str
    methods: dict[str, MethodResult]
    classes: list[ClassResult]
    recall_losses: RecallLosses
    confusion: Cells
    reject_curve: list[reject.RejectPoint]
    reject_target: reject.RejectTarget
    confusion_with_rejects: Cells
    against: dict[str, ModelComparison]


def find(
    study: Study, wanted_error: float, seed: int, rival: tuple[str, Study] | None = None
) -> Findings:
    """`rival` is the name and the study of the classifier that `--against` gave."""
    method, count = study.plan.setting.method, len(study.true_mix)
    adapted = study.decisions[method]
    target, rejected = reject.reach(adapted, wanted_error, seed)
    losses = recall_losses(study)
    verdict, against = judge_study(study, losses), {}
    if rival:
        name, other = rival
        against = {
            each: _compare_models(each, study, other) for each in (UNCALIBRATED, CONTROL, method)
        }
        verdict = with_rival(verdict, name, against[UNCALIBRATED].change, other)
    return Findings(
        verdict=verdict,
        method=method,
        unit=study.sample.noun,
        methods={name: _method_result(study, name) for name in study.decisions},
        classes=_class_results(study),
        recall_losses=losses,
        confusion=_cells(metrics.confusion(adapted, count)),
        reject_curve=reject.curve(adapted),
        reject_target=target,
        confusion_with_rejects=_cells(metrics.confusion(adapted, count, rejected)),
        against=against,
    )


def _method_result(study: Study, name: str) -> MethodResult:
    decisions, control = study.decisions[name], study.decisions[CONTROL]
    bins = metrics.reliability(decisions)
    return MethodResult(
        decisions.accuracy,
        rate(~decisions.right, decisions.units),
        metrics.spread(decisions),
        metrics.top_k(decisions),
        metrics.calibration_error(bins),
        bins,
        None if name == CONTROL else compare(decisions.right, control.right, control.units),
        study.costs.get(name),
    )


def _class_results(study: Study) -> list[ClassResult]:
    names = ClassNames(study.sample.scores.classes)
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
    return ModelComparison(
        ours.accuracy, theirs.accuracy, compare(ours.right, theirs.right, ours.units)
    )
