"""Class names, from a file or from the model's own metadata."""

import ast
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from edge.core.errors import InputError
from edge.core.limits import MAX_CLASSES
from edge.core.storage import read_text
from edge.core.tables import meaning, split_rows
from edge.model.label_table import names_in_columns

SYNSET_LINE = re.compile(r"n[0-9]{8}[\s,:;]+(\S.*)")
INDEX_FIRST = re.compile(r"(?P<index>[0-9]{1,9})(?:\s*[,:;)]\s*|\.?\s+(?:- )?)(?P<name>\S.*)")
INDEX_LAST = re.compile(r"(?P<name>.*[^\s,:;])[\s,:;]+(?P<index>[0-9]{1,9})")
QUOTED = re.compile(r"""(["'])(.+)\1,?""")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
METADATA_KEYS = ("names", "labels", "classes", "class_names", "id2label")


def read_labels(path: Path, count: int | None = None) -> tuple[str, ...]:
    """The names in a list or table, numbered or not, or in a JSON, Python or YAML list or map.

    A first line such as "label" is a heading, unless it is needed to make `count` classes.
    """
    text, suffix = read_text(path).strip("\n "), path.suffix.lower()
    names = _from_literal(text) if text.startswith(("[", "{")) else None
    if names is None and (suffix in (".yaml", ".yml") or re.search(r"(?m)^names:", text)):
        names = _from_literal(text, _parse_yaml)
    if names is None and (suffix in (".json", ".yaml", ".yml") or text.startswith("{")):
        raise InputError(f"{path} is neither a list of names nor a map to them from 0, 1, 2, ...")
    return checked(_from_lines(text, path, count) if names is None else names, str(path))


def metadata_labels(metadata: Mapping[str, str]) -> tuple[str, ...]:
    """The names that an exporter such as Ultralytics' left in an ONNX file."""
    for key in METADATA_KEYS:
        if names := _from_literal(metadata.get(key, "")):
            return checked(names, "The model's metadata")
    return ()


def checked(names: Sequence[str], origin: str) -> tuple[str, ...]:
    if not names:
        raise InputError(f"{origin} holds no labels.")
    for index, name in enumerate(names):
        if not name.strip() or CONTROL.search(name):
            raise InputError(f"{origin}: the label of class {index}, {name[:40]!r}, is not a name.")
    return tuple(" ".join(name.split()) for name in names)


def check_count(labels: Sequence[str], num_classes: int, origin: str) -> None:
    if len(labels) == num_classes:
        return
    hint = {
        num_classes - 1: " If it has a first class for the background, add a first line for that.",
        num_classes + 1: " Is the first line a heading, or a class that this model lacks?",
        1: " Give each class a line of its own.",
    }.get(len(labels), "")
    raise InputError(
        f"{origin} has {len(labels)} labels, but the model has {num_classes} classes.{hint}"
    )


def _from_lines(text: str, path: Path, count: int | None) -> list[str]:
    """The names, by the one form that every line has."""
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    if len(lines) > MAX_CLASSES + (meaning(lines[0] if lines else "") is not None):
        raise InputError(f"{path} has {len(lines):,} lines, over the limit of {MAX_CLASSES:,}.")
    if CONTROL.search(" ".join(lines)):
        return lines  # which are refused by name
    is_csv = path.suffix.lower() in (".csv", ".tsv")
    rows = [cells for _, cells in split_rows(text, path)[0]]
    if names := names_in_columns(rows, path, is_csv):
        return names
    if is_csv:
        lines = [", ".join(filter(None, cells)) for cells in rows]
    if len(lines) > 1 and meaning(lines[0]) == "label" and len(lines) != count:
        lines = lines[1:]
    elif count and len(lines) > count and meaning(lines[-count - 1]) == "label":
        lines = lines[-count:]  # there is a title above the heading
    # In a table, a number after a name would have its own column, so "HDPE 2" is a name.
    # And "empty, 1 egg, 2 hens" is no heading over numbered names.
    names = (
        [match[1] for match in _each(SYNSET_LINE, lines)]
        or _numbered(INDEX_FIRST, lines, (0, 1), path)
        or _numbered(INDEX_LAST, lines, () if is_csv else (0,), path)
        or _numbered(INDEX_FIRST, lines[1:], (0,), path)
        or _numbered(INDEX_LAST, lines[1:], () if is_csv else (0,), path)
        or lines
    )
    return [match[2] if (match := QUOTED.fullmatch(name)) else name for name in names]


def _each(form: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    matches = [match for line in lines if (match := form.fullmatch(line))]
    return matches if len(matches) == len(lines) else []


def _numbered(
    form: re.Pattern[str], lines: list[str], starts: tuple[int, ...], path: Path
) -> list[str]:
    """The names in order of index, or none if the numbers are part of them ("1 star, 2 stars")."""
    matches = _each(form, lines)
    if len({match["name"].removesuffix("s") for match in matches}) < 2:
        return []
    by_index = {int(match["index"]): match["name"] for match in matches}
    first = min(by_index)
    missing = set(range(first, first + len(lines))) - set(by_index)
    if first == 0 and missing and form is INDEX_FIRST:
        raise InputError(
            f"{path} numbers its labels, but has none numbered {min(missing)}. "
            "If the numbers are part of the names, give them as a JSON list."
        )
    return [by_index[i] for i in sorted(by_index)] if first in starts and not missing else []


def _parse_yaml(text: str) -> object:
    return yaml.load(text, yaml.BaseLoader)  # which leaves `no` and `007` as text


def _from_literal(text: str, *parsers: Callable[[str], Any]) -> list[str] | None:
    """The names in a JSON or Python list, or in a map between index and name."""
    for parse in parsers or (json.loads, ast.literal_eval):
        with suppress(
            ValueError,
            SyntaxError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            yaml.YAMLError,
        ):
            names = parse(text)
            if isinstance(names, dict):  # a config file holds them under a key
                names = next((names[key] for key in METADATA_KEYS if key in names), names)
            if isinstance(names, dict):
                # torchvision's class_to_idx and Keras' class_indices run from name to index.
                pairs = [pair[::-1] if isinstance(pair[1], int) else pair for pair in names.items()]
                by_index = {int(index): name for index, name in pairs}
                names = [by_index[index] for index in range(len(by_index))]
            if isinstance(names, list):
                names = [name[-1] if isinstance(name, list) else name for name in names]
                return names if all(isinstance(name, str) for name in names) else None
    return None
