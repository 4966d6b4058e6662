"""A trail camera's memory card: bursts and clips, in order of capture.

Copying a card resets the files' times, and their numbers wrap round, so only the dates that the
camera wrote into the files are believed.
"""

import hashlib
import logging
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.lazy import frame_of
from edge.core.progress import track
from edge.core.records import Frame
from edge.video.photos import is_video, taken_at
from edge.video.recorded import Photo, RecordedSource, VideoFile

log = logging.getLogger(__name__)

BURST_GAP_S = 5.0  # a burst's photos are about a second apart, and a camera then rests for longer
MAX_BURST_S = 30.0  # so that a quick time-lapse is not one burst
MAX_VIEWS = 5  # of a burst
CLIP_VIEWS_S = (0.0, 0.4, 0.8)  # what set a clip off is there at its start, and may soon be gone
CAMERA_FOLDER = re.compile(r"[0-9]{3}\w{5}")  # such as 100MEDIA. A burst can go on in the next
IDENTITY_BYTES = 2**20


@dataclass(frozen=True)
class _File:
    path: Path
    taken_at: datetime | None
    order_s: float  # a file with no date follows the one before it by name

    @property
    def is_dated_photo(self) -> bool:
        return self.taken_at is not None and not is_video(self.path)


class Card(RecordedSource):
    """Gives a few frames of each burst or clip. Those of one have the same `files`."""

    photos = True

    def __init__(self, paths: Sequence[Path], min_side_px: int | None = None) -> None:
        self._paths, self._min_side_px = paths, min_side_px

    def frames(self) -> Iterator[Frame]:
        index = 0
        for burst in _bursts(_in_order(self._paths)):
            if self._closed:
                return
            files, first = tuple(str(file.path) for file in burst), burst[0]
            for frame in self._clip(first) if is_video(first.path) else self._photos(burst):
                known = {"time_s": first.order_s, "taken_at": first.taken_at, "files": files}
                yield frame.changed(index=index, **known)
                index += 1
        if not index:
            raise InputError(f"No photo or clip could be read, out of {len(self._paths):,}.")

    def _photos(self, burst: list[_File]) -> Iterator[Frame]:
        for number in np.linspace(0, len(burst) - 1, min(len(burst), MAX_VIEWS)).round():
            path = burst[int(number)].path
            try:
                picture, modified_s = Photo(path, self._min_side_px), path.stat().st_mtime
            except (InputError, OSError) as error:
                self._skip(error)
            else:
                yield frame_of(0, picture, 0.0, modified_s, time.perf_counter(), str(path))

    def _clip(self, clip: _File) -> Iterator[Frame]:
        wanted_s = list(CLIP_VIEWS_S)
        try:
            modified_s = clip.path.stat().st_mtime
            with closing(VideoFile(clip.path).frames()) as frames:  # type: ignore[type-var]
                for frame in frames:
                    if frame.time_s >= wanted_s[0]:
                        yield frame.changed(timestamp=modified_s, file=str(clip.path))
                    if not (wanted_s := [each for each in wanted_s if each > frame.time_s]):
                        return
        except (InputError, OSError) as error:
            self._skip(error)

    def _skip(self, error: Exception) -> None:
        self.skipped += 1
        log.warning("%s It is skipped.", error)


def event_id(camera: str, frame: Frame) -> str:
    """The same for a burst or clip whenever, and from wherever, its card is read."""
    path = Path(frame.files[0])
    digest = hashlib.sha256(repr((camera, str(frame.taken_at or path.name))).encode())
    with suppress(OSError), path.open("rb") as file:
        digest.update(file.read(IDENTITY_BYTES))
    return str(uuid.UUID(bytes=digest.digest()[:16], version=5))


def _in_order(paths: Sequence[Path]) -> list[_File]:
    dates = {path: _date(path) for path in track(paths, "Reading dates")}
    knows_zone = any(date and date.tzinfo for path, date in dates.items() if not is_video(path))
    files, order_s = [], next((date.timestamp() for date in dates.values() if date), 0.0)
    for path, date in dates.items():
        if date and not knows_zone and not date.utcoffset():
            date = date.replace(tzinfo=None)  # such a camera writes its own clock where UTC belongs
        order_s = date.timestamp() if date else order_s
        files.append(_File(path, date, order_s))
    if undated := sum(file.taken_at is None for file in files):
        log.warning("Files with no date of capture: %d. Each is an event, in name order.", undated)
    return sorted(files, key=lambda file: file.order_s)


def _date(path: Path) -> datetime | None:
    if not is_video(path):
        return taken_at(path)
    try:
        with closing(VideoFile(path)) as video:
            return video.created_at
    except InputError:
        return None


def _bursts(files: list[_File]) -> list[list[_File]]:
    """Photos in different folders may be of different cameras, and are never joined."""
    bursts: list[list[_File]] = []
    latest: dict[Path, list[_File]] = {}
    for file in files:
        folder = file.path.parent
        folder = folder.parent if CAMERA_FOLDER.fullmatch(folder.name) else folder
        burst = latest.get(folder)
        if burst and _goes_on(burst, file):
            burst.append(file)
        else:
            latest[folder] = [file]
            bursts.append(latest[folder])
    return bursts


def _goes_on(burst: list[_File], file: _File) -> bool:
    return (
        file.is_dated_photo
        and burst[-1].is_dated_photo
        and file.order_s - burst[-1].order_s <= BURST_GAP_S
        and file.order_s - burst[0].order_s <= MAX_BURST_S
    )
