"""The one writer of events: its thread, its buffer and `flush`."""

import threading
import time
from collections import deque
from typing import NamedTuple

from edge.core.losses import Losses
from edge.core.records import Event, Pixels
from edge.outputs.pictures import to_jpeg
from edge.outputs.threaded import LIVE_DRAIN_S, OVERHEAD_BYTES, QUEUE_BYTES, STUCK_S
from edge.recorder.worker import IDLE_S, Worker
from edge.store.history import History, HistoryUnavailableError
from edge.store.history.clock import Reading
from edge.store.history.layout import LOG_BYTES
from edge.store.history.rows import Entry

QUALITY = 85
BATCH_EVENTS = 32  # A commit writes a dozen pages whatever it holds, so events share one.
BATCH_BYTES = LOG_BYTES // 4  # Larger commits would grow the write-ahead log past its limit.
LOSSLESS_EVENTS = 2 * BATCH_EVENTS  # A file outruns the disk, so a longer queue would stand full.


class _Waiting(NamedTuple):
    event: Event
    clock: Reading
    revision: int

    @property
    def size_bytes(self) -> int:
        return self.event.nbytes + OVERHEAD_BYTES


class Writer:
    """When the buffer is full, events are lost and counted. If `lossless`, `send` waits first."""

    def __init__(self, history: History, lossless: bool) -> None:
        self.losses = Losses(f"events to the history in {history.folder}")
        self._history, self._lossless = history, lossless
        self._waiting = deque[_Waiting]()  # An event stays here until it has been committed.
        self._waiting_bytes = 0
        self._lock = threading.Lock()
        try:
            history.store()  # The model is stored, and any upgrade is made, before the run begins.
        except HistoryUnavailableError as error:
            self._lose(error, 0)
        self._moved_s = time.monotonic()  # The last commit ended then.
        self._worker = Worker("history", self._store_waiting)

    def send(self, event: Event, revision: int) -> None:
        """The event's classes have the names of this `revision` of the history's log."""
        waiting = _Waiting(event.keeping(Pixels.CROP), Reading.take(), revision)
        if self._lossless and len(self._waiting) >= LOSSLESS_EVENTS:
            self.flush()
        with self._lock:
            if self._waiting and self._waiting_bytes + waiting.size_bytes > QUEUE_BYTES:
                self.losses.add("it cannot keep up")
                return
            self._waiting.append(waiting)
            self._waiting_bytes += waiting.size_bytes
        if len(self._waiting) >= BATCH_EVENTS:
            self._worker.wake()

    def flush(self) -> None:
        """Return once all that was sent has been committed or lost, or if the disk is stuck."""
        while self._waiting and (left_s := self._moved_s + STUCK_S - time.monotonic()) > 0:
            if self._worker.wake(left_s):
                return

    def close(self) -> bool:
        """Store what waits, and say whether the thread has ended."""
        self.flush()
        has_ended = self._worker.close(LIVE_DRAIN_S)
        if self._waiting:
            self.losses.add("it was stuck at exit", len(self._waiting))
        return has_ended

    def _store_waiting(self) -> float:
        due = len(self._waiting)
        while True:
            batch, taken = self._next_batch(min(due, BATCH_EVENTS))
            self._commit(batch)
            with self._lock:
                self._waiting_bytes -= sum(self._waiting.popleft().size_bytes for _ in range(taken))
            if not (due := due - taken):
                return IDLE_S

    def _next_batch(self, most: int) -> tuple[list[Entry], int]:
        """The oldest events as rows, and how many events that took."""
        batch, taken = list[Entry](), 0
        while taken < most and sum(entry.size_bytes for entry in batch) < BATCH_BYTES:
            event, clock, revision = self._waiting[taken]
            taken += 1
            try:
                jpeg = None if event.picture is None else to_jpeg(event.picture, QUALITY)
                batch.append(Entry.of(event, jpeg, clock, revision))
            except Exception as error:  # Whatever is wrong with one event, the next gets its turn.
                self.losses.add(error)
        return batch, taken

    def _commit(self, batch: list[Entry]) -> None:
        try:
            self._history.store(batch)
        except Exception as error:  # Whatever one batch meets, the next gets its turn.
            self._lose(error, len(batch))
        else:
            if batch or not self.losses.count:  # An empty commit succeeds even on a full disk.
                self.losses.delivered()
        self._moved_s = time.monotonic()

    def _lose(self, error: Exception, count: int) -> None:
        """The message of `Losses` names the history, so only the cause is passed on."""
        self.losses.add(error.__cause__ if isinstance(error.__cause__, Exception) else error, count)
