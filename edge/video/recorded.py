"""Recorded input: nothing is dropped, time is the file's, and two runs give the same frames."""

import logging
import re
import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from datetime import timedelta
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel

from edge.core.errors import InputError
from edge.core.ids import content_id, derived_id
from edge.core.limits import MAX_PICTURE_PIXELS
from edge.core.records import Frame
from edge.video import native
from edge.video.dates import video_capture
from edge.video.decoding import Damaged, Decoded, decode, video_stream
from edge.video.files import fingerprint
from edge.video.gpu_decoding import MIN_GPU_PIXELS, gpu_decoder

log = logging.getLogger(__name__)

ASSUMED_FRAMES_PER_S = 25.0  # FFmpeg assumes the same of a file that states no rate.
# A container's frame count is often an estimate, so a small shortfall means nothing.
COMPLETE_SHARE = 0.9
MAX_STREAM_GAP_S = 10.0  # Where timestamps may jump, a longer step is a jump, as FFmpeg has it.
VIDEO_SUFFIX = re.compile(r"(?i)\.(3gp|asf|avi|h26[45]|m2?ts|m4v|mkv|mov|mp4|mpe?g|ts|webm|wmv)")
# Sidecars and raw photos come by the thousand, and asking the decoder about each would be slow.
OTHER_SUFFIX = re.compile(r"(?i)\.(txt|csv|json|xml|xmp|arw|cr[23]|dng|nef|orf|raf|rw2)")
# FFmpeg also opens text, and playlists of videos that are files in their own right.
NOT_VIDEO = ("tty", "hls", "dash", "concat")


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


class VideoFile(RecordedSource):
    """Every frame of a video, timed in seconds from its start.

    Given the name of a `camera`, its frames have ids that depend on that and on the content.
    """

    photos = False

    def __init__(self, path: Path, camera: str | None = None, may_use_gpu: bool = True) -> None:
        native.configure()
        self._path, self._camera = path, camera
        self._opened = ExitStack()
        self._open(None)
        stream = self._stream
        is_large = stream.width * stream.height >= MIN_GPU_PIXELS
        if may_use_gpu and is_large and path.is_file() and (decoder := gpu_decoder()):
            self._open(decoder)
        self._period_s = 1 / float(self._rate() or ASSUMED_FRAMES_PER_S)
        self.duration_s = 0.0 if self._may_jump else (self._container.duration or 0) / av.time_base
        self.total = self._stream.frames or round(self.duration_s / self._period_s) or None
        self.capture = video_capture(path, self._container)

    def __enter__(self) -> "VideoFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def frames(self) -> Generator[Frame, None, None]:
        index, played_s, position_s = 0, -self._period_s, None
        video_id, began = self._id(), self.capture.taken_at
        with self._opened, suppress(av.FFmpegError):  # One that is cut short ends in an error.
            for picture in decode(self._container, self._stream):
                if self._closed:
                    return
                if isinstance(picture, Damaged):
                    self.skipped, index = self.skipped + 1, index + 1
                elif picture:
                    played_s += self._step_s(position_s, picture)
                    position_s, time_s = picture.position_s, round(played_s, 6)
                    yield Frame(
                        *(index, picture, time_s, time_s, time.perf_counter()),
                        taken_at=began and began + timedelta(seconds=time_s),
                        id=video_id and derived_id(video_id, index),
                    )
                    index += 1
        self._check_complete(index - self.skipped, played_s)

    def is_moving(self) -> bool:
        """Whether it is a video, and no still picture, cover or playlist. This uses up frames."""
        if self._container.format.name in NOT_VIDEO or not self._stream.width:
            return False
        packets = (packet for packet in self._container.demux(self._stream) if packet.size)
        return len(list(islice(packets, 2))) == 2

    def _open(self, decoder: HWAccel | None) -> None:
        """By descriptor: FFmpeg takes "12:30.mp4" for a protocol, and draws "a.txt" as a video."""
        self._opened.close()
        with ExitStack() as opened:
            try:
                with self._path.open("rb") as file:
                    name = f"/dev/fd/{file.fileno()}"
                    container = av.open(name, metadata_errors="replace", hwaccel=decoder)
            except av.FFmpegError:
                raise self._unreadable() from None
            except OSError as error:
                raise InputError(f"Cannot read {self._path}: {error.strerror}.") from None
            if (stream := video_stream(opened.enter_context(container))) is None:
                raise self._unreadable()
            if stream.width * stream.height > MAX_PICTURE_PIXELS:
                raise InputError(
                    f"The frames of {self._path} are over {MAX_PICTURE_PIXELS:,} pixels."
                )
            stream.thread_type = "AUTO"
            self._container, self._stream, self._opened = container, stream, opened.pop_all()

    def _id(self) -> str | None:
        """A pipe has none, since it cannot be read twice."""
        if self._camera is None or not self._path.is_file():
            return None
        return content_id(self._camera, "video", fingerprint(self._path))

    def _rate(self) -> Fraction | None:
        """With no timestamps to average, FFmpeg reports 25, whatever the stream itself states."""
        if self._is_timed:
            return self._stream.average_rate or self._stream.guessed_rate
        return self._stream.guessed_rate or self._stream.average_rate

    @cached_property
    def _is_timed(self) -> bool:
        """A raw stream has no timestamps, and AVI has none for frames that are reordered."""
        form = self._container.format
        is_raw = av.format.Flags.no_timestamps in av.format.Flags(form.flags)
        is_reordered_avi = form.name == "avi" and self._stream.codec_context.has_b_frames
        return not (is_raw or is_reordered_avi)

    @cached_property
    def _may_jump(self) -> bool:
        return self._container.format.name in ("mpegts", "mpeg")

    def _step_s(self, before_s: float | None, picture: Decoded) -> float:
        """Where timestamps are missing or start again, frames come at the usual rate."""
        if before_s is None or picture.position_s is None or not self._is_timed:
            return self._period_s
        step_s = picture.position_s - before_s
        is_jump = step_s <= 0 or (self._may_jump and step_s > MAX_STREAM_GAP_S)
        return self._period_s if is_jump else step_s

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


def is_video(path: Path) -> bool:
    """The decoder decides. A file with a video's suffix counts too, so that damage is reported."""
    if OTHER_SUFFIX.fullmatch(path.suffix) or path.is_fifo():  # A pipe would wait for a writer.
        return False
    if VIDEO_SUFFIX.fullmatch(path.suffix):
        return True
    try:
        with VideoFile(path, may_use_gpu=False) as video:
            return video.is_moving()
    except (InputError, av.FFmpegError):
        return False
