"""The report's plots."""

from collections.abc import Mapping

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.ndimage import uniform_filter1d

from edge.evaluation.measuring.findings import Findings
from edge.evaluation.measuring.statistics import Comparison
from edge.evaluation.measuring.study import CONTROL, UNCALIBRATED, Study
from edge.evaluation.reporting.confusion_view import ConfusionView
from edge.evaluation.reporting.drawing import BLUE, GREY, HALF_IN, INK, ORANGE, WIDE_IN, new_plot
from edge.evaluation.reporting.wording import amount, points, short_name

MOVERS = 10  # classes shown on each side
PRIOR_CLASSES = 25
COUNTED_CLASSES = 14  # past this a count no longer fits its cell
ROW_IN = 0.23
CURVE_POINTS = 500


def changes(comparisons: Mapping[str, Comparison], emphasis: str | None = None) -> Figure:
    figure, axes = new_plot(WIDE_IN, 0.7 + 1.15 * ROW_IN * len(comparisons))
    for row, change in enumerate(comparisons.values()):
        colour = (BLUE if change.difference > 0 else ORANGE) if change.is_significant else GREY
        axes.plot([100 * change.low, 100 * change.high], [row, row], color=colour, linewidth=2)
        axes.plot(100 * change.difference, row, "o", color=colour)
        end, gap, side = (
            (change.low, -7, "right") if change.difference < 0 else (change.high, 7, "left")
        )
        text = points(change.difference)
        axes.annotate(text, (100 * end, row), (gap, -3), textcoords="offset points", ha=side)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(comparisons)), [short_name(name) for name in comparisons])
    for name, label in zip(comparisons, axes.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if name == emphasis else "normal")
    axes.set(ylim=(len(comparisons) - 0.4, -0.6), xlabel="points of accuracy against no adaptation")
    axes.margins(x=0.08)
    axes.grid(axis="x")
    return figure


def movers(findings: Findings) -> Figure | None:
    ranked = sorted(findings.classes, key=lambda each: -each.gain)
    shown = [c for c in ranked if c.gain > 0][:MOVERS] + [c for c in ranked if c.gain < 0][-MOVERS:]
    if not shown:
        return None
    figure, axes = new_plot(WIDE_IN, 0.7 + ROW_IN * len(shown))
    gains = [each.gain for each in shown]
    bars = axes.barh(range(len(shown)), gains, color=[BLUE if g > 0 else ORANGE for g in gains])
    recalls = [f"{c.unadapted_recall:.0%} → {c.recall:.0%} of {amount(c.count)}" for c in shown]
    axes.bar_label(bars, recalls, padding=4, fontsize=8.5)
    axes.set_yticks(range(len(shown)), [short_name(each.label) for each in shown])
    room = 0.25 * np.ptp([0, *gains])
    axes.set_xlim(min(gains) - room if min(gains) < 0 else 0, max(0, *gains) + room)
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel=f"more {findings.unit} right than unadapted")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.axvline(0, color=INK, linewidth=0.8)
    return figure


def heat_map(view: ConfusionView) -> Figure:
    figure, axes = new_plot(WIDE_IN, max(4.0, 2 + 0.2 * len(view.decided)))
    shares = view.counts / view.counts.sum(axis=0)
    rare_ones_show = PowerNorm(0.5, 0, 1)
    image = axes.imshow(
        np.ma.masked_equal(shares, 0), cmap="Blues", norm=rare_ones_show, aspect="auto", zorder=1
    )
    axes.set_xticks(
        range(len(view.true)), view.true, rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(view.decided)), view.decided)
    axes.set(xlabel="true class", ylabel="decided")
    axes.grid(linewidth=0.5)
    if len(view.true) <= COUNTED_CLASSES:
        for row, column in np.argwhere(view.counts):
            colour, count = "white" if shares[row, column] > 0.4 else INK, view.counts[row, column]
            axes.text(column, row, amount(count), ha="center", va="center", color=colour)
    figure.colorbar(image, label="share of the true class", format=PercentFormatter(1), aspect=35)
    return figure


