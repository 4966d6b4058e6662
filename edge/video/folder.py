"""The photos and videos of a folder, one after another."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.ids import content_id, derived_id
from edge.core.pictures import LazyPicture
from edge.core.records import Frame
from edge.video import native
from edge.video.dates import seconds, taken_at
from edge.video.files import fingerprint, is_photo
from edge.video.photos import read_photo
from edge.video.recorded import RecordedSource, VideoFile

log = logging.getLogger(__name__)

IsStored = Callable[[str], bool]
"""Says whether the history already holds the event with this id."""


class NothingToReadError(InputError):
    """A folder has no photo or video that can be read."""


class Photo(LazyPicture):
    """Is read at once, but a JPEG only at the size that the model needs."""

    def __init__(self, path: Path, min_side_px: int | None) -> None:
        self._path, self._small = path, read_photo(path, min_side_px)
        self.nbytes, self._is_whole = self._small.nbytes, min_side_px is None
        if min_side_px and min(self._small.shape[:2]) < min_side_px:
            self._is_whole = True  # It would not have been reduced this far.

    @property
    def shape(self) -> tuple[int, int]:  # type: ignore[override]
        return self.full().shape[0], self.full().shape[1]

    def convert(self) -> np.ndarray:
        return self._read(None)

    def reduced(self, min_side_px: float) -> np.ndarray:
        is_enough = min(self._small.shape[:2]) >= min_side_px - 1
        return self._small if is_enough else self._read(math.ceil(min_side_px))

    def _read(self, min_side_px: int | None) -> np.ndarray:
        if not self._is_whole:
            with suppress(InputError):  # It has been moved meanwhile.
                return read_photo(self._path, min_side_px)
        return self._small


@dataclass(eq=False)
class FileSeries(RecordedSource, ABC):
    """Many files, of which none is open before its turn, and none can spoil another.

    `total` starts as one frame a file, and is corrected as the files are read.
    """

    _paths: Sequence[Path]
    _min_side_px: int | None
    _camera: str
    _is_stored: IsStored | None

    def __post_init__(self) -> None:
        native.configure()
        self.total, self._stored = len(self._paths), 0

    def frames(self) -> Iterator[Frame]:
        gave_any = False
        for frame in self._frames():
            if self._closed:
                return
            gave_any = True
            yield frame
        if self._stored:
            log.info("%s: files that the history already holds: %d.", self._camera, self._stored)
        elif not (gave_any or self._closed):
            raise NothingToReadError(
                f"No photo or video could be read, out of {len(self._paths):,}, "
                f"such as {self._paths[0]}."
            )

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def _expect(self, more_frames: int) -> None:
        self.total = (self.total or 0) + more_frames

    def _pass_over_stored(self, files: int) -> None:
        self._stored += files
        self._expect(-files)

    def _photo(self, path: Path) -> Frame:
        picture, modified_s = Photo(path, self._min_side_px), path.stat().st_mtime
        return Frame(0, picture, 0.0, modified_s, time.perf_counter(), str(path), is_photo=True)

    def _skip(self, path: Path, error: Exception) -> None:
        self.skipped += 1
        fault = f"Cannot read {path}: {error.strerror}." if isinstance(error, OSError) else error
        log.warning("%s It is skipped.", fault)


class Folder(FileSeries):
    """One frame for each photo, and every frame of each video."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.photos = all(map(is_photo, self._paths))
        self._latest_s = -math.inf  # Names need not be in time order, and a window cannot go back.
        self._copies = Counter[str]()

    def _frames(self) -> Iterator[Frame]:
        for index, path in enumerate(self._paths):
            if self._closed:
                return
            try:
                yield from self._of_photo(index, path) if is_photo(path) else self._of_video(path)
            except (InputError, OSError) as error:
                self._expect(-1)
                self._skip(path, error)

    def _of_photo(self, index: int, path: Path) -> Iterator[Frame]:
        taken = taken_at(path)
        content = fingerprint(path) if path.is_file() else b""
        photo_id = content_id(self._camera, str(taken or path.name), content)
        self._copies[photo_id] += 1  # Each of two equal files is an event.
        event_id = derived_id(photo_id, self._copies[photo_id])
        if self._is_stored and self._is_stored(event_id):
            self._pass_over_stored(1)
            return
        frame = self._photo(path)
        self._latest_s = max(self._latest_s, seconds(taken) if taken else frame.timestamp)
        yield replace(frame, index=index, time_s=self._latest_s, taken_at=taken, id=event_id)

    def _of_video(self, path: Path) -> Iterator[Frame]:
        """Its frames keep their own numbers and timestamps, as when it is read alone."""
        with VideoFile(path, self._camera) as video:
            taken = video.capture.taken_at
            made_s = seconds(taken) if taken else path.stat().st_mtime
            # Whole seconds keep the steps between frames, and so the visits, the same in a copy.
            began_s = math.ceil(max(self._latest_s, made_s))
            others, count = (self.total or 1) - 1, 0
            for count, frame in enumerate(video.frames(), 1):
                self.total = others + max(video.total or 0, count)
                self._latest_s = began_s + frame.time_s
                yield replace(frame, time_s=self._latest_s, file=str(path))
            self.total, self.skipped = others + count, self.skipped + video.skipped
