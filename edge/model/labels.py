"""Class names, from a file or from the model's own metadata."""

import ast
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from edge.core.errors import InputError
from edge.core.labels import Labels
from edge.core.limits import MAX_CLASSES
from edge.core.storage import read_text
from edge.core.tables import meaning, split_rows
from edge.model.label_lines import Entry, counted_names, names_in_lines, without_titles
from edge.model.label_table import names_in_columns

log = logging.getLogger(__name__)

CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
ASSIGNMENT = re.compile(r"^\w+\s*=\s*(?=[\[{(])")  # A list may be pasted from a program.
METADATA_KEYS = ("names", "labels", "classes", "class_names", "id2label")


def read_labels(path: Path, count: int | None = None) -> Labels:
    """The names in a list or table, numbered or not, or in a JSON, Python or YAML list or map.

    `count`, the model's number of classes, settles whether a doubtful first line is a title.
    """
    text, suffix = read_text(path), path.suffix.lower()
    literal = ASSIGNMENT.sub("", text.strip())
    entries = _from_literal(literal) if literal.startswith(("[", "{", "(")) else None
    if entries is None and (suffix in (".yaml", ".yml") or re.search(r"(?m)^names:", literal)):
        entries = _from_literal(literal, _parse_yaml)
    if entries is None and (suffix in (".json", ".yaml", ".yml") or literal.startswith("{")):
        raise InputError(f"{path} is neither a list of names nor a map to them from 0, 1, 2, ...")
    return _labels(_from_text(text, path, count) if entries is None else entries, str(path))


def metadata_labels(metadata: Mapping[str, str]) -> Labels:
    """The names that an exporter such as Ultralytics' left in an ONNX file."""
    for key in METADATA_KEYS:
        if entries := _from_literal(metadata.get(key, "")):
            return _labels(entries, "The model's metadata")
    return Labels()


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


def _labels(entries: Sequence[Entry], origin: str) -> Labels:
    """An id that two classes share names neither."""
    uses = Counter(each for entry in entries for each in set(entry.ids))
    ids = {
        each: index
        for index, entry in enumerate(entries)
        for each in entry.ids
        if each and uses[each] == 1
    }
    return Labels(checked([entry.name for entry in entries], origin), ids)


def _from_text(text: str, path: Path, count: int | None) -> list[Entry]:
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    if len(lines) > MAX_CLASSES + (meaning(lines[0] if lines else "") is not None):
        raise InputError(f"{path} has {len(lines):,} lines, over the limit of {MAX_CLASSES:,}.")
    if not lines or CONTROL.search(" ".join(lines)):
        return [Entry(line) for line in lines]  # `checked` refuses these by name.
    if counted := counted_names(text):
        return counted
    is_csv = path.suffix.lower() in (".csv", ".tsv")
    numbered_rows, separator = split_rows(text, path)
    rows = [cells for _, cells in numbered_rows]
    is_titled = len(rows) == 2 and len(rows[0]) == 1 and count != 2 and len(rows[1]) == count
    # DeepStream keeps all its labels on one line.
    if is_titled or (len(rows) == 1 and ": " not in lines[0]):
        is_heading = {"label", "index"} <= {*map(meaning, rows[-1])}
        return [] if is_heading else [Entry(name) for name in rows[-1]]
    if entries := names_in_columns(rows, separator, path, is_csv):
        return entries
    if is_csv:
        lines = [", ".join(filter(None, cells)) for cells in rows]
    # A blank line that parts the first lines from all the others is the sign of a title.
    gaps = [n for n, (a, b) in enumerate(pairwise(numbered_rows), 1) if b[0] > a[0] + 1]
    names = without_titles(lines, count, gaps[-1] if gaps else None)
    if len(names) < len(lines) and not meaning(lines[0]):
        log.info("%s: %r is taken for a title, and not for a label.", path, lines[0][:60])
    return names_in_lines(names, path, is_csv)


def _parse_yaml(text: str) -> object:
    return yaml.load(text, yaml.BaseLoader)  # which leaves `no` and `007` as text


def _from_literal(text: str, *parsers: Callable[[str], Any]) -> list[Entry] | None:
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
            return _entries(parse(text))
    return None


def _entries(names: Any) -> list[Entry] | None:
    if isinstance(names, dict):  # A config file holds them under a key.
        names = next((names[key] for key in METADATA_KEYS if key in names), names)
    is_numbered = isinstance(names, dict)
    if is_numbered:
        # torchvision's class_to_idx and Keras' class_indices run from name to index.
        pairs = [pair[::-1] if isinstance(pair[1], int) else pair for pair in names.items()]
        by_index = {int(index): name for index, name in pairs}
        names = [by_index[index] for index in range(len(by_index))]
    if not isinstance(names, list | tuple):
        return None
    entries = []
    for index, item in enumerate(names):
        *ids, name = item if isinstance(item, list) else [item]  # Keras puts a synset first.
        if not isinstance(name, str):
            return None
        if is_numbered:
            ids.append(index)
        entries.append(Entry(name, tuple(map(str, ids))))
    return entries
