"""Labelled photos, with one folder a class, and reading them at a model's size."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.progress import track
from edge.core.records import Preprocessing
from edge.video.files import list_photos
from edge.video.photos import read_photo
from edge.video.preprocess import needed_side_px, prepare
from edge.video.thumbnails import without_thumbnails

log = logging.getLogger(__name__)

MAX_NAMED = 5  # faults of one kind that are spelled out; the rest are counted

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
        # A name comes before an id, so that the photos in `cat/1` are cats.
        known = [x for by_id in (False, True) for x in readings if names.matches(x, by_id=by_id)]
        known.sort(key=lambda name: name.casefold() == "train")  # `apple/train` holds apples.
        try:
            classes[place] = names.find(known[0] if known else place[0])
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


def _places(folder: Path, example: str) -> dict[Path, Place]:
    photos = without_thumbnails(all_photos(folder))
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
