"""Labels that stand in a file beside the photos, or in the photos' own names."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from edge.core.errors import InputError
from edge.core.names import name_key
from edge.core.storage import read_text
from edge.core.tables import cell, folder_column, in_folder, is_number, meaning, read_rows
from edge.training.splits import SPLIT, split_stems
from edge.video.files import is_photo, list_files
from edge.video.photo_sets import Place

# What cameras and programs call any picture. These words are no labels.
UNNAMED = re.compile(
    r"_?(img|mg|dsc[fn]?|pxl|pict?|picture|image|imag|photo|frame|screenshot|snapshot|capture"
    r"|rcnx|gopr|dji|sam|cimg|train(ing)?|test(ing)?|val(id(ation)?)?)",
    re.IGNORECASE,
)
# A label is followed by a number, as in `robin_01` and `robin (2)`, or by a full stop and an id.
LABEL_IN_NAME = re.compile(r"([^\W\d_][^.\d]*?)(?:[-_ ]*\(?\d[-_ \d]*\)?|\..+)")
LISTED = re.compile(r"(.+?\.\w{3,4})[\s,;]+([^\t]+)")

USE_FOLDERS = "If the folders are the classes, give --classes inner."


class Row(NamedTuple):
    photo: str  # This is the photo as the file names it.
    label: str
    is_sure: bool = True  # The file says that these are photos and their labels.


class AmbiguousLabelsError(InputError):
    """A file plainly labels the photos, but not with one label for each."""


class Tables:
    """The labels that the files in a data set give to its photos."""

    def __init__(self, folder: Path, photos: Sequence[Path]) -> None:
        self.labels: dict[Path, str] = {}
        self.faults: list[InputError] = []
        self._is_sure = False  # Some table is plainly one of labels.
        self._folder = folder
        self._by_name: dict[str, dict[Path, Path]] = defaultdict(dict)  # Each is by its folder.
        for photo in photos:
            for name in {photo.name, photo.stem}:
                self._by_name[name_key(name)].setdefault(photo.parent, photo)
        for table in filter(self._may_hold_labels, list_files(folder)):
            try:
                self._read(table)
            except InputError as error:
                self.faults.append(error)

    def outrank(self, filed: Mapping[Path, Place]) -> bool:
        """Whether the tables give the classes, and not the folders that the photos are `filed` in.

        A table that is a little out of date does not undo the moving of photos between folders.
        """
        keys = {photo: name_key(label) for photo, label in self.labels.items()}
        names = {place: {*map(name_key, place)} for place in {*filed.values()}}
        anywhere = set().union(*names.values())
        agreed = sum(
            key in (names[filed[x]] if x in filed else anywhere) for x, key in keys.items()
        )
        if 2 * agreed > len(keys):
            return False
        for fault in self.faults:
            if isinstance(fault, AmbiguousLabelsError):
                raise InputError(f"{fault} {USE_FOLDERS}")
        values = {*keys.values()}
        are_like_classes = 1 < len(values) <= len(keys) / 2 and not all(map(is_number, values))
        if not (self._is_sure or are_like_classes):
            return False  # These are sizes, flags, dates or notes.
        pairs = {(filed[photo], key) for photo, key in keys.items() if photo in filed}
        if not pairs:
            return len(keys) > len(filed)
        places, labels = (len({*column}) for column in zip(*pairs, strict=True))
        if len(pairs) == places == labels:  # The two divide the photos alike.
            return False
        if len(pairs) > places and self._is_sure:  # Some folder holds several classes.
            return True
        raise InputError(
            f"The layout of {self._folder} is ambiguous: a file gives the photos other labels than "
            f"their folders do, such as {next(iter(self.labels.values()))!r}. To use those, give "
            f"--classes table. {USE_FOLDERS}"
        )

    def _may_hold_labels(self, path: Path) -> bool:
        """A competition's sample submission has the form of its labels, and made-up values."""
        name, suffix = path.name.lower(), path.suffix.lower()
        if suffix == ".txt":
            return name.startswith(("train", "val", "test", "label"))
        is_sidecar = suffix == ".json" and name_key(path.stem) in self._by_name
        return suffix in READERS and "submission" not in name and not is_sidecar

    def _read(self, table: Path) -> None:
        rows = [row for row in READERS[table.suffix.lower()](table) if row.label.strip()]
        if all(SPLIT.fullmatch(row.label) for row in rows):
            return
        for name, label, is_sure in rows:
            fault = AmbiguousLabelsError if is_sure else InputError
            if not (photos := self._called(name, table)):
                continue
            photo, *others = photos
            if others:
                raise fault(f"In {table}, {name!r} could be {photo} or {others[0]}. Give its path.")
            if name_key(self.labels.setdefault(photo, label)) != name_key(label):
                raise fault(
                    f"{table} calls {photo.name} {label!r}, but it is also called "
                    f"{self.labels[photo]!r}. A photo can have one class."
                )
            self._is_sure |= is_sure

    def _called(self, name: str, table: Path) -> list[Path]:
        """A table may give a photo's path, its name, or its name without the suffix."""
        parts = PurePosixPath(name.replace("\\", "/")).parts
        namesakes = self._by_name.get(name_key(parts[-1]), {}) if parts else {}
        if len(namesakes) < 2:
            return [*namesakes.values()]
        # Each split or station may number its photos from 1.
        for base in (table.parent, table.with_suffix("")):
            if near := namesakes.get(base.joinpath(*parts[:-1])):
                return [near]
        found = [
            photo
            for folder, photo in namesakes.items()
            if _share_an_ending(folder.parts, parts[:-1], self._folder)
        ]
        return [x for x in found if x.is_relative_to(table.parent)] or found


