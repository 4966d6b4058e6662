"""Decoding files and streams with PyAV."""

import threading
from collections.abc import Iterator
from datetime import datetime
from functools import cache

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from edge.core.lazy import LazyPicture
from edge.core.limits import MAX_PICTURE_PIXELS
from edge.core.records import Planes

# Until their first key frame, these decoders draw changes onto a grey picture.
DRAW_WITHOUT_REFERENCE = ("hevc", "mpeg4", "mpeg2video")
PLANAR_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")
MIN_PLANAR_PIXELS = 600_000  # a smaller picture is converted whole in about the same time
BT_709, FULL_RANGE = 1, 2  # in FFmpeg's numbering of colour spaces, and of ranges

_thread = threading.local()  # a converter is slow to set up, and cannot be shared


class Decoded(LazyPicture):
    """A decoder's frame. A phone's video is turned upright."""

    def __init__(self, frame: av.VideoFrame) -> None:
        self.is_key, self.position_s = frame.key_frame, frame.time
        self._frame, self._turns = frame, round(frame.rotation / 90) % 4
        self.shape = (frame.width, frame.height) if self._turns % 2 else (frame.height, frame.width)
        self.nbytes = 3 * frame.width * frame.height
        is_large = frame.width * frame.height >= MIN_PLANAR_PIXELS
        if is_large and not self._turns and frame.format.name in PLANAR_FORMATS:
            matrix = _to_bgr(frame.colorspace == BT_709, frame.color_range == FULL_RANGE)
            self.planes = Planes(tuple(map(_array, frame.planes)), matrix)

    def convert(self) -> np.ndarray:
        if not hasattr(_thread, "converter"):
            _thread.converter = VideoReformatter()
        picture = _thread.converter.reformat(self._frame, format="bgr24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(picture, self._turns) if self._turns else picture)


class Damaged:
    """Stands for a frame that could not be decoded."""


def video_stream(container: InputContainer) -> av.VideoStream | None:
    """The main one, and not a cover picture."""
    stream = container.streams.best("video") if container.streams.video else None
    return stream if isinstance(stream, av.VideoStream) and stream.codec_context else None


def decode(container: InputContainer, stream: av.VideoStream) -> Iterator[Decoded | Damaged | None]:
    """None marks a packet that gave no picture, which still shows that a camera is there."""
    stream.codec_context.options = {"max_pixels": str(MAX_PICTURE_PIXELS)}
    awaits_key = stream.codec_context.name in DRAW_WITHOUT_REFERENCE
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            yield None if awaits_key else Damaged()
            continue
        if not frames:
            yield None
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            awaits_key &= not frame.key_frame
            yield None if awaits_key else Decoded(frame)


def created_at(container: InputContainer) -> datetime | None:
    """A phone's date has its own offset. An MP4 file's is in UTC, and an AVI file's has none."""
    for key in ("com.apple.quicktime.creationdate", "creation_time", "date"):
        text = container.metadata.get(key, "")
        for form in ("%Y-%m-%dT%H:%M:%S.%f%z", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S"):
            try:
                moment = datetime.strptime(text, form)
            except ValueError:
                continue
            if 1970 < moment.year < 9000:  # a clock that was never set gives 1904 or 1970
                return moment
    return None


def _array(plane: av.video.plane.VideoPlane) -> np.ndarray:
    lines = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
    return lines[: plane.height, : plane.width]


@cache
def _to_bgr(is_bt_709: bool, is_full_range: bool) -> np.ndarray:
    red, blue = (0.2126, 0.0722) if is_bt_709 else (0.299, 0.114)
    green, u, v = 1 - red - blue, 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, u, 0], [1, -u * blue / green, -v * red / green], [1, 0, v]])
    matrix *= 1 if is_full_range else 255 / np.array([219, 224, 224])
    return np.column_stack([matrix, -matrix @ (0 if is_full_range else 16, 128, 128)])
