"""Cutting, shrinking and encoding frames for people to look at."""

import cv2
import numpy as np


def shrink(picture: np.ndarray, side_px: int) -> np.ndarray:
    """A copy with no side over `side_px`. Its cost depends on that, and not on the picture."""
    height, width = picture.shape[:2]
    scale = min(1.0, side_px / max(height, width))
    return cv2.resize(picture, (max(1, round(width * scale)), max(1, round(height * scale))))


def to_jpeg(picture: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
