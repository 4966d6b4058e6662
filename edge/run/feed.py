"""Runs each camera on a thread of its own, ahead of the engine."""

import logging
import os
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
WAKE_AT_JOBS = 8  # For the same reason, a file wakes the loop for a whole batch.
WAITING_VISITS = 64  # A visit comes only once, and all that are in view may end together.
FOLDERS_AT_ONCE = 4  # A survey may have hundreds, and each holds pictures while it is read.
CORE_WAIT_S = 0.5  # A file that stalls, such as a pipe, holds up another for no longer.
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
        lock = threading.RLock()
        self._changed = threading.Condition(lock)  # Only the loop waits on this.
        self._emptied = {camera: threading.Condition(lock) for camera in cameras}
        self._cores = threading.Semaphore(max(len(os.sched_getaffinity(0)) - 1, 1))
        self._has_core = set[Camera]()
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
            for emptied in self._emptied.values():
                emptied.notify()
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
                self._emptied[job.camera].notify()
            return job

    def offer(self, job: Job) -> bool:
        """False once the run is over."""
        waiting = self._waiting[job.camera]
        if len(waiting) == waiting.maxlen and not (job.camera.source.live or job.answer):
            self._wait_for_room(job.camera)
        with self._changed:
            if self._closed or self._fault:
                return False
            if job.answer or job.camera.source.live or len(waiting) + 1 >= WAKE_AT_JOBS:
                self._changed.notify()
            if job.answer:
                self._asked.append(job)
                return True
            if not waiting:
                self._turns.append(waiting)
            job.camera.counts.dropped += len(waiting) == waiting.maxlen
            waiting.append(job)
        return True

    def _wait_for_room(self, camera: Camera) -> None:
        """Files are refilled a few at a time, or their threads would fight over the interpreter."""
        waiting = self._waiting[camera]
        self._leave_core(camera)
        with self._changed:
            self._emptied[camera].wait_for(lambda: len(waiting) <= REFILL_AT_JOBS or self._closed)
        if not self._closed and self._cores.acquire(timeout=CORE_WAIT_S):
            self._has_core.add(camera)

    def _leave_core(self, camera: Camera) -> None:
        if camera in self._has_core:
            self._has_core.remove(camera)
            self._cores.release()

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
            self._leave_core(camera)
            with self._changed:
                self._reading -= 1
                self._changed.notify_all()


def _room(camera: Camera) -> int:
    if not camera.source.live:
        return READ_AHEAD_JOBS
    return WAITING_VISITS if camera.settings.is_gated else 1
