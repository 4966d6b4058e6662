"""Cutting, shrinking and encoding frames for people to look at."""

import cv2
import numpy as np


def average_down(picture: np.ndarray, short_side_px: int) -> np.ndarray:
    """The picture with its short side at most this long, and free of aliasing."""
    while min(picture.shape[:2]) >= 2 * short_side_px:  # by far the quickest step
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if (scale := short_side_px / min(picture.shape[:2])) >= 1:
        return picture
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def to_jpeg(picture: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
