"""The events that a receiver on the network has yet to take, shared by the loop and a sender."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from edge.core.losses import Losses

log = logging.getLogger(__name__)

MAX_PICTURE_BYTES = 64 * 2**20  # This holds about 2,500 crops. Further events wait without theirs.
MARK_EVERY_S = 1.0  # After a kill, the events of this last stretch may be sent again.


class Message(NamedTuple):
    id: str
    camera: str
    payload: str
    jpeg: bytes = b""

    @classmethod
    def of(cls, fields: dict[str, Any], jpeg: bytes = b"") -> "Message":
        return cls(fields["id"], fields["camera"], json.dumps(fields), jpeg)


class Backlog(Protocol):
    """Remembers across restarts how far an output has come. None of its calls raises."""

    def unsent(self) -> Iterable[dict[str, Any]]:
        """The fields of the events that the last run left, oldest first."""

    def picture(self, event_id: str) -> bytes: ...

    def mark(self, event_id: str) -> None:
        """All up to this event have been sent."""

    def close(self, all_sent: bool) -> None: ...


class Outbox:
    """A bounded queue from which an event leaves only once the receiver has answered for it."""

    def __init__(self, receiver: str, capacity: int, backlog: Backlog | None = None) -> None:
        self.losses = Losses(f"events to {receiver}")
        self.settled = 0
        self._receiver, self._capacity, self._backlog = receiver, capacity, backlog
        self._waiting, self._taken = deque[Message](), deque[Message]()
        self._picture_bytes = 0
        self._is_away = self._is_closed = False
        self._unmarked: str | None = None
        self._marked_s = time.monotonic()
        self._changed = threading.Condition()

    def __len__(self) -> int:
        with self._changed:
            return len(self._waiting) + len(self._taken)

    def put(self, message: Message, *, wait: bool = False) -> None:
        """A full queue drops the new event, but with `wait` only if the receiver is away."""
        with self._changed:
            if wait:
                self._changed.wait_for(lambda: len(self) < self._capacity or self._is_away)
            if len(self) < self._capacity:
                if self._picture_bytes + len(message.jpeg) > MAX_PICTURE_BYTES:
                    message = message._replace(jpeg=b"")
                self._picture_bytes += len(message.jpeg)
                self._waiting.append(message)
                self._changed.notify_all()
                return
        self.losses.add(f"the queue of {self._capacity} is full")

    def take(self, timeout_s: float = 0) -> Message | None:
        """The oldest event that has not been taken. Call it often, and from one thread."""
        if time.monotonic() - self._marked_s >= MARK_EVERY_S:
            self._mark()
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout_s) or self._is_closed:
                return None
            self._taken.append(self._waiting.popleft())
            return self._taken[-1]

    def settle(self, message: Message, refusal: str | None = None) -> None:
        """The receiver has taken this event, or has refused it for good."""
        with self._changed:
            if self._is_closed:
                return
            self._taken.remove(message)
            self._picture_bytes -= len(message.jpeg)
            self.settled, self._unmarked, self._is_away = self.settled + 1, message.id, False
            self._changed.notify_all()
        if refusal:
            self.losses.add(refusal)
        elif not self:
            self.losses.delivered()

    def note_presence(self) -> None:
        self._is_away = False

    def note_absence(self) -> None:
        with self._changed:
            self._is_away = True
            self._changed.notify_all()

    def drain(self, patience_s: float, while_moving: bool) -> None:
        """Wait for the queue to empty, unless the receiver is away."""
        with self._changed:
            while True:
                settled = self.settled
                self._changed.wait_for(lambda: self._is_away or not self, patience_s)
                if self._is_away or not (self and while_moving and self.settled > settled):
                    return

    def close(self) -> None:
        """What is left is sent by the next run if there is a history, and is lost if not."""
        with self._changed:
            self._is_closed = True
        self._mark()
        if self._backlog:
            self._backlog.close(all_sent=not self)
        if self and self._backlog:
            log.info("Events for %s that wait for the next run: %d.", self._receiver, len(self))
        elif self:
            self.losses.count += len(self)
            log.warning("Events not delivered to %s at exit: %d.", self._receiver, len(self))

    def _mark(self) -> None:
        event_id, self._unmarked, self._marked_s = self._unmarked, None, time.monotonic()
        if self._backlog and event_id:
            self._backlog.mark(event_id)
