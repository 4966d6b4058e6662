"""Labelled photos, with one folder a class, and reading them at a model's size."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.progress import track
from edge.core.records import Preprocessing
from edge.video.photos import list_photos, read_photo
from edge.video.preprocess import prepare

log = logging.getLogger(__name__)

MAX_NAMED = 5  # faults of one kind that are spelled out; the rest are counted


def all_photos(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    photos = list_photos(folder)
    if not photos:
        raise InputError(f"There are no photos in {folder}.")
    return photos


def labelled_photos(folder: Path, labels: Sequence[str]) -> dict[Path, int]:
    """Each photo's class, in name order."""
    photos = all_photos(folder)
    filed = {path: path.relative_to(folder).parts[0] for path in photos if path.parent != folder}
    if not filed:
        raise InputError(
            f"The photos in {folder} need one folder a class, such as "
            f"{folder / ClassNames(labels).folder_name(0)}."
        )
    classes = _classes(folder, list(dict.fromkeys(filed.values())), ClassNames(labels))
    if loose := len(photos) - len(filed):
        log.warning("Photos in %s that are in no class's folder are left out: %d.", folder, loose)
    return {path: classes[name] for path, name in filed.items()}


def _classes(folder: Path, subfolders: list[str], names: ClassNames) -> dict[str, int]:
    classes: dict[str, int] = {}
    faults: list[str] = []
    for name in subfolders:
        try:
            classes[name] = names.find(name)
        except InputError as error:
            if len(faults) == MAX_NAMED:
                faults.append("There are more like these.")
                break
            faults.append(str(error))
    if faults:
        raise InputError(
            f"Each folder in {folder} must be named after one of the model's classes. "
            + " ".join(faults)
        )
    return classes


def pictures(
    photos: Sequence[Path], preprocessing: Preprocessing, description: str
) -> Iterator[tuple[Path, np.ndarray]]:
    """The photos that can be read, at the model's size. The rest are skipped and counted."""
    skipped = 0
    for path in track(photos, description):
        try:
            picture = read_photo(path)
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
