"""Finding the class of each photo in a data set, however its folders are laid out."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

from edge.core.errors import InputError
from edge.core.names import name_key
from edge.training.stated_labels import labels_in_file_names, labels_in_files
from edge.video.photo_sets import Place, all_photos
from edge.video.thumbnails import without_thumbnails

log = logging.getLogger(__name__)

Level = Literal["inner", "outer", "path"]  # which of the nested folders name the classes
LEVELS: tuple[Level, ...] = ("inner", "outer", "path")

NEVER_A_CLASS = re.compile(
    r"training|(test(ing)?|val(id(ation)?)?|eval)([-_ ]?(set|data|images|[0-9]+))?"
    r"|train[-_ ]?(set|data|images|[0-9]+)|images|photos|dcim",
    re.IGNORECASE,
)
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
    classes = _class_folders(list(dict.fromkeys(places.values())), level)
    filed = {photo: classes[place] for photo, place in places.items() if classes[place]}
    labels = labels_in_files(folder, photos, filed)
    is_wrapped = len({*filed.values()}) == 1 and any(map(_divides, places[next(iter(filed))]))
    if not labels and (not filed or is_wrapped):  # `dataset/train/cat.1.jpg` is no `dataset`.
        labels = labels_in_file_names(photos)
    if not labels and filed:
        names = _names(dict.fromkeys(filed.values()), level, folder)
        labels = {photo: names[place] for photo, place in filed.items()}
    if not labels:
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


def _class_folders(places: list[Place], level: Level | None) -> dict[Place, Place]:
    """Each place, less the folders that only divide the data set."""
    siblings: dict[Place, list[str]] = defaultdict(list)
    for place in filter(None, places):
        siblings[place[:-1]].append(place[-1])
    exceptions = {
        (*parent, name) for parent, names in siblings.items() for name in _classes_after_all(names)
    }
    classes = {}
    for place in places:
        kept = tuple(name for name in place if not _divides(name))
        if place in exceptions or (level and place and not kept and _may_be_asked_for(place[-1])):
            kept = (*kept, place[-1])
        classes[place] = kept
    return classes


def _divides(name: str) -> bool:
    return bool(NEVER_A_CLASS.fullmatch(name) or SELDOM_A_CLASS.fullmatch(name))


def _may_be_asked_for(name: str) -> bool:
    return not NEVER_A_CLASS.fullmatch(name)


def _classes_after_all(names: list[str]) -> list[str]:
    """Those of one folder's folders that look like divisions, but are written as classes are.

    So `train` is a class beside `bus` and `car`, and `2001` is one beside `4011` and `4053`.
    """
    if any(map(NEVER_A_CLASS.fullmatch, names)):
        return []
    forms = Counter(_form(name) for name in names if not _divides(name))
    return [name for name in names if _divides(name) and forms[_form(name)] > 1]


def _form(name: str) -> str:
    return re.sub(r"[^\W\d_]+", "a", re.sub(r"\d+", "0", name))


def _names(places: Collection[Place], level: Level | None, folder: Path) -> dict[Place, str]:
    """The label of each place. By default it is the inner folder's name, where no other has it."""
    if level:
        chosen = {"inner": slice(-1, None), "outer": slice(1), "path": slice(None)}[level]
        return {place: "/".join(place[chosen]) for place in places}
    distinct = {tuple(map(name_key, place)): place for place in places}
    uses = Counter(key[-1] for key in distinct)
    namesakes = [place for key, place in distinct.items() if uses[key[-1]] > 1]
    repeated_names = sum(count > 1 for count in uses.values())
    if repeated_names > 1 and 2 * len(namesakes) >= len(distinct):
        inner, outer, path = (_examples(_names(places, x, folder).values()) for x in LEVELS)
        raise InputError(
            f"The layout of {folder} is ambiguous: several folders hold folders of the same "
            f"names. Say which are the classes, with --classes inner ({inner}), --classes outer "
            f"({outer}) or --classes path ({path})."
        )
    if namesakes:
        log.warning(
            "Folders of one name are taken for different classes: %s. --classes inner joins them.",
            _examples(map("/".join, namesakes)),
        )
    return {x: x[-1] if uses[name_key(x[-1])] == 1 else "/".join(x) for x in places}


def _examples(names: Iterable[str]) -> str:
    different = list(dict.fromkeys(names))
    more = ["..."] if len(different) > MAX_EXAMPLES else []
    return ", ".join(different[:MAX_EXAMPLES] + more)
