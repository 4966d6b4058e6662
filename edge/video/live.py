"""Live input: the newest frame wins, and a camera that fails is tried again for ever."""

import logging
import threading
from collections.abc import Generator, Iterator

from edge.core.errors import RunError
from edge.core.records import Frame
from edge.video import native
from edge.video.capture import CaptureDevice
from edge.video.connection import CameraConnection
from edge.video.freshness import Repeats

log = logging.getLogger(__name__)

# Opening takes a few seconds more than the longest wait, and a camera should be back within ten.
RETRIES_S = (0.25, 0.5, 1.0, 2.0)
# Cameras lock an address out after about five failed logins in half an hour.
REFUSED_RETRIES_S = (120, 300, 900, 1800)
# A thread stuck in a driver cannot be killed. It is left behind, but only so many are.
MAX_STUCK_READERS = 8
STUCK = "its driver is stuck; restart this program or the device"
LAST_TRY = 3  # A camera that cannot recover in this process is tried this often.


class LiveSource:
    """Connects when `frames` is first asked for one."""

    live = True
    photos = False
    skipped = 0
    total: int | None = None

    def __init__(self, camera: CaptureDevice) -> None:
        native.configure()
        self.connected = False
        self.dropped = 0
        self.reconnects = 0
        self.fault: str | None = None
        self._camera = camera
        self._closed = threading.Event()
        self._readers: list[CameraConnection] = []
        self._next_index = 0
        self._repeats = Repeats()  # a frozen picture is no fresher on a new connection

    def frames(self) -> Iterator[Frame]:
        failures = refusals = 0
        while not self._closed.is_set():
            self._readers = [reader for reader in self._readers if reader.is_alive()]
            if len(self._readers) >= MAX_STUCK_READERS:
                fault, was_refused = STUCK, False
            else:
                reader = CameraConnection(self._camera, self._next_index, self._repeats)
                if (yield from self._frames_of(reader)):
                    failures = refusals = 0
                fault, was_refused = str(reader.fault), reader.was_refused
            if self._closed.is_set():
                return
            if was_refused:
                refusals += 1
                self._report(fault, "To avoid a lockout, the next try is minutes away.")
                self._closed.wait(REFUSED_RETRIES_S[:refusals][-1])
                continue
            self._report(fault, "Trying again.")
            failures += 1
            if failures >= LAST_TRY and not self._camera.recovers:
                raise RunError(
                    f"No picture from {self._camera.name}: {self.fault}. Only a new process can "
                    "open this camera again, so the run ends for its service to restart it."
                )
            self._closed.wait(RETRIES_S[:failures][-1])

    def close(self) -> None:
        self._closed.set()
        for reader in self._readers:
            reader.end("it was closed")

    def _frames_of(self, reader: CameraConnection) -> Generator[Frame, None, bool]:
        """Returns whether there was any."""
        self._readers.append(reader)
        reader.start()
        try:
            while not self._closed.is_set() and (frame := reader.take()) is not None:
                if not self.connected:
                    self._announce(frame)
                self.dropped += frame.index - self._next_index
                self._next_index = frame.index + 1
                yield frame
        finally:
            reader.end("it was closed")
            gave_any, self.connected = self.connected, False
        if not self._closed.is_set():
            self.dropped += reader.next_index - self._next_index
            self._next_index = reader.next_index
        return gave_any

    def _announce(self, frame: Frame) -> None:
        self.reconnects += self._next_index > 0
        self.connected, self.fault = True, None
        height, width = frame.shape
        log.info("Reading %s at %d×%d.", self._camera.name, width, height)

    def _report(self, fault: str, plan: str) -> None:
        if fault != self.fault:  # A camera may be away for weeks, and one line is enough.
            log.warning("No picture from %s: %s. %s", self._camera.name, fault, plan)
        self.fault = fault
