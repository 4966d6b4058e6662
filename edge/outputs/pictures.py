"""Cutting, shrinking and encoding frames for people to look at."""

import cv2
import numpy as np


def to_jpeg(picture: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
