"""Resizes a picture with a filter as wide as the reduction, as models are trained.

Pillow resizes a BGR array, as it does in training. FFmpeg's scaler resizes a video frame's planes,
whose colours are converted afterwards. OpenCV only halves what is large, which it does quickest:
its own filters are other curves, and change 1 close decision in 25.
"""

import math
import threading
from functools import lru_cache
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation as Filter
from av.video.reformatter import VideoReformatter
from PIL import Image

from edge.core.pictures import Planes
from edge.core.records import Interpolation

HALVE_FROM_SCALE = 2.5  # A plain average aliases, unless the filter still has work to do after it.
HALVE_COLOUR_FROM = 2.0  # The planes of colour hold little fine detail that could alias.
HALVE_FROM_PIXELS = 400 * 400  # Halving fewer saves little time, and doubles the error.
FILTER_RADIUS_PX = 3  # The widest filter, Lanczos, reaches this far in the resized picture.
GRID_SEARCH_PX = 10  # Of this many edges, one lies within about 0.05 of a whole source pixel.
KEPT_SCALERS = 8  # A thread needs two for the model's picture, and two for each other size.
FILTERS = {
    "bilinear": Filter.BILINEAR,
    "bicubic": Filter.BICUBIC,
    "nearest": Filter.POINT,
    "lanczos": Filter.LANCZOS,
}

_thread = threading.local()


class Axis(NamedTuple):
    """A side of the picture is scaled to `length`, and its pixels from `start` to `stop` kept."""

    length: int
    start: int
    stop: int

    @classmethod
    def whole(cls, length: int) -> "Axis":
        return cls(length, 0, length)


class _Window(NamedTuple):
    """The part `source` of a side is scaled to `length`, and `kept` is the result."""

    source: slice
    length: int
    kept: slice


def resize(picture: Planes, rows: Axis, columns: Axis, interpolation: Interpolation) -> np.ndarray:
    """A new BGR array, made with little work on the pixels that are not kept."""
    if picture.to_bgr is None:
        return _resize_bgr(picture.arrays[0], rows, columns, interpolation)
    brightness, *colours = picture.arrays
    planes = [_resize_plane(brightness, rows, columns, interpolation, HALVE_FROM_SCALE)]
    planes += [_resize_plane(x, rows, columns, interpolation, HALVE_COLOUR_FROM) for x in colours]
    return cv2.transform(cv2.merge(planes), picture.to_bgr)


def reduce(picture: Planes, scale: float) -> np.ndarray:
    """A new BGR array of the whole picture, which is never enlarged."""
    rows, columns = (Axis.whole(max(round(side * min(scale, 1)), 1)) for side in picture.shape)
    return resize(picture, rows, columns, "bilinear")


def within(picture: Planes, longest_side_px: int) -> np.ndarray:
    return reduce(picture, longest_side_px / max(picture.shape))


def plane_array(plane: av.video.plane.VideoPlane) -> np.ndarray:
    """A view of a plane of 8-bit samples."""
    shape, strides = (plane.height, plane.width), (plane.line_size, 1)
    return np.ndarray(shape, np.uint8, plane, 0, strides)  # type: ignore[arg-type]


def _resize_bgr(
    bgr: np.ndarray, rows: Axis, columns: Axis, interpolation: Interpolation
) -> np.ndarray:
    factor = _halving_factor(bgr.shape, rows, columns, interpolation, HALVE_FROM_SCALE)
    down, top, bottom = _extent(bgr.shape[0], rows, factor)
    across, left, right = _extent(bgr.shape[1], columns, factor)
    part = bgr[down, across]
    while factor > 1:
        part, factor = cv2.resize(part, None, fx=0.5, fy=0.5), factor // 2
    size = columns.stop - columns.start, rows.stop - rows.start
    method = Image.Resampling[interpolation.upper()]
    return np.array(Image.fromarray(part).resize(size, method, (left, top, right, bottom)))


