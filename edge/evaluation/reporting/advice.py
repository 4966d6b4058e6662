"""What `edge tune` shows: its reasons as YAML comments, the keys to paste, and a plot."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import yaml

from edge.core.storage import atomic_write
from edge.evaluation.measuring.tuning import CONTROL, DEFAULT, Tuning, window_size
from edge.evaluation.reading.sample import Sample
from edge.evaluation.reporting.cautions import sample_cautions
from edge.evaluation.reporting.drawing import GREY, INK, WIDE_IN, new_plot, render, styled
from edge.evaluation.reporting.tables import Table, method_legend
from edge.evaluation.reporting.terminal import paragraph, table_text
from edge.evaluation.reporting.wording import percent, points_range, with_interval


def as_yaml(tuning: Tuning, sample: Sample) -> str:
    """The whole text loads as a config's `tracker` section."""
    reasons = [table_text(_table(tuning, sample)), *map(paragraph, _remarks(tuning, sample))]
    comments = [f"# {line}".rstrip() for line in "\n\n".join(reasons).splitlines()]
    keys = {"method": "none"} if tuning.chosen == CONTROL else asdict(tuning.chosen)
    return "\n".join([*comments, "", yaml.safe_dump({"tracker": keys}, sort_keys=False)])


def _table(tuning: Tuning, sample: Sample) -> Table:
    shown = percent if tuning.has_truth else lambda nats: f"{round(nats, 3) + 0.0:+.3f}"
    roles = {"chosen": tuning.chosen, "default": DEFAULT}
    rows = [
        (
            ", ".join(role for role in roles if roles[role] == setting),
            setting.method,
            *(("", "") if setting == CONTROL else (str(setting.window), str(setting.solve_every))),
            shown(tuning.earlier[setting]),
            shown(later),
        )
        for setting, later in tuning.later.items()
    ]
    measure = "accuracy" if tuning.has_truth else "predictive log-likelihood, in nats a decision"
    if sample.is_biased:
        measure = "the share of the named events that is right, which is not the site's accuracy"
    early, late = tuning.sizes
    note = (
        f"Of {len(tuning.earlier)} settings, each method's best on the earlier {early:,} "
        f"{sample.noun if tuning.has_truth else 'decisions'}. The later {late:,} had no part in "
        "the choice."
    )
    headings = ("", "method", "window", "solve_every", "earlier", "later")
    legend = method_legend(setting.method for setting in tuning.later)
    return Table(f"Ranked by {measure}", headings, rows, note, text_columns=2, legend=legend)


def _remarks(tuning: Tuning, sample: Sample) -> Iterator[str]:
    if tuning.chosen == DEFAULT and max(tuning.earlier.values()) > tuning.earlier[DEFAULT]:
        yield "The default stays: on the earlier part, no setting beat it by more than chance."
    for rival, change in tuning.against.items():
        name = "no adaptation" if rival == CONTROL else "the default"
        figure = f"{points_range(change)} points" if sample.is_biased else with_interval(change)
        remark = f"On the later part, the choice against {name}: {figure}."
        if change.is_significant and change.difference < 0:
            remark += f" The choice is worse: {name} would serve you better."
        elif rival == DEFAULT and not change.is_significant:
            remark += " It has not been shown to be better, so keeping the default is sound."
        yield remark
    if not tuning.has_truth:
        yield (
            "This is not accuracy. With no truth, a setting is scored by how well its prior "
            "predicted the model's next scores, and a model's steady mistakes are easy to predict "
            "too. Give --truth to measure accuracy."
        )
        if sample.noun == "visits" and sample.scores.follows_closely.mean() > 0.5:
            yield "These are consecutive frames, whose repeats favour short windows. Use the gate."
    if not sample.scores.is_recording:
        yield "The scores have no frames or times. Their order was taken for the camera's."
    yield from sample_cautions(sample, in_order=True)
    if not sample.calibration:
        yield "qp and inverse were not tried: they need --model with a calibration."


@styled()
def write_plot(path: Path, tuning: Tuning, made_from: str) -> None:
    """Each method's score on the earlier part, by window, under its best schedule."""
    scale = 100 if tuning.has_truth else 1
    tried = {s: scale * score for s, score in tuning.earlier.items() if s != CONTROL}
    windows = sorted({s.window for s in tried}, key=lambda w: (isinstance(w, str), window_size(w)))
    figure, axes = new_plot(WIDE_IN, 4.5)
    axes.axhline(scale * tuning.earlier[CONTROL], ls="--", color=GREY, label="none")
    for method in dict.fromkeys(setting.method for setting in tried):
        dots = [(windows.index(s.window), y) for s, y in tried.items() if s.method == method]
        best = dict(sorted(dots))  # each window's highest
        (line,) = axes.plot(list(best), list(best.values()), label=method)
        axes.plot(*zip(*dots, strict=True), "o", color=line.get_color(), markersize=4)
    if tuning.chosen != CONTROL:
        place = windows.index(tuning.chosen.window), tried[tuning.chosen]
        axes.plot(*place, "o", markersize=13, fillstyle="none", color=INK, label="chosen")
    axes.set_xticks(range(len(windows)), [str(window) for window in windows])
    measure = (
        "labelled decisions right, %" if tuning.has_truth else "log-likelihood (not accuracy), nats"
    )
    axes.set(xlabel="window (dots below a line are worse schedules)", ylabel=measure)
    axes.set_title(f"The earlier part of the recording chose {tuning.chosen}", loc="left")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    axes.grid()
    with atomic_write(path) as file:
        file.write(render(figure, path.suffix[1:].lower(), made_from))
