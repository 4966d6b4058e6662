"""Decoding files and streams with PyAV."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from edge.core.limits import MAX_PICTURE_PIXELS
from edge.core.pictures import LazyPicture, Planes
from edge.video.scaling import plane_array, reduce

# Until their first key frame, these decoders draw changes onto a grey picture.
DRAW_WITHOUT_REFERENCE = ("hevc", "mpeg4", "mpeg2video")
PLANAR_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
MAX_PIXEL_ASPECT = 4.0  # No real format is wider or narrower, so a header that says so is damaged.
FULL_RANGE = 2  # This and the keys below are in FFmpeg's numbering of ranges and colour spaces.
BT_601 = 0.299, 0.114  # These are the shares of red and blue in the brightness.
RED_AND_BLUE = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}

_thread = threading.local()  # A converter is slow to set up, and cannot be shared.


@dataclass(frozen=True)
class Display:
    """How a player shows a stream's frames: stretched, and then turned or mirrored."""

    pixel_aspect: float = 1.0
    is_transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def of(cls, stream: av.VideoStream, frame: av.VideoFrame) -> "Display":
        aspect = float(stream.sample_aspect_ratio or 1)
        if not 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT:
            aspect = 1.0
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls(aspect)
        # The pixel at (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        is_transposed = abs(b) > abs(a)
        down, across = (b, c) if is_transposed else (d, a)
        return cls(aspect, is_transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def shape(self, frame: av.VideoFrame) -> tuple[int, int]:
        height, width = frame.height, max(round(frame.width * self.pixel_aspect), 1)
        return (width, height) if self.is_transposed else (height, width)

    def orient(self, plane: np.ndarray) -> np.ndarray:
        return (plane.T if self.is_transposed else plane)[:: self.row_step, :: self.column_step]


AS_CODED = Display()


class Decoded(LazyPicture):
    """A decoder's frame, as a player shows it."""

    def __init__(self, frame: av.VideoFrame, display: Display = AS_CODED) -> None:
        self.is_key, self.position_s = frame.key_frame, frame.time
        self.shape = display.shape(frame)
        self._frame, self._display = frame, display
        self._planes: Planes | None = None
        self.nbytes = frame.width * frame.height * frame.format.bits_per_pixel // 8

    @property
    def planes(self) -> Planes:
        if self._planes is None:
            frame = _planar(self._frame)
            arrays = tuple(self._display.orient(plane_array(plane)) for plane in frame.planes)
            self._planes = Planes(arrays, self.shape, _to_bgr(frame.colorspace, frame.color_range))
        return self._planes

    def convert(self) -> np.ndarray:
        return reduce(self.planes, 1)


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
    display = None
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
            display = display or Display.of(stream, frame)
            yield None if awaits_key else Decoded(frame, display)


def _planar(frame: av.VideoFrame) -> av.VideoFrame:
    """The frame as three planes of 8-bit YUV, which is how most decoders leave it."""
    if frame.format.name in PLANAR_FORMATS:
        return frame
    if not hasattr(_thread, "converter"):
        _thread.converter = VideoReformatter()
    colours: dict[str, Any]
    if frame.format.is_rgb or frame.format.has_palette:
        colours = {"format": "yuv444p", "dst_colorspace": "ITU601", "dst_color_range": "JPEG"}
    elif len(frame.format.components) < 3:  # Grey has the full range, whatever its frame says.
        colours = {"format": "yuv420p", "dst_color_range": "JPEG"}
    else:
        ranges = dict.fromkeys(("src_color_range", "dst_color_range"), frame.color_range)
        colours = {"format": "yuv420p", **ranges}
    return _thread.converter.reformat(frame, threads=1, **colours)


@cache
def _to_bgr(colour_space: int, colour_range: int) -> np.ndarray:
    red, blue = RED_AND_BLUE.get(colour_space, BT_601)
    green, u, v = 1 - red - blue, 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, u, 0], [1, -u * blue / green, -v * red / green], [1, 0, v]])
    black = 0
    if colour_range != FULL_RANGE:
        matrix, black = matrix * 255 / np.array([219, 224, 224]), 16
    return np.column_stack([matrix, -matrix @ (black, 128, 128)])
