"""The report's plots. Each takes its width last, and can be read at a phone's."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.ndimage import uniform_filter1d

from edge.evaluation.measuring.findings import Findings
from edge.evaluation.measuring.statistics import Comparison
from edge.evaluation.measuring.study import CONTROL, LESSONS, UNCALIBRATED, Study
from edge.evaluation.reporting.drawing import BLUE, GREY, INK, NARROW_IN, ORANGE, new_plot
from edge.evaluation.reporting.wording import MAX_NAME_LETTERS, amount, points, short_name

MOVERS = 10  # classes shown on each side
PRIOR_CLASSES = 25
NARROW_LETTERS = 16  # of a class's name, which leave most of a phone's width to the plot
ROW_IN = 0.23
CURVE_POINTS = 500


def changes(comparisons: Mapping[str, Comparison], emphasis: str | None, width_in: float) -> Figure:
    figure, axes = new_plot(width_in, 0.7 + 1.15 * ROW_IN * len(comparisons))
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
    axes.set_yticks(range(len(comparisons)), _names(comparisons, width_in))
    for name, label in zip(comparisons, axes.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if name == emphasis else "normal")
    axes.set(ylim=(len(comparisons) - 0.4, -0.6), xlabel="points against no adaptation")
    axes.margins(x=1 / width_in)  # room for the figures at the ends
    axes.grid(axis="x")
    return figure


def movers(findings: Findings, width_in: float) -> Figure:
    """The classes that gained or lost most, with their recall before and after."""
    ranked = sorted(findings.classes, key=lambda each: -each.gain)
    shown = [c for c in ranked if c.gain > 0][:MOVERS] + [c for c in ranked if c.gain < 0][-MOVERS:]
    figure, axes = new_plot(width_in, 0.7 + ROW_IN * len(shown))
    rows, gains = range(len(shown)), [each.gain for each in shown]
    axes.barh(rows, gains, color=[BLUE if gain > 0 else ORANGE for gain in gains])
    axes.set_yticks(rows, _names((each.label for each in shown), width_in))
    recalls = [f"{c.unadapted_recall:.0%} → {c.recall:.0%}" for c in shown]
    if width_in > NARROW_IN:
        recalls = [f"{text} of {amount(c.count)}" for text, c in zip(recalls, shown, strict=True)]
    right = axes.secondary_yaxis("right")
    right.set_yticks(rows, recalls)
    right.tick_params(length=0)
    right.spines[:].set_visible(False)
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel=f"more {findings.unit} right than unadapted")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.grid(axis="x")
    return figure


def reliability(findings: Findings, width_in: float) -> Figure:
    figure, axes = new_plot(width_in, 3.2)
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


def rejection(findings: Findings, width_in: float) -> Figure:
    figure, axes = new_plot(width_in, 3.2)
    x, y = 100 * np.array([(p.reject_rate, p.error) for p in findings.reject_curve]).T
    axes.plot(x, y, color=BLUE)
    axes.plot(x[0], y[0], "o", color=INK, clip_on=False, label="nothing rejected")
    if target := findings.reject_target:
        axes.axhline(100 * target.wanted_error, ls="--", color=ORANGE, label="wanted")
    axes.set(xlabel="rejected, %", ylabel="error of the rest, %", xlim=(0, 100), ylim=(0, None))
    axes.legend()
    axes.grid()
    return figure


def accuracy_over_time(study: Study, span: int, width_in: float) -> Figure:
    """A moving mean over `span` scored decisions."""
    figure, axes = new_plot(width_in, 2.6)
    places, label = _time_axis(study, np.flatnonzero(study.sample.labelled))
    shown = slice(None, None, 1 + len(places) // CURVE_POINTS)
    for name, colour in {CONTROL: GREY, study.plan.setting.method: BLUE, LESSONS: ORANGE}.items():
        if not (each := study.decisions.get(name)):
            continue
        right, seen = (uniform_filter1d(w, span) for w in (each.weights * each.right, each.weights))
        axes.plot(places[shown], 100 * (right / seen)[shown], color=colour, label=name)
    axes.set(xlabel=label, ylabel="accuracy, %")
    axes.margins(x=0)
    axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    axes.grid()
    return figure


def prior_over_time(study: Study, width_in: float) -> Figure:
    """The classes that the prior favoured most, in the order in which it did."""
    priors = np.array(list(study.priors.values())).T
    favoured = np.argsort(-(priors**2).sum(axis=1))[:PRIOR_CLASSES]
    weights = priors[favoured] ** 2
    shown = favoured[np.argsort(weights @ np.arange(priors.shape[1]) / weights.sum(axis=1))]
    places, label = _time_axis(study, np.array([*study.priors, len(study.sample.labels) - 1]))
    figure, axes = new_plot(width_in, 1.4 + 0.19 * max(len(shown), 6))
    mesh = axes.pcolormesh(
        places, np.arange(len(shown) + 1), priors[shown], cmap="Blues", vmin=0, rasterized=True
    )
    names = _names((study.sample.classes[k] for k in shown), width_in)
    axes.set_yticks(np.arange(len(shown)) + 0.5, names)
    axes.set(xlabel=label, ylim=(len(shown), 0))
    side = "right" if width_in > NARROW_IN else "top"
    figure.colorbar(mesh, label="prior", format=PercentFormatter(1, 0), aspect=30, location=side)
    return figure


def _names(labels: Iterable[str], width_in: float) -> list[str]:
    letters = MAX_NAME_LETTERS if width_in > NARROW_IN else NARROW_LETTERS
    return [short_name(label, letters) for label in labels]


def _time_axis(study: Study, rows: np.ndarray) -> tuple[np.ndarray, str]:
    """Time since the start in a fitting unit or, for photos, the decision's number."""
    times = study.sample.scores.times
    if times is None or study.sample.noun == "photos" or times[-1] <= times[0]:
        return rows, "decision"
    elapsed_s = np.maximum.accumulate(times) - times[0]
    units_s = {"days": 86_400, "hours": 3_600, "minutes": 60}
    unit = next((name for name, s in units_s.items() if elapsed_s[-1] > 3 * s), "seconds")
    return elapsed_s[rows] / units_s.get(unit, 1), unit
