"""Labels that stand in a file beside the photos, or in the photos' own names."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from edge.core.errors import InputError
from edge.core.names import name_key
from edge.core.storage import read_text
from edge.core.tables import cell, meaning, read_rows
from edge.video.files import is_photo, list_files
from edge.video.photo_sets import Place

log = logging.getLogger(__name__)

# What cameras and programs call any picture. These words are no labels.
UNNAMED = re.compile(
    r"_?(img|mg|dsc[fn]?|pxl|pict?|picture|image|imag|photo|frame|screenshot|snapshot|capture"
    r"|rcnx|gopr|dji|sam|cimg|train(ing)?|test(ing)?|val(id(ation)?)?)",
    re.IGNORECASE,
)
# A label is followed by a number, as in `robin_01` and `robin (2)`, or by a full stop and an id.
LABEL_IN_NAME = re.compile(r"([^\W\d_][^.\d]*?)(?:[-_ ]*\(?\d[-_ \d]*\)?|\..+)")
LISTED = re.compile(r"(.+?\.\w{3,4})[\s,;]+([^\t]+)")

Pairs = Iterator[tuple[str, str]]  # a photo as the file names it, and its label


def labels_in_files(
    folder: Path, photos: Sequence[Path], filed: Mapping[Path, Place]
) -> dict[Path, str]:
    """The labels in the data set's tables, unless the folders in `filed` are the classes."""
    labels: dict[Path, str] = {}
    tables = [path for path in list_files(folder) if _may_hold_labels(path)]
    by_name = defaultdict(list)
    for each in photos:
        for name in {each.name, each.stem}:
            by_name[name_key(name)].append(each)
    fault = None
    for table in tables:
        try:
            for name, label in READERS[table.suffix.lower()](table):
                photo = _photo_called(name, table, by_name) if label.strip() else None
                if photo and name_key(labels.setdefault(photo, label)) != name_key(label):
                    raise InputError(
                        f"{table} calls {photo.name} {label!r}, but it is also called "
                        f"{labels[photo]!r}. A photo can have one class."
                    )
        except InputError as error:
            fault = fault or error
    if filed and _folders_are_classes(filed, labels):
        return {}
    if fault:
        raise fault
    if labels:
        log.info("The classes in %s are those that its files of labels give.", folder)
    return labels


def labels_in_file_names(photos: Sequence[Path]) -> dict[Path, str]:
    """The label that each name starts with, if most do, and if there are two labels or more."""
    found = {photo: LABEL_IN_NAME.fullmatch(photo.stem) for photo in photos}
    labels = {photo: x[1] for photo, x in found.items() if x and not UNNAMED.fullmatch(x[1])}
    classes = len({*map(name_key, labels.values())})
    # An unlabelled test split may be as large as the rest, so only folders with labels count.
    folders = {photo.parent for photo in labels}
    beside = sum(photo.parent in folders for photo in photos)
    if not 2 <= classes <= len(labels) / 2 or 2 * len(labels) <= beside:
        return {}
    photo, label = next(iter(labels.items()))
    log.info("The classes are taken from the photos' names, such as %r from %s.", label, photo.name)
    return labels


def _may_hold_labels(path: Path) -> bool:
    """A competition's sample submission has the form of its labels, and made-up values."""
    name = path.name.lower()
    if name.endswith(".txt"):
        return name.startswith(("train", "val", "test", "label"))
    return path.suffix.lower() in READERS and "submission" not in name


def _folders_are_classes(filed: Mapping[Path, Place], labels: Mapping[Path, str]) -> bool:
    """They are, unless some folder holds photos of several labels, and none is named as a label.

    So a table that is out of date does not undo the moving of photos between class folders.
    """
    held = defaultdict(set)
    for photo in filed.keys() & labels.keys():
        held[filed[photo]].add(name_key(labels[photo]))
    folder_names = {name_key(name) for place in held for name in place}
    is_named = any(folder_names & names for names in held.values())
    return is_named or all(len(names) == 1 for names in held.values())


def _photo_called(name: str, table: Path, by_name: Mapping[str, list[Path]]) -> Path | None:
    """A table may give a photo's path, its name, or its name without the suffix."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    found = by_name.get(name_key(parts[-1]), []) if parts else []
    if len(found) > 1:  # each split or station may number its photos from 1
        for base in (table.parent, table.with_suffix("")):
            if near := [x for x in found if x.parent == base.joinpath(*parts[:-1])]:
                return near[0]
        found = [x for x in found if x.parts[-len(parts) : -1] == parts[:-1]]
        found = [x for x in found if x.is_relative_to(table.parent)] or found
    if len(found) > 1:
        raise InputError(f"In {table}, {name!r} could be {found[0]} or {found[1]}. Give its path.")
    return found[0] if found else None


def _table(path: Path) -> Pairs:
    """A column of photos, beside a column of labels or beside a column of 0 and 1 for each."""
    rows = [cells for _, cells in read_rows(path)]
    for start, heading in enumerate(rows[:-1]):
        kinds = [*map(meaning, heading)]
        if is_photo(Path(heading[0])) and len(heading) == 2:  # it has no heading
            yield from ((cell(cells, 0), cell(cells, 1)) for cells in rows[start:])
            return
        if len(heading) > 1 and {"file", "index", "label"} & {*kinds}:
            yield from _columns(heading, rows[start + 1 :], path)
            return


def _columns(heading: list[str], body: list[list[str]], path: Path) -> Pairs:
    kinds = [*map(meaning, heading)]
    files = next((kinds.index(kind) for kind in ("file", "index") if kind in kinds), 0)
    others = [n for n in range(len(heading)) if n != files]
    named = [n for n in others if kinds[n] == "label"]
    if len(named) > 1:
        named = [n for n in named if heading[n].casefold() == "label"] or named
    if not named and all(cell(cells, n) in ("0", "1") for cells in body for n in others):
        for cells in body:
            yield from ((cell(cells, files), heading[n]) for n in others if cells[n] == "1")
        return
    chosen = named or others
    if len(chosen) > 1:
        choices = " or ".join(repr(heading[n]) for n in chosen)
        raise InputError(f"{path} is ambiguous: the labels could be {choices}. Head one 'label'.")
    yield from ((cell(cells, files), cell(cells, chosen[0])) for cells in body)


def _list(path: Path) -> Pairs:
    """A photo and its label on each line, as Caffe has them. A tab may part off further values."""
    for line in read_text(path).split("\n"):
        if found := LISTED.match(line.strip()):
            yield found[1], found[2]


def _edge_impulse(path: Path) -> Pairs:
    """Its `info.labels`, in which a photo that has no label, or only boxes, gives no class."""
    try:
        for entry in json.loads(read_text(path)).get("files", ()):
            yield str(entry["path"]), str(entry.get("label", {}).get("label", ""))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a file of labels as Edge Impulse writes it.") from error


def _json_lines(path: Path) -> Pairs:
    """The `metadata.jsonl` of a Hugging Face image folder."""
    try:
        for line in filter(str.strip, read_text(path).split("\n")):
            entry = json.loads(line)
            if "file_name" in entry and entry.get("label") is not None:
                yield str(entry["file_name"]), str(entry["label"])
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} does not hold a JSON object on each line.") from error


READERS = {
    ".csv": _table,
    ".tsv": _table,
    ".txt": _list,
    ".labels": _edge_impulse,
    ".jsonl": _json_lines,
}
