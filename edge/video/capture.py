"""What every kind of live camera has in common."""

from collections.abc import Generator
from typing import Protocol

import cv2
import numpy as np

from edge.video.decoding import Decoded

OPEN_TIMEOUT_S = 10
READ_TIMEOUT_S = 5  # longer than the slowest camera's frame, or a Wi-Fi hiccup
NO_SUCH_PATH = "it has no stream at that path"
NO_ANSWER = "it has stopped answering"

Pictures = Generator[np.ndarray | Decoded | None, None, None]
"""None says that data is coming, but has made no picture yet."""


class CameraError(Exception):
    """A connection is of no more use. The message says why, and never holds a password."""


class RefusedLoginError(CameraError):
    """Trying again soon would make the camera lock this machine out."""

    def __init__(self, advice: str = "check the user and the password") -> None:
        super().__init__(f"it refuses the login; {advice}")


class CaptureDevice(Protocol):
    name: str  # safe to show
    timed: bool  # its frames carry the times at which they were taken, and can queue up
    recovers: bool  # or else only a new process can open it again after a fault

    def read(self) -> Pictures:
        """One connection's pictures. Closing the generator ends the connection."""


def opencv_pictures(capture: cv2.VideoCapture) -> Generator[np.ndarray, None, bool]:
    """Returns whether there was any, since GStreamer reports even a dead camera as open."""
    gave_any = False
    try:
        while capture.isOpened() and (picture := capture.read()[1]) is not None:
            if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
                raise CameraError(
                    "its frames are not BGR; put video/x-raw,format=BGR before appsink"
                )
            gave_any = True
            yield picture
    finally:
        capture.release()
    return gave_any