def _extent(source_length: int, axis: Axis, factor: int) -> tuple[slice, float, float]:
    """The pixels that the filter needs, and where the kept ones lie once those are halved."""
    step = source_length / axis.length
    begin, end, margin = axis.start * step, axis.stop * step, FILTER_RADIUS_PX * max(step, 1)
    start = max(int(begin - margin), 0)
    stop = min(math.ceil(end + margin) + factor, source_length)
    stop -= (stop - start) % factor
    return slice(start, stop), (begin - start) / factor, (min(end, stop) - start) / factor


def _resize_plane(
    plane: np.ndarray, rows: Axis, columns: Axis, interpolation: Interpolation, halve_from: float
) -> np.ndarray:
    factor = _halving_factor(plane.shape, rows, columns, interpolation, halve_from)
    down, across = _window(plane.shape[0], rows, factor), _window(plane.shape[1], columns, factor)
    part = plane[down.source, across.source]
    while factor > 1:
        half = (part.shape[1] + 1) // 2, (part.shape[0] + 1) // 2
        part, factor = cv2.resize(part, half), factor // 2
    if part.shape != (down.length, across.length):
        scaler = _scaler(part.shape[0], part.shape[1], down.length, across.length)
        part = scaler.scale(part, interpolation)
    return part[down.kept, across.kept]


@lru_cache(maxsize=256)
def _window(source_length: int, axis: Axis, factor: int) -> _Window:
    """FFmpeg takes only whole pixels, so the window ends where the two grids nearly meet.

    Rounding the crop itself would shift the picture, by 15 grey levels on a shop photo.
    """
    step = source_length / axis.length / factor

    def off_grid(edge: int) -> float:
        return abs(edge * step - round(edge * step))

    margins = range(FILTER_RADIUS_PX, FILTER_RADIUS_PX + GRID_SEARCH_PX)
    first = min((max(axis.start - margin, 0) for margin in margins), key=off_grid)
    last = min((min(axis.stop + margin, axis.length) for margin in margins), key=off_grid)
    begin = min(round(first * step) * factor, source_length - 1)
    end = source_length if last == axis.length else round(last * step) * factor
    kept = slice(axis.start - first, axis.stop - first)
    return _Window(slice(begin, max(end, begin + 1)), last - first, kept)


def _halving_factor(
    shape: tuple[int, ...],
    rows: Axis,
    columns: Axis,
    interpolation: Interpolation,
    halve_from: float,
) -> int:
    scale, factor = min(shape[0] / rows.length, shape[1] / columns.length), 1
    kept_px = (rows.stop - rows.start) * (columns.stop - columns.start)
    least_scale = max(halve_from, math.sqrt(HALVE_FROM_PIXELS / kept_px))
    while scale / factor >= least_scale and interpolation != "nearest":
        factor *= 2
    return factor


class _Scaler:
    """Scales planes of one size to another. It is slow to set up, and serves one thread."""

    def __init__(self, height: int, width: int, new_height: int, new_width: int) -> None:
        self._reformatter, self._size = VideoReformatter(), (new_width, new_height)
        # FFmpeg may read past the end of a line, which only its own buffers allow for.
        self._frame = av.VideoFrame(width, height, "gray")
        self._pixels = plane_array(self._frame.planes[0])

    def scale(self, plane: np.ndarray, interpolation: Interpolation) -> np.ndarray:
        self._pixels[:] = plane
        scaled = self._reformatter.reformat(
            self._frame, *self._size, interpolation=FILTERS[interpolation], threads=1
        )
        return plane_array(scaled.planes[0])


def _scaler(height: int, width: int, new_height: int, new_width: int) -> _Scaler:
    if not hasattr(_thread, "scalers"):
        _thread.scalers = lru_cache(KEPT_SCALERS)(_Scaler)
    return _thread.scalers(height, width, new_height, new_width)
