"""From one view of a sighting to the model's picture, and to the crop that people are shown."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.pictures import Planes, Region
from edge.core.records import CROP_PX, Polygon, Preprocessing, View
from edge.video.preprocess import needed_side_px, prepare
from edge.video.scaling import reduce

GREY = (128, 128, 128)  # This is a middle grey both in BGR and in each plane of YUV.


def for_model(view: View, model: Preprocessing, hidden: Sequence[Polygon] = ()) -> np.ndarray:
    return prepare(_masked(view.pixels(needed_side_px(model)), view.crop, hidden), model)


def for_people(view: View, hidden: Sequence[Polygon] = ()) -> np.ndarray:
    crop = _masked(view.pixels(CROP_PX), view.crop, hidden)
    return reduce(crop, CROP_PX / min(crop.shape))


def _masked(crop: Planes, region: Region, polygons: Sequence[Polygon]) -> Planes:
    """The crop with these areas of the whole picture painted grey."""
    if not polygons:
        return crop
    crop = crop.copy()
    origin, extent = (
        (region.left, region.top),
        (region.right - region.left, region.bottom - region.top),
    )
    for polygon in polygons:
        in_crop = (np.array(polygon) - origin) / extent
        for plane in crop.arrays:
            corners = in_crop * (plane.shape[1], plane.shape[0]) - 0.5
            cv2.fillPoly(plane, [corners.round().astype(np.int32)], GREY)
    return crop
