"""Recorded input: nothing is dropped, time is the file's, and two runs give the same frames."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

import av
import numpy as np

from edge.core.errors import InputError
from edge.core.lazy import LazyPicture, frame_of
from edge.core.limits import MAX_PICTURE_PIXELS
from edge.core.records import Frame
from edge.video import native
from edge.video.decoding import Damaged, Decoded, created_at, decode, video_stream
from edge.video.photos import read_photo, taken_at

log = logging.getLogger(__name__)

ASSUMED_FRAMES_PER_S = 25.0  # for a file that states no rate; FFmpeg assumes the same
# A container's frame count is often an estimate, so a small shortfall means nothing.
COMPLETE_SHARE = 0.9
MAX_STREAM_GAP_S = 10.0  # where timestamps may jump, a longer step is a jump, as FFmpeg has it


class RecordedSource:
    live = False
    connected = True
    dropped = 0
    reconnects = 0
    skipped = 0
    total: int | None = None
    fault: str | None = None
    _closed = False

    def close(self) -> None:
        self._closed = True


class Photo(LazyPicture):
    """Is read at once, but a JPEG only at the size that the model needs."""

    def __init__(self, path: Path, min_side_px: int | None) -> None:
        self._path, self._small = path, read_photo(path, min_side_px)
        self.nbytes, self._is_whole = self._small.nbytes, min_side_px is None
        if min_side_px and min(self._small.shape[:2]) < min_side_px:
            self._is_whole = True  # it would not have been reduced this far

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
            with suppress(InputError):  # it has been moved meanwhile
                return read_photo(self._path, min_side_px)
        return self._small


class Photos(RecordedSource):
    """One frame a photo. One that cannot be read is skipped and counted, and keeps its index."""

    photos = True

    def __init__(self, paths: Sequence[Path], min_side_px: int | None = None) -> None:
        native.configure()
        self._paths, self._min_side_px = paths, min_side_px
        self.total = len(paths)

    def frames(self) -> Iterator[Frame]:
        latest_s = -math.inf  # name order need not be time order, and a window cannot go back
        for index, path in enumerate(self._paths):
            if self._closed:
                return
            try:
                picture, modified_s = Photo(path, self._min_side_px), path.stat().st_mtime
            except (InputError, FileNotFoundError) as error:
                self.skipped += 1
                log.warning("%s It is skipped.", error)
                continue
            taken = taken_at(path)
            latest_s = max(latest_s, taken.timestamp() if taken else modified_s)
            times = latest_s, modified_s, time.perf_counter()
            yield frame_of(index, picture, *times, str(path), taken_at=taken)
        if self.skipped == len(self._paths):
            raise InputError(f"No photo could be read, out of {self.skipped:,}.")


class VideoFile(RecordedSource):
    """Every frame of a video, timed in seconds from its start."""

    photos = False

    def __init__(self, path: Path) -> None:
        native.configure()
        self._path = path
        with ExitStack() as opened:
            self._container = opened.enter_context(self._open())
            if (stream := video_stream(self._container)) is None:
                raise self._unreadable()
            if stream.width * stream.height > MAX_PICTURE_PIXELS:
                raise InputError(f"The frames of {path} are over {MAX_PICTURE_PIXELS:,} pixels.")
            self._stream, self._opened = stream, opened.pop_all()
        stream.thread_type = "AUTO"
        self._period_s = 1 / float(
            stream.average_rate or stream.guessed_rate or ASSUMED_FRAMES_PER_S
        )
        stated_s = 0.0 if self._may_jump else (self._container.duration or 0) / av.time_base
        self.total = stream.frames or round(stated_s / self._period_s) or None
        self.created_at = created_at(self._container)

    def frames(self) -> Iterator[Frame]:
        index, time_s, position_s = 0, -self._period_s, None
        with self._opened, suppress(av.FFmpegError):  # one that is cut short ends in an error
            for picture in decode(self._container, self._stream):
                if self._closed:
                    return
                if isinstance(picture, Damaged):
                    self.skipped, index = self.skipped + 1, index + 1
                elif picture:
                    time_s += self._step_s(position_s, picture)
                    position_s = picture.position_s
                    taken = self.created_at and self.created_at + timedelta(seconds=time_s)
                    time_s = round(time_s, 9)
                    yield frame_of(
                        index, picture, time_s, time_s, time.perf_counter(), taken_at=taken
                    )
                    index += 1
        self._check_complete(index - self.skipped, time_s)

    @property
    def _may_jump(self) -> bool:
        return self._container.format.name in ("mpegts", "mpeg")

    def _step_s(self, before_s: float | None, picture: Decoded) -> float:
        """Where timestamps are missing or start again, frames come at the usual rate."""
        if before_s is None or picture.position_s is None:
            return self._period_s
        step_s = picture.position_s - before_s
        is_jump = step_s <= 0 or (self._may_jump and step_s > MAX_STREAM_GAP_S)
        return self._period_s if is_jump else step_s

    def _open(self) -> av.container.InputContainer:
        """By descriptor: FFmpeg takes "12:30.mp4" for a protocol, and draws "a.txt" as a video."""
        try:
            with self._path.open("rb") as file:
                return av.open(f"/dev/fd/{file.fileno()}", metadata_errors="replace")
        except av.FFmpegError:
            raise self._unreadable() from None
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}.") from None

    def _check_complete(self, frames: int, time_s: float) -> None:
        if frames == 0:
            raise self._unreadable()
        stated_s = (self.total or 0) * self._period_s
        if time_s + self._period_s < COMPLETE_SHARE * stated_s:
            log.warning(
                "%s ends after %.1f s of its stated %.1f s. It may have been cut short.",
                *(self._path, time_s, stated_s),
            )

    def _unreadable(self) -> InputError:
        return InputError(f"Cannot read {self._path}: it is damaged, or is not a video or a photo.")
