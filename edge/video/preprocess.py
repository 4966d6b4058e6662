"""Crop and resize a picture as the model's training pipeline did, at a fraction of its cost.

That pipeline (torchvision's, over Pillow) resizes the whole picture and then crops the centre. Here
the pixels land in the same places, to a small fraction of one.
"""

import math
from functools import lru_cache

import cv2
import numpy as np

from edge.core.pictures import Planes
from edge.core.records import Preprocessing
from edge.video.scaling import HALVE_FROM_SCALE, Axis, resize


def prepare(picture: np.ndarray | Planes, model: Preprocessing) -> np.ndarray:
    """A BGR picture at the model's size, as a new array."""
    if isinstance(picture, np.ndarray):
        picture = Planes.of(picture)
    resized = resize(picture, *_axes(*picture.shape, model), model.interpolation)
    return _padded(resized, model) if model.fit == "pad" else resized


def needed_side_px(model: Preprocessing) -> int:
    """The shortest side to which a picture may be averaged down, as `prepare` would anyway."""
    return math.ceil(HALVE_FROM_SCALE / 2 * max(model.height, model.width) / model.crop)


@lru_cache(maxsize=64)
def _axes(height: int, width: int, model: Preprocessing) -> tuple[Axis, Axis]:
    if model.fit == "pad":
        scale = min(model.height / height, model.width / width)
        return Axis.whole(max(1, round(height * scale))), Axis.whole(max(1, round(width * scale)))
    down, across = height / int(model.height / model.crop), width / int(model.width / model.crop)
    if model.fit == "crop":
        down = across = min(down, across)
    return _centre(height / down, model.height), _centre(width / across, model.width)


def _centre(length: float, wanted: int) -> Axis:
    whole = int(length + 1e-9)  # It is rounded down, as torchvision does, but not by accident.
    start = round((whole - wanted) / 2)
    return Axis(whole, start, start + wanted)


def _padded(picture: np.ndarray, model: Preprocessing) -> np.ndarray:
    """The picture between black bars."""
    rows, columns = model.height - picture.shape[0], model.width - picture.shape[1]
    bars = rows // 2, rows - rows // 2, columns // 2, columns - columns // 2
    return cv2.copyMakeBorder(picture, *bars, cv2.BORDER_CONSTANT)
