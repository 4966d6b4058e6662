"""Crop and resize a picture as the model's training pipeline did, at a fraction of its cost.

That pipeline (torchvision's, over Pillow) resizes the whole picture with an antialiasing filter and
then crops the centre. Here the crop comes first, OpenCV's quickest routine halves it while it is
large, and Pillow's filter is applied to what is left, as a sparse matrix. OpenCV's own filters are
other curves, and change 1 close decision in 25. The pixels land in the same places, to a fraction
of one: rounding the crop to whole pixels would move them by 15 grey levels on a shop photo.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse

from edge.core.records import Interpolation, Preprocessing

HALVE_FROM_SCALE = 2.5  # a plain average aliases, unless the filter still has work to do after it
FILTER_RADIUS = 2  # of the wider filter, bicubic
STRIP_VALUES = 2**16  # as floats, a strip stays in the cache and needs no new pages of memory


class _Axis(NamedTuple):
    crop: slice  # with a margin for the filter
    weights: sparse.csr_matrix  # from the crop, once it is halved, to the model's pixels


def prepare(picture: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """A BGR picture at the model's size, as a new array."""
    if preprocessing.fit == "pad":
        return _padded(picture, preprocessing)
    halvings, down, across = _plan(*picture.shape[:2], preprocessing)
    picture = picture[down.crop, across.crop]
    for _ in range(halvings):
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return _turn_and_filter(_turn_and_filter(picture, across.weights), down.weights)


def needed_side_px(model: Preprocessing) -> int:
    """The shortest side to which a picture may be averaged down, as `prepare` would anyway."""
    return math.ceil(HALVE_FROM_SCALE / 2 * max(model.height, model.width) / model.crop)


def _padded(picture: np.ndarray, model: Preprocessing) -> np.ndarray:
    """The whole picture in its own shape, between black bars."""
    scale = min(model.height / picture.shape[0], model.width / picture.shape[1])
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    inner = prepare(picture, replace(model, height=height, width=width, fit="stretch"))
    rows, columns = model.height - height, model.width - width
    bars = rows // 2, rows - rows // 2, columns // 2, columns - columns // 2
    return cv2.copyMakeBorder(inner, *bars, cv2.BORDER_CONSTANT)


def _turn_and_filter(picture: np.ndarray, weights: sparse.csr_matrix) -> np.ndarray:
    """Resize the picture's width. It comes back transposed, as whole lines add up fastest."""
    lines = cv2.transpose(picture).reshape(weights.shape[1], -1)
    resized = np.empty((weights.shape[0], lines.shape[1]), np.uint8)
    step = max(STRIP_VALUES // len(lines), 1)
    for start in range(0, lines.shape[1], step):
        strip = weights @ lines[:, start : start + step].astype(np.float32)
        cv2.threshold(strip, 0, 0, cv2.THRESH_TOZERO, dst=strip)  # bicubic undershoots
        resized[:, start : start + step] = cv2.convertScaleAbs(strip)
    return resized.reshape(len(resized), -1, 3)


@lru_cache(maxsize=64)
def _plan(height: int, width: int, model: Preprocessing) -> tuple[int, _Axis, _Axis]:
    down, across = height / int(model.height / model.crop), width / int(model.width / model.crop)
    if model.fit == "crop":
        down = across = min(down, across)
    halvings = max(0, math.floor(math.log2(2 * min(down, across) / HALVE_FROM_SCALE)))
    common = 2**halvings, model.interpolation
    rows = _axis(height, model.height, down, *common)
    return halvings, rows, _axis(width, model.width, across, *common)


def _axis(length: int, wanted: int, scale: float, shrink: int, curve: Interpolation) -> _Axis:
    resized = int(length / scale + 1e-9)  # rounded down, as torchvision does, but not by accident
    step = length / resized
    begin = round((resized - wanted) / 2) * step
    end, margin = begin + wanted * step, FILTER_RADIUS * max(step, 1) + shrink
    start, stop = max(0, int(begin - margin)), min(length, math.ceil(end + margin))
    stop -= (stop - start) % shrink
    centres = (begin - start + (np.arange(wanted) + 0.5) * step) / shrink - 0.5
    weights = _filter(centres, (stop - start) // shrink, max(step / shrink, 1), curve)
    return _Axis(slice(start, stop), weights)


def _filter(
    centres: np.ndarray, length: int, width: float, curve: Interpolation
) -> sparse.csr_matrix:
    """A row of weights over `length` pixels for each centre."""
    reach = math.ceil(FILTER_RADIUS * width)
    pixels = centres.astype(int)[:, None] + np.arange(-reach, reach + 1)
    x = np.abs(pixels - centres[:, None]) / width
    if curve == "bicubic":  # Keys' cubic, with a = −0.5
        weights = np.where(
            x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) ** 2 * (x < 2)
        )
    else:
        weights = np.maximum(1 - x, 0)
    weights *= (pixels >= 0) & (pixels < length)
    weights /= weights.sum(axis=1, keepdims=True)
    rows, taps = weights.nonzero()
    cells = weights[rows, taps], (rows, pixels[rows, taps])
    return sparse.csr_matrix(cells, (len(centres), length), np.float32)