def _share_an_ending(folders: Sequence[str], stated: Sequence[str], root: Path) -> bool:
    """A table that was made on another computer may give more folders than the data set has."""
    depth = min(len(stated), len(folders) - len(root.parts))
    return all(name_key(folders[-n]) == name_key(stated[-n]) for n in range(1, depth + 1))


def labels_in_file_names(photos: Sequence[Path]) -> dict[Path, str]:
    """The label that each name starts with, if most do, and if there are two labels or more."""
    found = {photo: LABEL_IN_NAME.fullmatch(photo.stem) for photo in photos}
    labels = {photo: x[1] for photo, x in found.items() if x and not UNNAMED.fullmatch(x[1])}
    stems = split_stems({*labels.values()})
    labels = {photo: stems.get(label, label) for photo, label in labels.items()}
    classes = len({*map(name_key, labels.values())})
    # An unlabelled test split may be as large as the rest, so only folders with labels count.
    folders = {photo.parent for photo in labels}
    beside = sum(photo.parent in folders for photo in photos)
    if not 2 <= classes <= len(labels) / 2 or 2 * len(labels) <= beside:
        return {}
    return labels


def _table(path: Path) -> Iterator[Row]:
    """A column of photos, beside a column of labels or beside a column of 0 and 1 for each."""
    rows = [cells for _, cells in read_rows(path)]
    for start, heading in enumerate(rows[:-1]):
        kinds = [*map(meaning, heading)]
        if is_photo(Path(heading[0])) and len(heading) == 2:  # It has no heading.
            yield from (Row(cell(cells, 0), cell(cells, 1)) for cells in rows[start:])
            return
        if len(heading) > 1 and {"file", "index", "label"} & {*kinds}:
            yield from _columns(heading, rows[start + 1 :], path)
            return


def _columns(heading: list[str], body: list[list[str]], path: Path) -> Iterator[Row]:
    kinds = [*map(meaning, heading)]
    files = next((n for n, text in enumerate(body[0]) if is_photo(Path(text))), None)
    names_photos = files is not None or "file" in kinds
    if files is None:
        files = next((kinds.index(kind) for kind in ("file", "index") if kind in kinds), 0)
    photos, folders = [cell(cells, files) for cells in body], folder_column(heading)
    if folders is not None:
        photos = [in_folder(cell(cells, folders), cell(cells, files)) for cells in body]
    others = [n for n in range(len(heading)) if n not in (files, folders)]
    named = [n for n in others if kinds[n] == "label"]
    if len(named) > 1:
        named = [n for n in named if heading[n].casefold() == "label"] or named
    if not named and all(cell(cells, n) in ("0", "1") for cells in body for n in others):
        for photo, cells in zip(photos, body, strict=True):
            yield from (Row(photo, heading[n], False) for n in others if cells[n] == "1")
        return
    chosen, is_sure = named or others, bool(named) and names_photos
    if len(chosen) > 1:
        fault = AmbiguousLabelsError if is_sure else InputError
        choices = " or ".join(repr(heading[n]) for n in chosen)
        raise fault(f"{path} is ambiguous: the labels could be {choices}. Head one 'label'.")
    for photo, cells in zip(photos, body, strict=True):
        yield Row(photo, cell(cells, chosen[0]), is_sure)


def _list(path: Path) -> Iterator[Row]:
    """A photo and its label on each line, as Caffe has them. A tab may part off further values."""
    for line in read_text(path).split("\n"):
        if found := LISTED.match(line.strip()):
            yield Row(found[1], found[2])


def _edge_impulse(path: Path) -> Iterator[Row]:
    """Its `info.labels`, in which a photo that has no label, or only boxes, gives no class."""
    try:
        for entry in json.loads(read_text(path)).get("files", ()):
            yield Row(str(entry["path"]), str(entry.get("label", {}).get("label", "")))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a file of labels as Edge Impulse writes it.") from error


def _json_lines(path: Path) -> Iterator[Row]:
    """The `metadata.jsonl` of a Hugging Face image folder."""
    try:
        for line in filter(str.strip, read_text(path).split("\n")):
            entry = json.loads(line)
            if "file_name" in entry and entry.get("label") is not None:
                yield Row(str(entry["file_name"]), str(entry["label"]))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} does not hold a JSON object on each line.") from error


def _coco(path: Path) -> Iterator[Row]:
    """COCO's form, in which most camera-trap data sets come. Any other JSON gives no labels."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        coco = json.loads(read_text(path))
        photos = {image["id"]: str(image["file_name"]) for image in coco["images"]}
        names = {category["id"]: str(category["name"]) for category in coco["categories"]}
        yield from [
            Row(photos[x["image_id"]], names[x["category_id"]]) for x in coco["annotations"]
        ]


READERS = {
    ".csv": _table,
    ".tsv": _table,
    ".txt": _list,
    ".labels": _edge_impulse,
    ".json": _coco,
    ".jsonl": _json_lines,
}
