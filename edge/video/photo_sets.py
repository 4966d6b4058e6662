"""Labelled photos, with one folder a class, and reading them at a model's size."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.progress import track
from edge.core.records import Preprocessing
from edge.video.photos import list_photos, read_photo
from edge.video.preprocess import needed_side_px, prepare

log = logging.getLogger(__name__)

MAX_NAMED = 5  # faults of one kind that are spelled out; the rest are counted
NO_CLASS = re.compile(
    r"train(ing)?|test(ing)?|val(id(ation)?)?|images|photos|dcim|[0-9]{3}(media|[a-z_]{5})"
    r"|(19|20)[0-9]{2}([-_. ]?[0-9]{2}){0,2}|(day|cam(era)?|card|batch|session)[-_ ]?[0-9]+",
    re.IGNORECASE,
)

Place = tuple[str, ...]  # the folders that lead to a photo


def all_photos(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    photos = list_photos(folder)
    if not photos:
        raise InputError(f"There are no photos in {folder}.")
    return photos


def labelled_photos(folder: Path, labels: Sequence[str]) -> dict[Path, int]:
    """Each photo's class, in name order: that of the innermost folder that is named after one."""
    names = ClassNames(labels)
    places = _places(folder, example=names.folder_name(0))
    classes: dict[Place, int] = {}
    faults: dict[str, None] = {}
    for place in dict.fromkeys(places.values()):
        readings = [*("/".join(place[start:]) for start in range(len(place))), *reversed(place)]
        try:
            classes[place] = names.find(next(filter(names.matches, readings), place[0]))
        except InputError as error:
            if len(faults) == MAX_NAMED:
                faults["There are more like these."] = None
                break
            faults[str(error)] = None
    if faults:
        raise InputError(
            f"Each folder in {folder} must be named after one of the model's classes. "
            + " ".join(faults)
        )
    return {path: classes[place] for path, place in places.items()}


def named_photos(folder: Path) -> dict[Path, str]:
    """Each photo's label, where the folders are all that says what the classes are.

    It is the name of the photo's folder, less those that only split a class, such as a date or
    `train`. Namesakes in different branches keep enough of their paths to differ.
    """
    places = _places(folder, example="robin")
    kept = {
        place: tuple(x for x in place if not NO_CLASS.fullmatch(x)) or place[-1:]
        for place in places.values()
    }
    spellings: dict[Place, Place] = {}
    for place, parts in kept.items():
        kept[place] = spellings.setdefault(tuple(x.casefold() for x in parts), parts)
    uses = Counter(parts[-1] for parts in spellings)
    labels = {
        place: parts[-1] if uses[parts[-1].casefold()] == 1 else "/".join(parts)
        for place, parts in kept.items()
    }
    return {path: labels[place] for path, place in places.items()}


def _places(folder: Path, example: str) -> dict[Path, Place]:
    photos = all_photos(folder)
    places = {x: x.parent.relative_to(folder).parts for x in photos if x.parent != folder}
    if not places:
        raise InputError(
            f"The photos in {folder} need one folder a class, such as {folder / example}."
        )
    if loose := len(photos) - len(places):
        log.warning("Photos in %s that are in no class's folder are left out: %d.", folder, loose)
    return places


def pictures(
    photos: Sequence[Path], preprocessing: Preprocessing, description: str
) -> Iterator[tuple[Path, np.ndarray]]:
    """The photos that can be read, at the model's size. The rest are skipped and counted."""
    skipped = 0
    for path in track(photos, description):
        try:
            picture = read_photo(path, min_side_px=needed_side_px(preprocessing))
        except InputError as error:
            skipped += 1
            if skipped <= MAX_NAMED:
                log.warning("%s It is skipped.", error)
        else:
            yield path, prepare(picture, preprocessing)
    if photos and skipped == len(photos):
        raise InputError(f"None of the photos can be read, such as {photos[0]}.")
    if skipped:
        log.warning("Skipped %d of %d photos, which cannot be read.", skipped, len(photos))
