"""One connection to a camera: a thread that reads without pause and keeps the newest frame."""

import atexit
import logging
import math
import threading
import time
from contextlib import closing, suppress
from datetime import datetime

import numpy as np

from edge.core.limits import MAX_PICTURE_PIXELS
from edge.core.records import Frame
from edge.video.capture import (
    NO_ANSWER,
    OPEN_TIMEOUT_S,
    READ_TIMEOUT_S,
    CameraError,
    CaptureDevice,
    Pictures,
    RefusedLoginError,
)
from edge.video.decoding import Decoded
from edge.video.freshness import Lag, Repeats

log = logging.getLogger(__name__)

# The watchdog's limits, for a driver that has none of its own. A Jetson may try two ways to open.
OPENING_LIMIT_S = 2 * OPEN_TIMEOUT_S + READ_TIMEOUT_S
SILENCE_LIMIT_S = READ_TIMEOUT_S
KEY_FRAME_LIMIT_S = 300.0  # a camera that saves bandwidth may send one only every few minutes
MAX_AGE_S = 1.0  # a frame that has waited longer for its reader is dropped
HICCUP_S = 1.0  # a frame this much later than the last was may be the first of a backlog
CATCH_UP_S = 0.25  # long enough to tell a backlog's pace from the camera's
MAX_CATCH_UPS = 12
QUIET_EXIT_S = 1.0  # a longer wait at exit is explained


class CameraConnection(threading.Thread):
    """Never reopens: after a fault, only a new capture object can be trusted."""

    def __init__(self, camera: CaptureDevice, first_index: int, repeats: Repeats) -> None:
        super().__init__(name=f"read {camera.name}", daemon=True)  # it may never return
        self.next_index = self._first_index = first_index
        self.fault: str | None = None
        self.was_refused = False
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
                    self.end(NO_ANSWER)
                else:
                    self._changed.wait(self._deadline_s - now_s)
            return None

    def end(self, fault: str) -> None:
        """The thread stops, and releases the camera, when its driver next returns."""
        with self._changed:
            self.fault, self._newest = self.fault or fault, None
            self._changed.notify_all()

    def run(self) -> None:
        try:
            with closing(self._camera.read()) as pictures:
                self._read(pictures)
            if self.next_index == self._first_index:
                self.end("its stream ended at once, as a file's would")
            else:
                self.end("its stream ended")
        except CameraError as error:
            self.was_refused = isinstance(error, RefusedLoginError)
            self.end(str(error))
        except Exception as error:  # its text may quote the address, so only its kind is shown
            self.end(f"reading it raised {type(error).__module__}.{type(error).__name__}")

    def _read(self, pictures: Pictures) -> None:
        lag, backlog = Lag(), _Backlog()
        last_s, usual_s = time.monotonic(), math.inf
        for picture in pictures:
            if self.fault:
                return
            now_s = time.monotonic()
            self._deadline_s = now_s + SILENCE_LIMIT_S
            if picture is None:
                if now_s - last_s > KEY_FRAME_LIMIT_S:
                    raise CameraError("it sends data, but nothing that can be decoded")
                continue
            position_s = getattr(picture, "position_s", None) or 0.0
            if now_s - last_s > usual_s + HICCUP_S:
                backlog = _Backlog()
            last_s, usual_s = now_s, now_s - last_s
            if picture.shape[0] * picture.shape[1] > MAX_PICTURE_PIXELS:
                raise CameraError(f"its frames have more than {MAX_PICTURE_PIXELS:,} pixels")
            if backlog.goes_on(now_s, position_s):
                continue
            if self._camera.timed and lag.is_too_long(now_s, position_s):
                raise CameraError("its frames come faster than they can be decoded, or too late")
            if self._repeats.is_frozen(now_s, picture):
                raise CameraError("its picture is frozen")
            self._offer(picture, now_s)

    def _offer(self, picture: np.ndarray | Decoded, now_s: float) -> None:
        taken = datetime.now().astimezone()
        with self._changed:
            if self.fault is None:
                times = now_s, taken.timestamp(), time.perf_counter()
                self._newest = Frame(self.next_index, picture, *times, taken_at=taken)
                self.next_index += 1
                self._changed.notify_all()


class _Backlog:
    """Lasts until the stream plays at less than twice the speed of the clock."""

    def __init__(self) -> None:
        self._began: tuple[float, float] | None = None
        self._rounds = MAX_CATCH_UPS if CATCH_UP_S else 0

    def goes_on(self, now_s: float, position_s: float) -> bool:
        began_s, from_s = self._began = self._began or (now_s, position_s)
        if self._rounds and now_s - began_s >= CATCH_UP_S:
            is_behind = position_s - from_s > 2 * (now_s - began_s)
            self._rounds = self._rounds - 1 if is_behind else 0
            self._began = now_s, position_s
        return self._rounds > 0


@atexit.register
def _let_readers_finish() -> None:
    """A thread that comes back from a decoder while Python is shutting down aborts the process."""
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
