"""The events that the broker has not yet acknowledged, shared by the loop and the connection."""

import threading
from collections import deque
from typing import NamedTuple

from edge.core.losses import Losses


class OutgoingMessage(NamedTuple):
    camera: str
    payload: str


class Outbox:
    """A bounded queue from which an event leaves only once the broker has answered for it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.losses = Losses("events to MQTT")
        self.settled = 0
        self._waiting: deque[OutgoingMessage] = deque()
        self._taken = 0
        self._stuck = False
        self._changed = threading.Condition()

    def __len__(self) -> int:
        with self._changed:
            return len(self._waiting) + self._taken

    def put(self, outgoing: OutgoingMessage, *, wait: bool) -> None:
        """A full queue drops the new event. With `wait`, only while the broker is away."""
        with self._changed:
            if wait:
                self._changed.wait_for(lambda: len(self) < self.capacity or self._stuck)
            if len(self) < self.capacity:
                self._waiting.append(outgoing)
                return
        self.losses.add(f"the queue of {self.capacity} is full")

    def take(self) -> OutgoingMessage | None:
        with self._changed:
            if not self._waiting:
                return None
            self._taken += 1
            return self._waiting.popleft()

    def settle(self, refusal: str | None) -> None:
        """The broker has answered for one of the events that were taken."""
        if refusal:
            self.losses.add(refusal)
        elif len(self) == 1:
            self.losses.delivered()
        with self._changed:
            self._taken -= 1
            self.settled += 1
            self._stuck = False
            self._changed.notify()

    def hold(self, unanswered: list[OutgoingMessage]) -> None:
        """The broker is away. What it did not answer for goes back to the front."""
        with self._changed:
            self._waiting.extendleft(reversed(unanswered))
            self._taken = 0
            self._stuck = True
            self._changed.notify_all()
