"""One connection to a camera: a thread that reads without pause and keeps the newest frame."""

import atexit
import logging
import math
import threading
import time
from contextlib import suppress

import cv2
import numpy as np

from edge.core.limits import MAX_PICTURE_PIXELS
from edge.core.records import Frame
from edge.video.cameras import OPEN_TIMEOUT_S, READ_TIMEOUT_S, CaptureDevice
from edge.video.freshness import Lag, Repeats

log = logging.getLogger(__name__)

# The watchdog's limits, for when OpenCV ignores its own. A Jetson may try two ways to open.
OPENING_LIMIT_S = 2 * OPEN_TIMEOUT_S + READ_TIMEOUT_S
SILENCE_LIMIT_S = READ_TIMEOUT_S
MAX_AGE_S = 1.0  # a frame that has waited longer for its reader is dropped
HICCUP_S = 1.0  # a frame this much later than the last was may be the first of a backlog
CATCH_UP_S = 0.25  # long enough to tell a backlog's pace from the camera's
MAX_CATCH_UPS = 12
QUIET_EXIT_S = 1.0  # a longer wait at exit is explained


class _LostError(Exception):
    """The connection is of no more use. The message says why."""


class CameraConnection(threading.Thread):
    """Never reopens: after a fault, only a new capture object can be trusted."""

    def __init__(self, camera: CaptureDevice, first_index: int, repeats: Repeats) -> None:
        super().__init__(name=f"read {camera.name}", daemon=True)  # it may never return
        self.next_index = first_index
        self.fault: str | None = None
        self._camera, self._repeats = camera, repeats
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._deadline_s = time.monotonic() + OPENING_LIMIT_S

    def take(self) -> Frame | None:
        """Wait for a fresh frame. None once the connection has ended, or is silent too long."""
        with self._changed:
            while self.fault is None:
                frame, self._newest = self._newest, None
                now_s = time.monotonic()
                if frame is not None and now_s - frame.time_s <= MAX_AGE_S:
                    return frame
                if now_s >= self._deadline_s:
                    self.end("it has stopped answering")
                else:
                    self._changed.wait(self._deadline_s - now_s)
            return None

    def end(self, fault: str) -> None:
        """The thread stops, and releases the camera, when OpenCV next returns."""
        with self._changed:
            self.fault, self._newest = self.fault or fault, None
            self._changed.notify_all()

    def run(self) -> None:
        capture = None
        try:
            capture = self._camera.open()
            if not capture.isOpened():
                raise _LostError(self._camera.diagnose())
            self._read(capture)
        except _LostError as error:
            self.end(str(error))
        except Exception as error:  # its text may quote the address, so only its kind is shown
            self.end(f"reading it raised {type(error).__module__}.{type(error).__name__}")
        finally:
            if capture is not None:
                capture.release()

    def _read(self, capture: cv2.VideoCapture) -> None:
        lag = Lag()
        self._skip_backlog(capture)
        usual_s = math.inf
        while self.fault is None:
            asked_s = time.monotonic()
            picture = _checked(capture.read()[1])
            now_s = time.monotonic()
            late, usual_s = now_s - asked_s > usual_s + HICCUP_S, now_s - asked_s
            if now_s >= self._deadline_s:  # on a timeout, FFmpeg hands over an old frame
                raise _LostError("it has stopped answering")
            if self._camera.timed and lag.is_too_long(now_s, _position_s(capture)):
                raise _LostError("its frames come faster than they can be decoded, or too late")
            if self._repeats.is_frozen(now_s, picture):
                raise _LostError("its picture is frozen")
            if late:
                self._skip_backlog(capture)
            else:
                self._offer(picture, now_s)

    def _skip_backlog(self, capture: cv2.VideoCapture) -> None:
        """Discard frames until the stream plays at less than twice the speed of the clock."""
        for _ in range(MAX_CATCH_UPS):
            began_s, from_s = time.monotonic(), _position_s(capture)
            while self.fault is None and time.monotonic() - began_s < CATCH_UP_S:
                self._deadline_s = time.monotonic() + SILENCE_LIMIT_S
                if not capture.grab():
                    raise _LostError("its stream ended at once, as a still picture or a file would")
            if _position_s(capture) - from_s <= 2 * (time.monotonic() - began_s):
                break
        self._deadline_s = time.monotonic() + SILENCE_LIMIT_S

    def _offer(self, picture: np.ndarray, now_s: float) -> None:
        with self._changed:
            if self.fault is None:
                frame = Frame(self.next_index, picture, now_s, time.time(), time.perf_counter())
                self._newest, self._deadline_s = frame, now_s + SILENCE_LIMIT_S
                self.next_index += 1
                self._changed.notify_all()


def _position_s(capture: cv2.VideoCapture) -> float:
    return capture.get(cv2.CAP_PROP_POS_MSEC) / 1000


def _checked(picture: np.ndarray | None) -> np.ndarray:
    if picture is None:
        raise _LostError("its stream ended")
    if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
        raise _LostError("its frames are not BGR; put video/x-raw,format=BGR before appsink")
    if picture.shape[0] * picture.shape[1] > MAX_PICTURE_PIXELS:
        raise _LostError(f"its frames have more than {MAX_PICTURE_PIXELS:,} pixels")
    return picture


@atexit.register
def _let_readers_finish() -> None:
    """A thread that comes back from OpenCV while Python is shutting down aborts the process."""
    readers = [thread for thread in threading.enumerate() if isinstance(thread, CameraConnection)]
    for reader in readers:
        reader.end("the program is ending")
    with suppress(KeyboardInterrupt):
        if not _finish_within(readers, QUIET_EXIT_S):
            log.info("Waiting up to %d s for a camera that does not answer.", OPEN_TIMEOUT_S)
            _finish_within(readers, OPEN_TIMEOUT_S)


def _finish_within(readers: list[CameraConnection], timeout_s: float) -> bool:
    deadline_s = time.monotonic() + timeout_s
    for reader in readers:
        reader.join(max(0.0, deadline_s - time.monotonic()))
    return not any(reader.is_alive() for reader in readers)
