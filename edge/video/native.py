"""Process-wide settings of OpenCV."""

import os
from functools import cache

import cv2

OPENCV_SILENT = 0


@cache
def configure() -> None:
    """Call before reading a source. A variable that the user has set is left as it is."""
    # It prints a pipeline, passwords included, straight to stderr.
    if os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT") == "SILENT":  # it is read at import
        getattr(cv2.utils, "logging", cv2).setLogLevel(OPENCV_SILENT)  # it moved in 4.11
    # Each camera has a thread already. OpenCV's pool would only spin beside the model's.
    cv2.setNumThreads(1)
