"""The files that other programs read, and which earlier files a report may replace."""

import csv
import hashlib
import io
import json
from collections.abc import Iterable
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

from edge.core.errors import InputError
from edge.core.storage import atomic_write, check_writable
from edge.core.tables import as_cell
from edge.evaluation.measuring.experiment import Experiment
from edge.evaluation.measuring.findings import ClassResult, Findings
from edge.evaluation.measuring.study import UNCALIBRATED
from edge.evaluation.reporting.verdict import Verdict

JSON_VERSION = 1
MAX_REPORT_BYTES = 2**26  # far more than the report of the most classes that a model may have


def input_id(source: Path, photos: Path | None = None, camera: str | None = None) -> str:
    """Every report holds this, so that one which is made again can be told from other work."""
    places = [str(path.resolve()) for path in (source, photos) if path]
    return "edge-" + hashlib.sha256(json.dumps([places, camera]).encode()).hexdigest()[:12]


def check_output(path: Path, made_from: str | None, force: bool) -> None:
    """Only a report that holds the `input_id` in `made_from` is replaced without `force`."""
    if str(path) == "-":
        raise InputError("Results go to a file, not to '-'. Give its name.")
    check_writable(path)
    if force or not path.exists() or not path.stat().st_size:
        return
    if made_from is None:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    with path.open("rb") as file:
        if made_from.encode() not in file.read(MAX_REPORT_BYTES):
            raise InputError(
                f"{path} exists, and was not made from this input. Choose another name, or "
                "replace it with --force."
            )


def write_json(path: Path, made_from: str, verdict: Verdict, result: Findings | Experiment) -> None:
    merged: dict[str, Any] = {"version": JSON_VERSION, "input": made_from}
    merged |= {"verdict": asdict(verdict), **asdict(result)}
    for key in merged.keys() & {"methods", "against"}:  # programs read the row by its released name
        merged[key] = {"raw" if k == UNCALIBRATED else k: row for k, row in merged[key].items()}
    with atomic_write(path) as file:
        file.write(json.dumps(merged, indent=1, allow_nan=False).encode() + b"\n")


def write_class_csv(path: Path, made_from: str, classes: Iterable[ClassResult]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*(field.name for field in fields(ClassResult)), "input"])
    for label, *figures in map(astuple, classes):
        writer.writerow([as_cell(label), *figures, made_from])
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig", "replace"))  # the mark is for Excel
