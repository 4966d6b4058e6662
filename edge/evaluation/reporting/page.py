"""One HTML file with no script and nothing to fetch: the verdict first, then the evidence."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure

from edge import __version__
from edge.core.storage import atomic_write
from edge.evaluation.measuring.experiment import Experiment
from edge.evaluation.measuring.findings import Findings
from edge.evaluation.measuring.study import CONTROL, Study
from edge.evaluation.reporting import plots, tables
from edge.evaluation.reporting.confusion_view import view
from edge.evaluation.reporting.drawing import render, styled
from edge.evaluation.reporting.tables import Table
from edge.evaluation.reporting.verdict import Verdict
from edge.evaluation.reporting.wording import percent

HEAT_MAP_CLASSES = 30
SMOOTHING_SHARE, MIN_SMOOTHING = 0.05, 40  # of the stream, and in decisions
INTERVAL_CAPTION = "Each line is a 95 % interval. Grey marks a change that chance could explain."


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str
    is_half: bool = False

    @property
    def svg_base64(self) -> str:
        """Shown as an image, so that nothing in a label can become a part of the page."""
        return base64.b64encode(render(self.figure, "svg")).decode()


Section = tuple[str, Iterable[Table | Picture]]


@styled()
def write_study_report(path: Path, name: str, study: Study, found: Findings) -> None:
    accuracies = {method: result.accuracy for method, result in found.methods.items()}
    _write(path, name, found.verdict, _figures(accuracies, found.method), _sections(study, found))


@styled()
def write_experiment_report(path: Path, name: str, run: Experiment, verdict: Verdict) -> None:
    gains = {context: result.qp_against_none for context, result in run.contexts.items()}
    caption = "The gain of qp, with each photo counted once. The table averages the folds instead."
    sections: list[Section] = [
        ("Methods", [Picture(plots.changes(run.against_none, "qp"), INTERVAL_CAPTION)]),
        ("Contexts", [tables.contexts(run), Picture(plots.changes(gains), caption)]),
    ]
    _write(path, name, verdict, _figures(run.mean_accuracy, "qp"), sections)


def _figures(accuracies: dict[str, float], method: str) -> dict[str, str]:
    captions = {CONTROL: "unadapted", method: f"with {method}", "oracle": "knowing the true mix"}
    return {caption: percent(accuracies[name]) for name, caption in captions.items()}


def _sections(study: Study, found: Findings) -> Iterator[Section]:
    changes = {name: r.against_none for name, r in found.methods.items() if r.against_none}
    forest = Picture(plots.changes(changes, found.method), INTERVAL_CAPTION)
    yield "Methods", [forest, tables.against(found), tables.methods(found), tables.quality(found)]
    if study.priors:
        yield "Over time", _stream_pictures(study)
    yield "Classes", _class_parts(found)
    yield "Confusions", [_heat_map(found, rejects=False), tables.pairs(found)]
    yield "Confidence", _confidence_parts(found)


def _stream_pictures(study: Study) -> Iterator[Picture]:
    span = max(MIN_SMOOTHING, round(SMOOTHING_SHARE * np.count_nonzero(study.sample.labelled)))
    yield Picture(plots.accuracy_over_time(study, span), f"A moving mean of {span:,} decisions.")
    yield Picture(plots.prior_over_time(study), "The classes that the prior favoured most.")


def _class_parts(found: Findings) -> Iterator[Table | Picture]:
    yield tables.recall_losses(found)
    if figure := plots.movers(found):
        gained, lost = (sum(sign * c.gain > 0 for c in found.classes) for sign in (1, -1))
        caption = f"Classes that gained: {gained}. Classes that lost: {lost}. "
        yield Picture(figure, caption + "The largest changes are shown, with their recall.")
    seen = [c for c in found.classes if c.count or c.precision is not None]
    seen.sort(key=lambda c: (not c.count, c.recall))
    yield tables.classes(found, "Every class that was there or was decided, weakest first", seen)


def _confidence_parts(found: Findings) -> Iterator[Table | Picture]:
    honest = "On the dotted line, confidence can be believed. Larger dots hold more decisions."
    yield Picture(plots.reliability(found), honest, is_half=True)
    yield Picture(plots.rejection(found), "Rejecting the least confident first.", is_half=True)
    yield tables.rejection(found)
    if found.reject_target.threshold:
        yield _heat_map(found, rejects=True)


def _heat_map(found: Findings, rejects: bool) -> Picture:
    shown = view(found, HEAT_MAP_CLASSES, rejects)
    caption = f"Decisions with {found.method}{', rejecting for the wanted error' * rejects}."
    if not shown.is_whole:
        present = sum(each.count > 0 for each in found.classes)
        caption += f" The {len(shown.true)} most confused of {present:,} classes; --json has all."
    return Picture(plots.heat_map(shown), caption)


def _write(
    path: Path, name: str, verdict: Verdict, figures: dict[str, str], sections: Iterable[Section]
) -> None:
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    page = templates.get_template("report.html").render(
        name=name, verdict=verdict, figures=figures, sections=sections, version=__version__
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
