"""Recorded input: nothing is dropped, time is the file's, and two runs give the same frames."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2

from edge.core.errors import InputError
from edge.core.limits import MAX_PICTURE_PIXELS
from edge.core.records import Frame
from edge.video import native
from edge.video.photos import read_photo

log = logging.getLogger(__name__)

ASSUMED_FRAMES_PER_S = 25.0  # for a file that states no rate; FFmpeg assumes the same
# A damaged frame and the end of the file look alike, until a later read succeeds.
MAX_DAMAGED_FRAMES = 250
# A container's frame count is often an estimate, so a small shortfall means nothing.
COMPLETE_SHARE = 0.9


class _Recorded:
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


class Photos(_Recorded):
    """One frame a photo. One that cannot be read is skipped and counted, and keeps its index."""

    photos = True

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.total = len(paths)

    def frames(self) -> Iterator[Frame]:
        latest_s = -math.inf  # name order need not be time order, and a window cannot go back
        for index, path in enumerate(self._paths):
            if self._closed:
                return
            try:
                picture, modified_s = read_photo(path), path.stat().st_mtime
            except (InputError, FileNotFoundError) as error:
                self.skipped += 1
                log.warning("%s It is skipped.", error)
                continue
            latest_s = max(latest_s, modified_s)
            yield Frame(index, picture, latest_s, modified_s, time.perf_counter(), str(path))
        if self.skipped == len(self._paths):
            raise InputError(f"No photo could be read, out of {self.skipped:,}.")


class VideoFile(_Recorded):
    """Every frame of a video, timed in seconds from its start."""

    photos = False

    def __init__(self, path: Path) -> None:
        native.configure()
        self._path = path
        self._capture = _open_video(path)
        get = self._capture.get
        if not self._capture.isOpened():
            raise self._unreadable()
        if get(cv2.CAP_PROP_FRAME_WIDTH) * get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PICTURE_PIXELS:
            raise InputError(f"The frames of {path} have more than {MAX_PICTURE_PIXELS:,} pixels.")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone's video, upright
        rate, count = get(cv2.CAP_PROP_FPS), get(cv2.CAP_PROP_FRAME_COUNT)
        self._period_s = 1 / (rate if rate > 0 else ASSUMED_FRAMES_PER_S)
        self.total = int(count) if count > 0 else None

    def frames(self) -> Iterator[Frame]:
        index, failures, time_s = 0, 0, -self._period_s
        try:
            while not self._closed and failures < MAX_DAMAGED_FRAMES:
                ok, picture = self._capture.read()
                if not ok:
                    failures += 1
                    continue
                self.skipped += failures
                index, failures = index + failures, 0
                stamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                time_s = stamp_s if stamp_s > time_s else time_s + self._period_s
                yield Frame(index, picture, time_s, time_s, time.perf_counter())
                index += 1
        finally:
            self._capture.release()
        if not self._closed:
            self._check_complete(index, time_s)

    def _check_complete(self, frames: int, time_s: float) -> None:
        if frames == 0:
            raise self._unreadable()
        stated_s = (self.total or 0) * self._period_s
        if time_s + self._period_s < COMPLETE_SHARE * stated_s:
            log.warning(
                "%s ends after %.1f s of its stated %.1f s. It may have been cut short.",
                self._path,
                time_s,
                stated_s,
            )

    def _unreadable(self) -> InputError:
        return InputError(f"Cannot read {self._path}: it is damaged, or is not a video or a photo.")


def _open_video(path: Path) -> cv2.VideoCapture:
    """By descriptor, since names mislead: FFmpeg takes "12:30.mp4" for a protocol and draws
    "notes.txt" as a video, and a name that is not UTF-8 crashes OpenCV."""
    try:
        with path.open("rb") as file:
            return cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
