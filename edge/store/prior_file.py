"""Class frequencies in a file: JSON that `edge prior` wrote, or a CSV of label and count."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.storage import atomic_write, read_text
from edge.core.tables import read_rows

FORMAT_VERSION = 1


class _Exported(BaseModel):
    version: Annotated[int, Field(ge=1)]
    prior: dict[str, float]


def write_prior(path: Path, labels: Sequence[str], prior: np.ndarray) -> None:
    """Write the classes from the most to the least common."""
    names = ClassNames(labels)
    shares = {names.unique_name(k): float(prior[k]) for k in np.argsort(-prior, kind="stable")}
    text = json.dumps({"version": FORMAT_VERSION, "prior": shares}, indent=1, ensure_ascii=False)
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode())


def read_prior(path: Path, labels: Sequence[str]) -> np.ndarray:
    """The file's distribution over `labels`. A class that it leaves out gets 0."""
    counts = _exported(path) if path.suffix.lower() == ".json" else _typed(path, ClassNames(labels))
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


def _exported(path: Path) -> Iterable[tuple[str, float]]:
    text = read_text(path)
    try:
        exported = _Exported.model_validate_json(text)
    except ValidationError as error:
        raise InputError(
            f'{path} is not a prior file, as in {{"version": 1, "prior": {{"LABEL": SHARE}}}}: '
            f"{error.errors()[0]['msg']}."
        ) from error
    if exported.version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {exported.version}. Upgrade edge to read it.")
    typed = dict(json.loads(text, object_pairs_hook=list))["prior"]  # a repeated name stays in
    return [(name, exported.prior[name]) for name, _ in typed]


def _typed(path: Path, names: ClassNames) -> Iterable[tuple[str, float]]:
    counts: list[tuple[str, float]] = []
    for line, cells in read_rows(path):
        try:
            name, count = cells
            counts.append((name, float(count.removesuffix("%"))))
        except ValueError:
            if counts or names.matches(cells[0]):  # anything else above the counts is a heading
                raise InputError(
                    f"{path}, line {line}: expected a label and a number such as 1200 or 0.25, "
                    f"but found {', '.join(map(repr, cells))}."
                ) from None
    if not counts:
        raise InputError(f"{path} has no row of two columns, a label and then its count.")
    return counts
