"""A photo of each visit, filed by label, so that users can correct them and calibrate on them."""

import os
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from edge.config.outputs import SnapshotsConfig
from edge.core.losses import Losses
from edge.core.names import ClassNames
from edge.core.records import Event
from edge.outputs.capped import CappedFolder
from edge.outputs.drawing import draw_boxes, load_font, tag
from edge.outputs.pictures import to_jpeg
from edge.video.scaling import reduce, within

ANNOTATED_PX = 1280
QUALITY = 95  # they may calibrate the model, so they should score as the frame did
TAG_LETTERS = 32  # keeps a file's name under 255 bytes in any script


class Snapshots:
    """Writes `<class>/edge_<number>_<class>_<event id>.jpg`. Rejected visits lie in no class.

    The name repeats the folder's. A photo that a user has moved to another class no longer
    matches its folder, and so is theirs: it is neither counted nor deleted.
    """

    name = "snapshots"

    def __init__(self, config: SnapshotsConfig, labels: Sequence[str]) -> None:
        self._names = ClassNames(labels)
        self._font = load_font() if config.annotate else None
        self._folder = CappedFolder(config.folder, config.max_mb * 1e6, _is_ours)
        self._losses = Losses(f"snapshots to {config.folder}")

    @property
    def lost(self) -> int:
        return self._losses.count

    def send(self, event: Event) -> None:
        photo = to_jpeg(self._picture(event), QUALITY)
        subfolder = self._subfolder(event)
        try:
            path = self._folder.new_path(subfolder, f"{_tag(subfolder)}_{event.id}.jpg", len(photo))
            _write(path, photo)
        except OSError as error:
            self._losses.add(error)
        else:
            self._folder.add(len(photo))
            self._losses.delivered()

    def close(self) -> None:
        """Nothing is held open."""

    def _subfolder(self, event: Event) -> str:
        if event.index is None or event.label is None:
            return ""
        if event.index < len(self._names.labels):
            return self._names.folder_name(event.index)
        return ClassNames([event.label]).folder_name(0)  # a taught class

    def _picture(self, event: Event) -> np.ndarray:
        if not event.frame.nbytes and event.picture is not None:
            return event.picture  # In a crowded scene, the gate has let go of the frame.
        if self._font is None:
            return reduce(event.frame.part(event.crop), 1)
        picture = within(event.frame.part(), ANNOTATED_PX)
        draw_boxes(picture, {event.id: event.box}, {event.id: tag(event)}, self._font)
        return picture


def _write(path: str, photo: bytes) -> None:
    """Whole or not at all, but unsynced: two syncs a photo would wear and slow an SD card."""
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(photo)
        os.replace(partial, path)
    except OSError:
        with suppress(FileNotFoundError):
            os.unlink(partial)
        raise


def _tag(subfolder: str) -> str:
    return subfolder[:TAG_LETTERS] or "unsure"


def _is_ours(subfolder: str, ending: str) -> bool:
    tag, _, rest = ending.rpartition("_")
    return tag == _tag(subfolder) and rest.endswith(".jpg")
