"""An evaluation as text, and as the files that other programs read."""

import csv
import io
import json
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

from tabulate import tabulate

from edge.core.storage import atomic_write
from edge.core.tables import as_cell
from edge.evaluation.measuring.experiment import Experiment
from edge.evaluation.measuring.findings import ClassResult, Findings
from edge.evaluation.measuring.study import UNCALIBRATED
from edge.evaluation.reporting import tables
from edge.evaluation.reporting.confusion_view import view
from edge.evaluation.reporting.tables import SHORT_LIST, Table
from edge.evaluation.reporting.verdict import Verdict

JSON_VERSION = 1
WIDTH = 96


def as_text(verdict: Verdict, shown: Iterable[Table]) -> str:
    opening = map(paragraph, (f"{verdict.headline}. {verdict.summary}", verdict.tested))
    return "\n\n".join([*opening, *(table_text(table) for table in shown if table.rows)])


def table_text(table: Table) -> str:
    sides = ["left" if n < table.text_columns else "right" for n in range(len(table.headings))]
    grid = tabulate(table.rows, table.headings, colalign=sides, disable_numparse=True)
    return f"{table.title}\n{grid}\n{paragraph(table.note)}".rstrip()


def paragraph(text: str) -> str:
    kept_together = text.replace(" %", "\0%")
    return textwrap.fill(kept_together, WIDTH, break_on_hyphens=False).replace("\0", " ")


def findings_tables(findings: Findings) -> Iterator[Table]:
    yield tables.against(findings)
    yield tables.methods(findings)
    yield tables.recall_losses(findings)
    yield tables.quality(findings)
    present = sorted((c for c in findings.classes if c.count), key=lambda c: c.recall or 0)
    which = f"The {SHORT_LIST} weakest classes" if len(present) > SHORT_LIST else "Each class"
    yield tables.classes(findings, f"{which} with {findings.method}", present[:SHORT_LIST])
    if (plain := view(findings, SHORT_LIST, rejects=False)).is_whole:
        yield tables.confusion(f"Confusion matrix with {findings.method}", plain)
    yield tables.pairs(findings)
    yield tables.rejection(findings)
    if plain.is_whole and findings.reject_target.threshold:
        rejecting = view(findings, SHORT_LIST, rejects=True)
        yield tables.confusion("Confusion matrix with rejects", rejecting)


def write_json(path: Path, verdict: Verdict, result: Findings | Experiment) -> None:
    merged: dict[str, Any] = {"version": JSON_VERSION, "verdict": asdict(verdict), **asdict(result)}
    for key in merged.keys() & {"methods", "against"}:  # programs read the row by its released name
        merged[key] = {"raw" if k == UNCALIBRATED else k: row for k, row in merged[key].items()}
    with atomic_write(path) as file:
        file.write(json.dumps(merged, indent=1, allow_nan=False).encode() + b"\n")


def write_class_csv(path: Path, classes: Iterable[ClassResult]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(field.name for field in fields(ClassResult))
    for label, *figures in map(astuple, classes):
        writer.writerow([as_cell(label), *figures])
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig", "replace"))  # the mark is for Excel
