"""Runs each camera on a thread of its own, ahead of the engine."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext

from edge.core.protocols import Viewer
from edge.run.camera import Camera, Job
from edge.video.folder import NothingToReadError

log = logging.getLogger(__name__)

READ_AHEAD_JOBS = 16  # A file is read far enough ahead to fill two batches.
REFILL_AT_JOBS = 4  # Reading in bursts keeps the decoder, and the loop, in a warm cache.
WAITING_VISITS = 64  # A visit comes only once, and all that are in view may end together.
FOLDERS_AT_ONCE = 4  # A survey may have hundreds, and each holds pictures while it is read.
CLOSE_WAIT_S = 2.0  # A camera that is stuck in its driver is left behind.


class Feed:
    """Hands out the cameras' jobs in turn, so that no camera holds up another.

    A recorded source waits for the engine. A live one never does: its oldest job is dropped.
    A job that someone has asked for goes first, and is never dropped.
    """

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._waiting = {camera: deque[Job](maxlen=_room(camera)) for camera in cameras}
        self._asked = deque[Job]()
        self._turns = deque[deque[Job]]()  # These are the cameras' queues that hold a job.
        self._changed = threading.Condition()
        self._reading = len(cameras)
        self._folders = threading.Semaphore(FOLDERS_AT_ONCE)
        self._threads: list[threading.Thread] = []
        self._unreadable: list[Camera] = []
        self._fault: Exception | None = None
        self._closed = False

    def start(self, viewers: Sequence[Viewer]) -> None:
        for camera in self._waiting:
            thread = threading.Thread(None, self._read, camera.name, (camera, viewers), daemon=True)
            self._threads.append(thread)
            thread.start()

    def close(self) -> None:
        """Stop the cameras, and raise the fault that ended one, if any did."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for camera in self._waiting:
            camera.close()
        for thread in self._threads:
            thread.join(CLOSE_WAIT_S)
        if self._fault:
            raise self._fault

    @property
    def finished(self) -> bool:
        """Every source has ended, or one has failed, and all that was read has been taken."""
        with self._changed:
            return bool(self._fault or not self._reading) and not (self._turns or self._asked)

    def take(self, timeout_s: float) -> Job | None:
        """The next job, or None if none comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._asked or self._turns or self.finished, timeout_s)
            if self._asked:
                return self._asked.popleft()
            if not self._turns:
                return None
            waiting = self._turns.popleft()
            job = waiting.popleft()
            if waiting:
                self._turns.append(waiting)
            if len(waiting) == REFILL_AT_JOBS:
                self._changed.notify_all()
            return job

    def offer(self, job: Job) -> bool:
        """False once the run is over."""
        waiting = self._waiting[job.camera]
        with self._changed:
            if len(waiting) == waiting.maxlen and not (job.camera.source.live or job.answer):
                self._changed.wait_for(lambda: len(waiting) <= REFILL_AT_JOBS or self._closed)
            if self._closed or self._fault:
                return False
            if not (self._asked or self._turns):
                self._changed.notify_all()
            if job.answer:
                self._asked.append(job)
                return True
            if not waiting:
                self._turns.append(waiting)
            job.camera.counts.dropped += len(waiting) == waiting.maxlen
            waiting.append(job)
        return True

    def _read(self, camera: Camera, viewers: Sequence[Viewer]) -> None:
        takes_turns = camera.settings.card or camera.source.photos
        try:
            with self._folders if takes_turns else nullcontext():
                for job in () if self._closed else camera.jobs(viewers):
                    if not self.offer(job):
                        break
        except NothingToReadError as fault:
            self._unreadable.append(camera)
            if len(self._unreadable) == len(self._waiting):
                self._fault = fault
            else:
                log.warning("%s: %s", camera.name, fault)  # The other stations are still read.
        except Exception as fault:
            self._fault = fault  # It is raised on the loop's thread.
        finally:
            with self._changed:
                self._reading -= 1
                self._changed.notify_all()


def _room(camera: Camera) -> int:
    if not camera.source.live:
        return READ_AHEAD_JOBS
    return WAITING_VISITS if camera.settings.is_gated else 1
