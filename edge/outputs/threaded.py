"""Runs a sink on a thread of its own, so that a slow disk or reader cannot hold up the loop."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import islice

from edge.core.losses import Losses
from edge.core.protocols import Batching, Periodic, Sink, Viewer
from edge.core.records import Event, Frame, Pixels

QUEUE_BYTES = 64 * 2**20  # This holds twenty 1080p frames, or thousands of events with no picture.
LOSSLESS_QUEUE_BYTES = 2**20  # A file outruns its outputs, so a longer queue would just stand full.
OVERHEAD_BYTES = 4096  # The Python objects of one event take about this much.
MAX_BATCH = 64
# Waking a thread for each event costs the loop more than most sinks' work, so events that follow
# one another closely gather for this long.
GATHER_S = 0.02
STUCK_S = 20.0  # A worn SD card can pause for several seconds. Longer than this is a fault.
LIVE_DRAIN_S = 5.0  # A live run's backlog may delay its exit by this much.
FINISH_S = 300.0  # A sink's own close may have a long recording to write out.
TICK_S = 1.0

_Work = Event | tuple[str, Frame]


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
        self._send_all = sink.send_all if isinstance(sink, Batching) else None
        self._pixels = pixels
        self._lossless = lossless
        self._max_bytes = LOSSLESS_QUEUE_BYTES if lossless else QUEUE_BYTES
        self._losses = Losses(f"the {sink.name} output")
        self._queue = deque[tuple[_Work, int]]()
        self._begun = 0  # The sink is working on this many at the head of the queue.
        self._queued_bytes = 0
        self._ticked_s = time.monotonic()
        self._moved_s = time.monotonic()  # The work at the head began at this time.
        self._closed = False
        self._changed, self._awaited = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._work, name=f"edge-{sink.name}", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> int:
        return self._losses.count + self._sink.lost

    @property
    def notice(self) -> str | None:
        return getattr(self._sink, "notice", None)

    def send(self, event: Event) -> None:
        event = event.keeping(self._pixels)
        self._put(event, event.nbytes)

    def show(self, camera: str, frame: Frame) -> None:
        if self._show:
            self._put((camera, frame), frame.nbytes)

    def close(self) -> None:
        """Finish the queue and close the sink. A stuck sink is left behind, its work counted."""
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify_all()
            self._awaited.set()
            if not self._lossless and not self._changed.wait_for(self._idle, LIVE_DRAIN_S):
                self._drop_backlog()
            self._wait_while_moving(self._idle)
            if not self._idle():
                self._drop_backlog()
                self._losses.add("it was stuck at exit", self._begun)
                return
        self._thread.join(FINISH_S)

    def _idle(self) -> bool:
        return not self._queue

    def _drop_backlog(self) -> None:
        while len(self._queue) > self._begun:
            self._queue.pop()
            self._losses.add("it was still behind at exit")

    def _put(self, work: _Work, size_bytes: int) -> None:
        size_bytes += OVERHEAD_BYTES

        def fits() -> bool:
            return self._idle() or self._queued_bytes + size_bytes <= self._max_bytes

        with self._changed:
            if self._lossless:
                self._wait_while_moving(fits)
            if fits() and not self._closed:
                if self._idle():
                    self._moved_s = time.monotonic()
                    self._changed.notify_all()
                self._queue.append((work, size_bytes))
                self._queued_bytes += size_bytes
                return
        self._losses.add("it cannot keep up")

    def _wait_while_moving(self, done: Callable[[], bool]) -> None:
        while not done() and (left_s := self._moved_s + STUCK_S - time.monotonic()) > 0:
            self._awaited.set()
            self._changed.wait(left_s)

    def _work(self) -> None:
        while self._do_next():
            if self._tick and time.monotonic() - self._ticked_s >= TICK_S:
                self._ticked_s = time.monotonic()
                self._attempt(self._tick)
            if self._idle():
                self._awaited.wait(GATHER_S)
                self._awaited.clear()
        self._attempt(self._sink.close)

    def _do_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(
                lambda: self._queue or self._closed, TICK_S if self._tick else None
            )
            if not self._queue:
                return not self._closed
            batch = [work for work, _ in islice(self._queue, MAX_BATCH if self._send_all else 1)]
            self._begun = len(batch)
        worked = self._attempt(partial(self._deliver, batch), len(batch))
        with self._changed:
            self._queued_bytes -= sum(self._queue.popleft()[1] for _ in batch)
            self._begun = 0
            self._moved_s = time.monotonic()
            self._changed.notify_all()
        if worked and self._idle():
            self._losses.delivered()
        return True

    def _deliver(self, batch: list[_Work]) -> None:
        if self._send_all:
            self._send_all([work for work in batch if isinstance(work, Event)])
        elif isinstance(batch[0], Event):
            self._sink.send(batch[0])
        elif self._show:
            self._show(*batch[0])

    def _attempt(self, job: Callable[[], None], count: int = 1) -> bool:
        try:
            job()
        except Exception as error:  # Whatever one event does to a sink, the next gets its turn.
            self._losses.add(error, count)
            return False
        return True
