"""One HTML file with no script and nothing to fetch: the verdict first, then the evidence."""

import base64
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure

from edge import __version__
from edge.core.storage import atomic_write
from edge.evaluation.measuring.experiment import Experiment
from edge.evaluation.measuring.findings import Findings
from edge.evaluation.measuring.study import CONTROL, LESSONS, ORACLE, Study
from edge.evaluation.reporting import plots, tables
from edge.evaluation.reporting.drawing import NARROW_IN, WIDE_IN, render, styled
from edge.evaluation.reporting.tables import Table
from edge.evaluation.reporting.verdict import QUESTION, Verdict
from edge.evaluation.reporting.wording import accuracy_range, percent

MATRIX_CLASSES = 20  # as many columns as a laptop has room for
SMOOTHING_SHARE, MIN_SMOOTHING = 0.05, 40  # of the stream, and in decisions
INTERVAL_CAPTION = "Each line is a 95 % interval. Grey marks a change that chance could explain."


@dataclass(frozen=True)
class Picture:
    """A plot that is drawn once for a phone's width and, if `is_wide`, again for a laptop's."""

    draw: Callable[[float], Figure]  # takes the width in inches
    caption: str
    is_wide: bool = True

    def address(self, width_in: float) -> str:
        """Shown as an image, so that nothing in a label can become a part of the page."""
        svg = render(self.draw(width_in), "svg")
        return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


Section = tuple[str, Iterable[Table | Picture]]


@dataclass(frozen=True)
class Page:
    figures: dict[str, str]  # the headline's, by their captions
    sections: Iterable[Section]

    @styled()
    def write(self, path: Path, name: str, made_from: str, verdict: Verdict) -> None:
        loader = jinja2.PackageLoader(__package__, ".")
        templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        text = templates.get_template("report.html").render(
            page=self,
            name=name,
            made_from=made_from,
            question=QUESTION,
            verdict=verdict,
            version=__version__,
            wide_in=WIDE_IN,
            narrow_in=NARROW_IN,
        )
        with atomic_write(path) as file:
            file.write(text.encode(errors="replace"))


def study_page(study: Study, found: Findings) -> Page:
    accuracies = {
        method: accuracy_range(result.error) if found.is_biased else percent(result.accuracy)
        for method, result in found.methods.items()
    }
    return Page(_headline_figures(accuracies, found.method), _sections(study, found))


def experiment_page(run: Experiment) -> Page:
    gains = {context: result.qp_against_none for context, result in run.contexts.items()}
    caption = "The gain of qp, with each photo counted once. The table averages the folds instead."
    sections: list[Section] = [
        ("Methods", [Picture(partial(plots.changes, run.against_none, "qp"), INTERVAL_CAPTION)]),
        ("Contexts", [tables.contexts(run), Picture(partial(plots.changes, gains, None), caption)]),
    ]
    accuracies = {method: percent(mean) for method, mean in run.mean_accuracy.items()}
    return Page(_headline_figures(accuracies, "qp"), sections)


def _headline_figures(accuracies: dict[str, str], method: str) -> dict[str, str]:
    captions = {
        CONTROL: "the model alone",
        method: f"with the prior ({method})",
        LESSONS: "with the lessons too",
        ORACLE: "knowing the true mix",
    }
    return {caption: accuracies[name] for name, caption in captions.items() if name in accuracies}


def _sections(study: Study, found: Findings) -> Iterator[Section]:
    yield "Methods", _method_parts(found)
    if study.priors:
        yield "Over time", _stream_pictures(study)
    yield "Classes", _class_parts(found)
    yield "Confusions", [tables.confusion(found, MATRIX_CLASSES, False), tables.pairs(found)]
    if not found.is_biased:
        yield "Confidence", _confidence_parts(found)


def _method_parts(found: Findings) -> Iterator[Table | Picture]:
    if not found.is_biased:
        changes = {name: r.against_none for name, r in found.methods.items() if r.against_none}
        yield Picture(partial(plots.changes, changes, found.method), INTERVAL_CAPTION)
    yield tables.against(found)
    yield tables.methods(found)
    yield from tables.quality(found)


def _stream_pictures(study: Study) -> Iterator[Picture]:
    if not study.sample.is_biased:
        span = max(MIN_SMOOTHING, round(SMOOTHING_SHARE * np.count_nonzero(study.sample.labelled)))
        caption = f"A moving mean of {span:,} decisions."
        yield Picture(partial(plots.accuracy_over_time, study, span), caption)
    yield Picture(
        partial(plots.prior_over_time, study), "The classes that the prior favoured most."
    )


def _class_parts(found: Findings) -> Iterator[Table | Picture]:
    yield from tables.recall_losses(found)
    gained, lost = (sum(sign * c.gain > 0 for c in found.classes) for sign in (1, -1))
    if (gained or lost) and not found.is_biased:
        caption = (
            f"Classes that gained: {gained}. Classes that lost: {lost}. "
            "The largest changes are shown, with their recall."
        )
        yield Picture(partial(plots.movers, found), caption)
    seen = [c for c in found.classes if c.count or c.precision is not None]
    seen.sort(key=lambda c: (not c.count, c.recall))
    yield tables.classes(found, "Every class that was there or was decided, weakest first", seen)


def _confidence_parts(found: Findings) -> Iterator[Table | Picture]:
    honest = "On the dotted line, confidence can be believed. Larger dots hold more decisions."
    yield Picture(partial(plots.reliability, found), honest, is_wide=False)
    least_first = "Rejecting the least confident first."
    yield Picture(partial(plots.rejection, found), least_first, is_wide=False)
    yield from tables.rejection(found)
    if found.reject_target and found.reject_target.threshold:
        yield tables.confusion(found, MATRIX_CLASSES, rejects=True)