def reliability(findings: Findings) -> Figure:
    figure, axes = new_plot(HALF_IN, 3.5)
    axes.plot([0, 100], [0, 100], ":", color=INK, linewidth=0.8)
    for name, colour in {UNCALIBRATED: ORANGE, CONTROL: GREY, findings.method: BLUE}.items():
        if name in findings.methods:
            bins = findings.methods[name].reliability
            x, y, shares = np.array([(b.confidence, b.accuracy, b.share) for b in bins]).T
            axes.plot(100 * x, 100 * y, color=colour, linewidth=1, label=name)
            axes.scatter(100 * x, 100 * y, 3 + 200 * shares, color=colour)
    axes.set(xlabel="confidence, %", ylabel="accuracy, %")
    axes.legend()
    axes.grid()
    return figure


def rejection(findings: Findings) -> Figure:
    figure, axes = new_plot(HALF_IN, 3.5)
    x, y = 100 * np.array([(p.reject_rate, p.error) for p in findings.reject_curve]).T
    axes.plot(x, y, color=BLUE)
    axes.plot(x[0], y[0], "o", color=INK, clip_on=False, label="nothing rejected")
    axes.axhline(100 * findings.reject_target.wanted_error, ls="--", color=ORANGE, label="wanted")
    axes.set(xlabel="rejected, %", ylabel="error of the rest, %", xlim=(0, 100), ylim=(0, None))
    axes.legend()
    axes.grid()
    return figure


def accuracy_over_time(study: Study, span: int) -> Figure:
    """A moving mean over `span` scored decisions."""
    figure, axes = new_plot(WIDE_IN, 2.6)
    places, label = _time_axis(study, np.flatnonzero(study.sample.labelled))
    shown = slice(None, None, 1 + len(places) // CURVE_POINTS)
    for name, colour in {CONTROL: GREY, study.plan.setting.method: BLUE}.items():
        each = study.decisions[name]
        right, seen = (uniform_filter1d(w, span) for w in (each.weights * each.right, each.weights))
        axes.plot(places[shown], 100 * (right / seen)[shown], color=colour, label=name)
    axes.set(xlabel=label, ylabel="accuracy, %")
    axes.margins(x=0)
    axes.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    axes.grid()
    return figure


def prior_over_time(study: Study) -> Figure:
    """The classes that the prior favoured most, in the order in which it did."""
    priors = np.array(list(study.priors.values())).T
    favoured = np.argsort(-(priors**2).sum(axis=1))[:PRIOR_CLASSES]
    weights = priors[favoured] ** 2
    shown = favoured[np.argsort(weights @ np.arange(priors.shape[1]) / weights.sum(axis=1))]
    places, label = _time_axis(study, np.array([*study.priors, len(study.sample.labels) - 1]))
    figure, axes = new_plot(WIDE_IN, 1 + 0.19 * max(len(shown), 6))
    mesh = axes.pcolormesh(
        places, np.arange(len(shown) + 1), priors[shown], cmap="Blues", vmin=0, rasterized=True
    )
    names = [short_name(study.sample.scores.classes[k]) for k in shown]
    axes.set_yticks(np.arange(len(shown)) + 0.5, names)
    axes.set(xlabel=label, ylim=(len(shown), 0))
    figure.colorbar(mesh, label="prior", format=PercentFormatter(1), aspect=30)
    return figure


def _time_axis(study: Study, rows: np.ndarray) -> tuple[np.ndarray, str]:
    """Time since the start in a fitting unit or, for photos, the decision's number."""
    times = study.sample.scores.times
    if times is None or study.sample.noun == "photos" or times[-1] <= times[0]:
        return rows, "decision"
    elapsed_s = np.maximum.accumulate(times) - times[0]
    units_s = {"days": 86_400, "hours": 3_600, "minutes": 60}
    unit = next((name for name, s in units_s.items() if elapsed_s[-1] > 3 * s), "seconds")
    return elapsed_s[rows] / units_s.get(unit, 1), unit
