"""The tables that both the terminal and the report show."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from edge.evaluation.measuring.experiment import METHODS, Experiment
from edge.evaluation.measuring.findings import ClassResult, Findings
from edge.evaluation.measuring.statistics import Comparison
from edge.evaluation.reporting.confusion_view import view, worst_pairs
from edge.evaluation.reporting.wording import (
    MISSING,
    accuracy_range,
    amount,
    bounds,
    percent,
    points,
    points_range,
    probability,
    short_name,
)

SHORT_LIST = 10
SHOWN_REJECT_RATES = (0, 0.1, 0.2, 0.3, 0.5, 0.7)
CHANGE_HEADINGS = ("points", "95 % interval", "gained", "lost", "p")
METHOD_MEANINGS = {
    "uncalibrated": "the model before its calibration, with no prior",
    "none": "the model alone, with no prior. The others are compared with it",
    "naive": "takes the mix of classes from a count of the recent decisions",
    "inverse": "corrects that count for the model's known confusions",
    "qp": "makes that correction with a solver, which keeps every share at 0 or more",
    "em": "fits the mix to the recent probabilities, and not only to the decisions",
    "auto": "the default. It weighs several estimates, and holds back while it is unsure",
    "lessons": "the judged method, and what was learnt from the events named before",
    "oracle": "is told the true overall mix, which no device knows",
}


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1  # the rest hold figures
    legend: Mapping[str, str] = field(default_factory=dict)  # terms, and what they mean
    shades: Sequence[Sequence[float]] = ()  # from 0 to 1, for each figure of a matrix


def methods(findings: Findings) -> Table:
    if findings.is_biased:
        return _bounded_methods(findings)
    rows = [
        (name, percent(result.accuracy), *_change(result.against_none))
        for name, result in findings.methods.items()
    ]
    headings = ("method", "accuracy", *CHANGE_HEADINGS)
    note = f"Gained and lost count {findings.unit}; p is McNemar's, for that one comparison."
    legend = method_legend(findings.methods)
    return Table("Each method against the control", headings, rows, note, legend=legend)


def _bounded_methods(findings: Findings) -> Table:
    rows = [
        (
            name,
            accuracy_range(result.error),
            points_range(result.against_none) if result.against_none else "",
            f"{amount(result.accuracy * findings.scored)} of {findings.scored:,}",
        )
        for name, result in findings.methods.items()
    ]
    headings = ("method", "accuracy on all events", "points", "named events right")
    legend = method_legend(findings.methods)
    return Table("Each method against the control", headings, rows, legend=legend)


def method_legend(names: Iterable[str]) -> dict[str, str]:
    return {name: METHOD_MEANINGS[name] for name in names}


def quality(findings: Findings) -> Iterator[Table]:
    if findings.is_biased:
        return
    # The best five of six classes could hardly miss.
    k = min(len(findings.methods[findings.method].top_k), (len(findings.classes) + 1) // 2)
    rows = [
        (
            name,
            percent(result.error.value),
            bounds(result.error),
            MISSING if result.spread is None else f"{100 * result.spread:.1f}",
            percent(result.top_k[k - 1]),
            percent(result.calibration_error),
            f"{result.cost.cpu_ms:.3f}" if result.cost else MISSING,
            f"{result.cost.peak_bytes / 1e6:.2f}" if result.cost else MISSING,
        )
        for name, result in findings.methods.items()
    ]
    headings = ("method", "error", "95 % interval", "spread", f"top-{k}", "ECE", "ms", "MB")
    note = (
        "Spread is the standard deviation across splits, in points. ECE is the mean gap between "
        "confidence and accuracy. ms is the tracker's CPU time a decision, and MB its peak memory."
    )
    yield Table("Errors, confidence and cost", headings, rows, note)


def against(findings: Findings) -> Table:
    rows = [
        (name, percent(each.accuracy), percent(each.other_accuracy), *_change(each.change))
        for name, each in findings.against.items()
    ]
    headings = ("method", "this", "other", *CHANGE_HEADINGS)
    return Table("Against the other classifier", headings, rows)


def pairs(findings: Findings) -> Table:
    classes = findings.classes
    rows = [
        (
            short_name(classes[true].label),
            short_name(classes[decided].label),
            amount(count),
            percent(count / classes[true].count),
        )
        for decided, true, count in worst_pairs(findings.confusion, len(classes))[:SHORT_LIST]
    ]
    headings = ("true class", "taken for", findings.unit, "of the class")
    title = _scoped(f"Worst pairs with {findings.method}", findings)
    return Table(title, headings, rows, text_columns=2)


def classes(findings: Findings, title: str, chosen: Sequence[ClassResult]) -> Table:
    rows = [
        (
            short_name(each.label),
            amount(each.count),
            *map(percent, (each.precision, each.recall)),
            *map(percent, (each.unadapted_precision, each.unadapted_recall)),
        )
        for each in chosen
    ]
    headings = ("precision", "recall", "unadapted precision", "unadapted recall")
    return Table(_scoped(title, findings), ("class", findings.unit, *headings), rows)


def recall_losses(findings: Findings) -> Iterator[Table]:
    if not (losses := findings.recall_losses):
        return
    rows = [
        (short_name(c.label), amount(c.count), percent(c.unadapted_recall), percent(c.recall))
        for c in losses.classes
    ]
    headings = ("class", findings.unit, "unadapted recall", f"with {findings.method}")
    labels = json.dumps([each.label for each in losses.classes], ensure_ascii=False)
    note = f"To protect them, add to the config: tracker: {{protected: {labels}}}"
    yield Table("Classes whose recall falls", headings, rows, note)


def confusion(findings: Findings, most: int, rejects: bool) -> Table:
    """The matrix of up to `most` true classes."""
    shown = view(findings, most, rejects)
    rows = [(x, *map(amount, row)) for x, row in zip(shown.decided, shown.counts, strict=True)]
    title = _scoped(f"Confusion matrix with {'rejects' if rejects else findings.method}", findings)
    note = ""
    if (present := sum(each.count > 0 for each in findings.classes)) > most:
        note = f"These are the {most} most confused of {present:,} classes. The JSON has them all."
    # The root lets a rare confusion show beside the right decisions.
    shades = ((shown.counts / shown.counts.sum(axis=0)) ** 0.5).tolist()
    return Table(title, ("decided \\ true", *shown.true), rows, note, shades=shades)


def rejection(findings: Findings) -> Iterator[Table]:
    curve, target = findings.reject_curve, findings.reject_target
    if not target:
        return
    nearest = (min(curve, key=lambda p: abs(p.reject_rate - rate)) for rate in SHOWN_REJECT_RATES)
    rows = [
        (
            _threshold(point.threshold) if point.threshold else "off (control)",
            percent(point.reject_rate),
            percent(point.error),
        )
        for point in dict.fromkeys(nearest)
    ]
    wanted = percent(target.wanted_error)
    if target.threshold is None:
        note = f"No threshold brings the error down to {wanted}."
    elif not target.threshold:
        note = f"The error is within {wanted} with nothing rejected."
    else:
        note = (
            f"For an error of {wanted}, set reject_below: {_threshold(target.threshold)}. "
            f"Chosen without the {findings.unit} that scored it, such a threshold rejected "
            f"{percent(target.reject_rate)}"
        )
        kept = target.error
        note += (
            f" and erred on {percent(kept.value)} ({bounds(kept)}) of the rest." if kept else "."
        )
    headings = ("reject_below", "rejected", "error of the rest")
    used = f"{findings.method} and the lessons" if findings.lessons_gain else findings.method
    yield Table(f"Rejecting unsure decisions with {used}", headings, rows, note)


def contexts(experiment: Experiment) -> Table:
    rows = [
        (
            short_name(name),
            str(each.classes),
            *(f"{100 * each.accuracy[m]:.1f} ± {100 * each.spread[m]:4.1f}" for m in METHODS),
            probability(each.qp_against_none.p_value),
        )
        for name, each in experiment.contexts.items()
    ]
    means = [f"{100 * experiment.mean_accuracy[method]:.1f}" for method in METHODS]
    note = (
        "± is the standard deviation across the folds. p is McNemar's, for qp against none, "
        "with each photo counted once however many folds scored it."
    )
    headings = ("context", "classes", *METHODS, "p")
    rows.append(("mean", "", *means, ""))
    return Table("Accuracy by context, %", headings, rows, note, legend=method_legend(METHODS))


def _scoped(title: str, findings: Findings) -> str:
    return f"{title}, among the named events only" if findings.is_biased else title


def _change(change: Comparison | None) -> tuple[str, ...]:
    if change is None:
        return ("",) * len(CHANGE_HEADINGS)
    return (
        points(change.difference),
        points_range(change),
        f"{change.gained:,}",
        f"{change.lost:,}",
        probability(change.p_value),
    )


def _threshold(confidence: float) -> str:
    """With enough digits to tell 0.9991 from 0.9999."""
    digits = 3 - int(math.log10(max(1 - confidence, 1e-6)))
    return f"{confidence:.{digits}f}"
