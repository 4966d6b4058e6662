"""Finding the class of each photo in a data set, however its folders are laid out."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Literal

from edge.core.errors import InputError
from edge.core.names import name_key
from edge.training.splits import SPLIT, split_stems
from edge.training.stated_labels import Tables, labels_in_file_names
from edge.video.photo_sets import Place, all_photos
from edge.video.thumbnails import without_thumbnails

log = logging.getLogger(__name__)

# The classes are named by one of these levels of the folders, or by a file of labels.
Level = Literal["inner", "outer", "path", "table"]
PARTS = {"inner": slice(-1, None), "outer": slice(1), "path": slice(None)}

HOLDS_PHOTOS = re.compile(r"(?i)images|photos|dcim")
# These divide a data set too, but each can be a class: a train, or the product with code 2001.
SELDOM_A_CLASS = re.compile(
    r"""train
    | (19|20)[0-9]{2} ([-_.\ ]?[0-9]{2}){0,2}  # a year, a month or a day
    | [1-9][0-9]{2} (media | (?![0-9]{5}) (?-i:[A-Z0-9_]{5}))  # a camera's own, such as 100RECNX
    | (day|cam(era)?|card|batch|session|station|site|location|deployment)
      ([-_\ ]?[0-9]+[a-z]? | [-_\ ][a-z][0-9]* | (?-i:[A-Z])[0-9]*)""",
    re.IGNORECASE | re.VERBOSE,
)
MAX_EXAMPLES = 3


def named_photos(folder: Path, level: Level | None = None) -> dict[Path, str]:
    """Each photo's label: from its folders, from a file of labels or from its own name."""
    photos = without_thumbnails(all_photos(folder))
    places = {photo: photo.parent.relative_to(folder).parts for photo in photos}
    distinct, tables = list(dict.fromkeys(places.values())), Tables(folder, photos)
    classes = _class_folders(distinct, level, _wrapping_levels(distinct, level))
    if not (
        any(classes.values()) or tables.labels or tables.faults or labels_in_file_names(photos)
    ):
        classes = _class_folders(distinct, level, 0)  # A source may hold one class, as `fox/train`.
    filed = {photo: classes[place] for photo, place in places.items() if classes[place]}
    if filed and level != "table" and (level or not tables.outrank(filed)):
        if level is None:
            _refuse_doubt(classes, folder)
        labels = {photo: "/".join(x[PARTS[level or "inner"]]) for photo, x in filed.items()}
        # One split may be in class folders, and another be labelled by a file or by its names.
        others = labels_in_file_names([x for x in photos if x not in filed]) | tables.labels
        known = {name_key(name): name for name in dict.fromkeys(labels.values())}
        for photo, label in others.items():
            if photo not in filed and name_key(label) in known:
                labels[photo] = known[name_key(label)]
    elif tables.faults:
        raise tables.faults[0]
    elif labels := tables.labels or labels_in_file_names(photos):
        photo, label = next(iter(labels.items()))
        origin = "a file of labels" if tables.labels else "the photos' names"
        log.info("The classes are taken from %s, such as %r for %s.", origin, label, photo)
    else:
        raise InputError(
            f"The photos in {folder} need one folder a class, such as {folder / 'robin'}; or a "
            "CSV file with the columns 'file' and 'label'; or names such as robin_01.jpg. Folders "
            "that are named as splits, dates or stations are not taken for classes."
        )
    if unlabelled := [photo for photo in photos if photo not in labels]:
        log.warning(
            "Photos that have no class are left out: %d, such as %s.",
            *(len(unlabelled), unlabelled[0]),
        )
    return labels


def _class_folders(places: list[Place], level: Level | None, wrapping: int) -> dict[Place, Place]:
    """Each place, less the folders that only hold or divide the data set."""
    splits = split_stems({name for place in places for name in place})
    siblings: dict[Place, list[str]] = defaultdict(list)
    for place in filter(None, places):
        siblings[place[:-1]].append(place[-1])
    exceptions = {
        (*parent, name) for parent, names in siblings.items() for name in _classes_after_all(names)
    }
    classes = {}
    for place in places:
        kept = tuple(x for x in place[wrapping:] if not (_divides(x) or x in splits))
        if place in exceptions or (level and place and not kept and not _is_no_class(place[-1])):
            kept = (*kept, place[-1])
        classes[place] = kept
    return classes


def _wrapping_levels(places: list[Place], level: Level | None) -> int:
    """How many nested folders hold all the others, as unpacking an archive leaves them."""
    shared = takewhile(lambda names: len({*names}) == 1, zip(*places, strict=False))
    needed = 2 if level in ("outer", "path") else 1
    return min(len([*shared]), max(max(map(len, places)) - needed, 0))


def _divides(name: str) -> bool:
    return _is_no_class(name) or bool(SELDOM_A_CLASS.fullmatch(name))


def _is_no_class(name: str) -> bool:
    is_split = SPLIT.fullmatch(name) and not SELDOM_A_CLASS.fullmatch(name)
    return bool(is_split or HOLDS_PHOTOS.fullmatch(name))


def _classes_after_all(names: list[str]) -> list[str]:
    """Those of one folder's folders that look like divisions, but are written as classes are.

    So `train` is a class beside `bus` and `car`, and `2001` is one beside `4011` and `4053`.
    """
    if any(map(_is_no_class, names)):
        return []
    forms = Counter(_form(name) for name in names if not _divides(name))
    return [name for name in names if _divides(name) and forms[_form(name)] > 1]


def _form(name: str) -> str:
    return re.sub(r"[^\W\d_]+", "a", re.sub(r"\d+", "0", name))


def _refuse_doubt(classes: Mapping[Place, Place], folder: Path) -> None:
    """Each split is judged by itself, since two may group their classes differently."""
    splits: dict[Place, list[Place]] = defaultdict(list)
    for place, kept in classes.items():
        if kept:
            splits[tuple(filter(SPLIT.fullmatch, place))].append(kept)
    for places in splits.values():
        if doubt := _doubt(places):
            inner, outer, path = (_examples("/".join(x[n]) for x in places) for n in PARTS.values())
            raise InputError(
                f"The layout of {folder} is ambiguous: {doubt}. Say which folders are the classes, "
                f"with --classes inner ({inner}), --classes outer ({outer}) or --classes path "
                f"({path})."
            )


def _doubt(places: Collection[Place]) -> str | None:
    """Why the inner folders may not be the classes. Their numbers do not tell them apart."""
    distinct = {tuple(map(name_key, place)): "/".join(place) for place in places}
    first_alike: dict[str, Place] = {}
    for key, path in distinct.items():
        if outer := next((key[:n] for n in range(1, len(key)) if key[:n] in distinct), None):
            return f"{distinct[outer]} holds photos, and so does {path}"
        other = first_alike.setdefault(re.sub(r"\d+", "0", key[-1]), key)
        if other[:-1] != key[:-1]:
            return f"{distinct[other]} and {path} are named alike"
    return None


def _examples(names: Iterable[str]) -> str:
    different = list(dict.fromkeys(names))
    more = ["..."] if len(different) > MAX_EXAMPLES else []
    return ", ".join(different[:MAX_EXAMPLES] + more)
