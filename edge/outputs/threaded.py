"""Runs a sink on a thread of its own, so that a slow disk or reader cannot hold up the loop."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from edge.core.losses import Losses
from edge.core.protocols import Periodic, Sink, Viewer
from edge.core.records import Event, Frame, Pixels

QUEUE_BYTES = 64 * 2**20  # ten 1080p frames, or thousands of events without their pictures
LOSSLESS_QUEUE_BYTES = 2**20  # a file outruns its outputs, so a longer queue would just stand full
OVERHEAD_BYTES = 4096  # the Python objects of one event, rounded up
STUCK_S = 20.0  # a worn SD card can pause for several seconds; longer than this is a fault
LIVE_DRAIN_S = 5.0  # a live run's backlog may delay its exit by this much
FINISH_S = 300.0  # a sink's own close may have a long recording to write out

TICK_S = 1.0


class ThreadedSink:
    """A sink that hands its work to `sink` through a queue bounded in bytes.

    When the queue is full the work is dropped and counted. If `lossless`, the caller waits
    instead, unless the sink is stuck. An event waits with only the `pixels` that the sink needs.
    """

    def __init__(self, sink: Sink, lossless: bool, pixels: Pixels = Pixels.CROP) -> None:
        self.name = sink.name
        self._sink = sink
        self._show = sink.show if isinstance(sink, Viewer) else None
        self._tick = sink.tick if isinstance(sink, Periodic) else None
        self._pixels = pixels
        self._lossless = lossless
        self._max_bytes = LOSSLESS_QUEUE_BYTES if lossless else QUEUE_BYTES
        self._losses = Losses(f"the {sink.name} output")
        self._queue: deque[tuple[Callable[[], None], int]] = deque()  # its head is being done
        self._queued_bytes = self._done = 0
        self._ticked_s = time.monotonic()
        self._moved_s = time.monotonic()  # when the head began
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name=f"edge-{sink.name}", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> int:
        return self._losses.count + self._sink.lost

    def send(self, event: Event) -> None:
        event = event.keeping(self._pixels)
        self._put(partial(self._sink.send, event), event.nbytes)

    def show(self, camera: str, frame: Frame) -> None:
        if self._show:
            self._put(partial(self._show, camera, frame), frame.nbytes)

    def catch_up(self) -> None:
        """Wait until the sink has been given all that was sent so far, unless it is stuck."""
        with self._changed:
            wanted = self._done + len(self._queue)
            self._wait_while_moving(lambda: self._done >= wanted or self._idle())

    def close(self) -> None:
        """Finish the queue and close the sink. A stuck sink is left behind, its work counted."""
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
            if not self._lossless and not self._changed.wait_for(self._idle, LIVE_DRAIN_S):
                self._drop_backlog()
            self._wait_while_moving(self._idle)
            if not self._idle():
                self._drop_backlog()
                self._losses.add("it was stuck at exit")
                return
        self._thread.join(FINISH_S)

    def _idle(self) -> bool:
        return not self._queue

    def _drop_backlog(self) -> None:
        while len(self._queue) > 1:
            self._queue.pop()
            self._losses.add("it was still behind at exit")

    def _put(self, job: Callable[[], None], size_bytes: int) -> None:
        size_bytes += OVERHEAD_BYTES

        def fits() -> bool:
            return self._idle() or self._queued_bytes + size_bytes <= self._max_bytes

        with self._changed:
            if self._lossless:
                self._wait_while_moving(fits)
            if fits() and not self._closed:
                if self._idle():
                    self._moved_s = time.monotonic()
                self._queue.append((job, size_bytes))
                self._queued_bytes += size_bytes
                self._changed.notify_all()
                return
        self._losses.add("it cannot keep up")

    def _wait_while_moving(self, done: Callable[[], bool]) -> None:
        while not done() and (left_s := self._moved_s + STUCK_S - time.monotonic()) > 0:
            self._changed.wait(left_s)

    def _work(self) -> None:
        while self._do_next():
            if self._tick and time.monotonic() - self._ticked_s >= TICK_S:
                self._ticked_s = time.monotonic()
                self._attempt(self._tick)
        self._attempt(self._sink.close)

    def _do_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(
                lambda: self._queue or self._closed, TICK_S if self._tick else None
            )
            if not self._queue:
                return not self._closed
            job, size_bytes = self._queue[0]
        worked = self._attempt(job)
        with self._changed:
            self._queue.popleft()
            self._queued_bytes -= size_bytes
            self._done += 1
            self._moved_s = time.monotonic()
            self._changed.notify_all()
        if worked and self._idle():
            self._losses.delivered()
        return True

    def _attempt(self, job: Callable[[], None]) -> bool:
        try:
            job()
        except Exception as error:  # whatever one event does to a sink, the next gets its turn
            self._losses.add(error)
            return False
        return True
