"""Runs each camera on a thread of its own, ahead of the engine."""

import threading
from collections import deque
from collections.abc import Sequence

from edge.core.protocols import Viewer
from edge.run.camera import Camera, Job

READ_AHEAD_FRAMES = 10  # of a file: enough to hide a slow key frame
REFILL_AT_FRAMES = 2  # reading in bursts keeps the decoder, and the loop, in a warm cache
WAITING_VISITS = 64  # a visit comes only once, and all that are in view may end together
CLOSE_WAIT_S = 2.0  # a camera that is stuck in its driver is left behind


class Feed:
    """Hands out the cameras' pictures in turn, so that no camera holds up another.

    A recorded source waits for the engine. A live one never does: its oldest picture is dropped.
    """

    def __init__(self, cameras: Sequence[Camera], viewers: Sequence[Viewer]) -> None:
        self._viewers = viewers
        self._waiting = {camera: deque[Job](maxlen=_room(camera)) for camera in cameras}
        self._turns = deque(self._waiting.values())
        self._changed = threading.Condition()
        self._reading = len(cameras)
        self._fault: Exception | None = None
        self._closed = False
        self._threads = [
            threading.Thread(target=self._read, args=[camera], name=camera.name, daemon=True)
            for camera in cameras
        ]

    def __enter__(self) -> "Feed":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for camera in self._waiting:
            camera.source.close()
        for thread in self._threads:
            thread.join(CLOSE_WAIT_S)
        if self._fault:
            raise self._fault

    @property
    def finished(self) -> bool:
        """Every source has ended, or one has failed, and all that was read has been taken."""
        with self._changed:
            if self._fault:
                return not any(self._turns)
            return not self._reading and not any(self._turns)

    def take(self, timeout_s: float) -> Job | None:
        """The next picture, or None if none comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: any(self._turns) or self.finished, timeout_s)
            for _ in range(len(self._turns)):
                self._turns.rotate()
                if self._turns[0]:
                    job = self._turns[0].popleft()
                    if len(self._turns[0]) == REFILL_AT_FRAMES:
                        self._changed.notify_all()
                    return job
        return None

    def _read(self, camera: Camera) -> None:
        try:
            for sighting in camera.sightings(self._viewers):
                if not self._offer(camera.job(sighting)):
                    break
        except Exception as fault:
            self._fault = fault  # raised on the loop's thread
        finally:
            with self._changed:
                self._reading -= 1
                self._changed.notify_all()

    def _offer(self, job: Job) -> bool:
        waiting = self._waiting[job.camera]
        with self._changed:
            if len(waiting) == waiting.maxlen and not job.camera.source.live:
                self._changed.wait_for(lambda: len(waiting) <= REFILL_AT_FRAMES or self._closed)
            if self._closed or self._fault:
                return False
            job.camera.counts.dropped += len(waiting) == waiting.maxlen
            waiting.append(job)
            self._changed.notify_all()
        return True


def _room(camera: Camera) -> int:
    if not camera.source.live:
        return READ_AHEAD_FRAMES
    return WAITING_VISITS if camera.gate else 1
