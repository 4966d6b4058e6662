"""Class frequencies in a file: JSON such as `edge prior` writes, or a table of counts."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.storage import atomic_write, read_text
from edge.core.tables import TOTAL, Row, cell, is_number, meaning, read_amounts, split_rows

FORMAT_VERSION = 1
MAX_COLUMNS = 64  # No more than these are searched for the labels.
COUNT_FIRST = re.compile(r' *(?P<count>[0-9]+) +"?(?P<label>\S.*?)"? *')  # as `uniq -c` writes
COUNT_LAST = re.compile(r" *(?P<label>\S.*?) +(?P<count>[0-9.]+%?) *")


class _Exported(BaseModel):
    version: Annotated[int, Field(ge=1)]
    prior: dict[str, float]


_JSON = TypeAdapter[_Exported | dict[str, float]](_Exported | dict[str, float])


def write_prior(path: Path, labels: Sequence[str], prior: np.ndarray) -> None:
    """Write the classes from the most to the least common."""
    names = ClassNames(labels)
    shares = {names.unique_name(k): float(prior[k]) for k in np.argsort(-prior, kind="stable")}
    text = json.dumps({"version": FORMAT_VERSION, "prior": shares}, indent=1, ensure_ascii=False)
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode())


def read_prior(path: Path, labels: Sequence[str]) -> np.ndarray:
    """The file's distribution over `labels`. A class that it leaves out gets 0."""
    text = read_text(path)
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    counts = _from_json(text, path) if is_json else _from_table(text, path, ClassNames(labels))
    try:
        return distribution(counts, labels)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def distribution(counts: Iterable[tuple[str, float]], labels: Sequence[str]) -> np.ndarray:
    """Counts or shares by class name, as a distribution over `labels`."""
    names, found = ClassNames(labels), {}
    for name, count in counts:
        index = names.find(name)
        if index in found:
            raise InputError(f"The class {name!r} is given twice.")
        if not 0 <= count < math.inf:
            raise InputError(f"The count of {name!r} must be 0 or more, not {count}.")
        found[index] = count
    if not any(found.values()):
        raise InputError("No class has a count above 0.")
    prior = np.zeros(len(labels))
    prior[list(found)] = list(found.values())
    return prior / prior.sum()


def _from_json(text: str, path: Path) -> Iterable[tuple[str, float]]:
    try:
        stored = _JSON.validate_json(text)
    except ValidationError as error:
        raise InputError(
            f'{path} is not a prior file, as in {{"LABEL": COUNT, ...}}: '
            f"{error.errors()[-1]['msg']}."
        ) from error
    typed = json.loads(text, object_pairs_hook=list)  # a repeated name stays in
    if isinstance(stored, dict):
        return [(name, stored[name]) for name, _ in typed]
    if stored.version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {stored.version}. Upgrade edge to read it.")
    return [(name, stored.prior[name]) for name, _ in dict(typed)["prior"]]


def _from_table(text: str, path: Path, names: ClassNames) -> Iterable[tuple[str, float]]:
    """The labels are found by their names. Titles above the counts and a total are passed over."""
    rows, separator = split_rows(text, path)
    if parted := _parted_by_spaces(text, names):
        rows = parted
    width = max((len(cells) for _, cells in rows), default=0)
    if width < 2:
        raise InputError(f"{path} has no row of two columns, a label and its count.")
    found = [[cell(cells, n) for _, cells in rows] for n in range(min(width, MAX_COLUMNS))]
    label = max(range(len(found)), key=lambda n: _likeness_to_labels(found[n], names))

    def is_heading(cells: list[str]) -> bool:
        has_number = any(is_number(x) for n, x in enumerate(cells) if n != label)
        return not names.matches(cell(cells, label)) and not (has_number and cell(cells, label))

    headings = list(takewhile(lambda row: is_heading(row[1]), rows))
    body = [row for row in rows[len(headings) :] if not _is_total(row[1], label, names)]
    if not body:
        raise InputError(f"{path} has no row with a label and its count.")
    count = _count_column(headings[-1][1] if headings else [], body, label, path)
    for line, cells in body:
        if not (cell(cells, label) and is_number(cell(cells, count))):
            raise InputError(
                f"{path}, line {line}: expected a label and a number such as 1200 or 0.25, "
                f"but found {', '.join(map(repr, cells))}."
            )
    try:
        amounts = read_amounts([cells[count] for _, cells in body], separator)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return zip((cells[label] for _, cells in body), amounts, strict=True)


def _parted_by_spaces(text: str, names: ClassNames) -> list[Row]:
    """The rows, if each line is a count and a label with only spaces between them."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    for form in (COUNT_FIRST, COUNT_LAST):
        found = {n: match for n, line in lines.items() if (match := form.fullmatch(line))}
        if len(found) < len(lines):
            continue
        rows = [(n, [match["label"], match["count"]]) for n, match in found.items()]
        if any(names.matches(label) for _, (label, _) in rows):
            # `uniq -c` counts the heading of a column too.
            return [row for row in rows if names.matches(row[1][0]) or not meaning(row[1][0])]
    return []


def _likeness_to_labels(column: list[str], names: ClassNames) -> tuple[int, int, int]:
    """A count may happen to be a class's id, so a column of names comes before one of numbers."""
    texts = [text for text in column if text and not is_number(text)]
    known = {text for text in column if names.matches(text)}
    return len(known.intersection(texts)), len(known), len(texts)


def _is_total(cells: list[str], label: int, names: ClassNames) -> bool:
    says_so = any(TOTAL.fullmatch(text.rstrip(": ")) for text in cells[: label + 1])
    return says_so and not names.matches(cell(cells, label))


def _count_column(heading: list[str], body: list[Row], label: int, path: Path) -> int:
    columns = {n for _, cells in body for n, x in enumerate(cells) if n != label and is_number(x)}
    if len(columns) > 1:
        numberings = [[str(n) for n in range(first, first + len(body))] for first in (0, 1)]
        columns = {
            n
            for n in columns
            if meaning(cell(heading, n)) != "index"
            and not (n < label and [cell(cells, n) for _, cells in body] in numberings)
        }
        if max(columns, default=0) < len(heading):  # or else a comma may have split a number
            columns = {n for n in columns if meaning(heading[n]) == "count"} or columns
    if len(columns) > 1:
        first, second, *_ = sorted(columns)
        line, cells = next((row for row in body if is_number(cell(row[1], second))), body[0])
        raise InputError(
            f"{path}, line {line} is ambiguous: the count could be {cell(cells, first)!r} or "
            f"{cell(cells, second)!r}. Head one column 'count', and quote a number with a comma."
        )
    return min(columns, default=int(label == 0))
