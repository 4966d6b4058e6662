"""The MQTT output: the loop hands over events, and a thread keeps a connection up for them."""

import json
import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from edge.config.mqtt import MqttConfig
from edge.core.names import ClassNames
from edge.core.records import Event, RunStatus
from edge.mqtt.connection import BrokerConnection, BrokerError, tls_context
from edge.mqtt.outbox import Outbox, OutgoingMessage
from edge.mqtt.session import OFFLINE, Device, Session
from edge.mqtt.topics import Topics
from edge.recorder import Recorder

log = logging.getLogger(__name__)

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 15.0
STEADY_S = 60.0  # longer than two namesakes, retrying in turn, can keep a connection
BRIEF_CONNECTIONS = 3  # this many in a row suggest a namesake, which the broker swaps us for
CLOSE_TIMEOUT_S = 10.0


class Mqtt:
    """Delivers each event at least once, in order, unless the queue is full or the run ends.

    `send` never waits, unless `lossless`, which is for recorded input: then a full queue holds
    the loop back for as long as the broker is there.
    """

    name = "mqtt"

    def __init__(
        self,
        config: MqttConfig,
        labels: Sequence[str],
        cameras: Sequence[str],
        status: Callable[[], RunStatus],
        lossless: bool = False,
        history: Recorder | None = None,
    ) -> None:
        self._config, self._lossless = config, lossless
        self._broker = f"MQTT broker {config.host}:{config.broker_port}"
        self._tls = tls_context(config)
        self._outbox = Outbox(config.queue)
        topics = Topics(config)
        self._device = Device(
            topics,
            len(labels),
            ClassNames(labels).digest,
            status,
            self._outbox,
            dict.fromkeys(cameras, ""),
            history if config.teach else None,
        )
        self._told: set[str] = set()
        self._brief_connections = 0
        self._retry_s = FIRST_RETRY_S
        self._closing, self._abandoned = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="mqtt", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> int:
        return self._outbox.losses.count + (len(self._outbox) if self._abandoned.is_set() else 0)

    def send(self, event: Event) -> None:
        payload = json.dumps(event.to_dict())
        self._outbox.put(OutgoingMessage(event.camera, payload), wait=self._lossless)
        self._device.last[event.camera] = payload
        if event.label is not None:
            self._device.counts[event.camera][event.label] += 1
        if self._config.discovery and self._config.pictures and event.picture is not None:
            self._device.crops[event.camera] = event.picture

    def close(self) -> None:
        """Deliver what is waiting, if the broker takes it soon. The rest counts as lost."""
        if self._closing.is_set():
            return
        self._closing.set()
        while True:
            settled = self._outbox.settled
            self._thread.join(CLOSE_TIMEOUT_S)
            if not (self._lossless and self._outbox.settled > settled):
                break
        self._abandoned.set()
        if self._outbox:
            log.warning("%s: events not delivered at exit: %d.", self._broker, len(self._outbox))

    def _keep_connected(self) -> None:
        while not self._abandoned.is_set():
            last_try = self._closing.is_set()
            try:
                self._converse()
                return
            except Exception as error:  # whatever it is, nobody is there to restart this thread
                cause = str(error) if isinstance(error, BrokerError) else repr(error)
                self._tell(logging.WARNING, f"{cause}. Events wait while it is tried again")
            self._outbox.hold([])
            if last_try:
                return
            # The jitter keeps a fleet from coming back all at once.
            self._closing.wait(self._retry_s * random.uniform(1, 1.5))
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)

    def _converse(self) -> None:
        topics = self._device.topics
        # With a fixed id, the broker drops the connection from before a power cut, whose last
        # will would otherwise come late and mark a working device as offline.
        connection = BrokerConnection(
            self._config, self._tls, topics.device_id, will=(topics.availability, OFFLINE)
        )
        self._tell(logging.INFO, f"connected, publishing under {topics.device}/")
        session, began_s = Session(self._device, connection), time.monotonic()
        with closing(connection):
            try:
                session.run(self._closing.is_set, self._abandoned.is_set)
            finally:
                self._outbox.hold(session.unanswered_events)
                self._judge(time.monotonic() - began_s)

    def _judge(self, lasted_s: float) -> None:
        """A connection's end begins a new outage, unless they keep ending."""
        self._brief_connections = self._brief_connections + 1 if lasted_s < STEADY_S else 0
        if self._brief_connections < BRIEF_CONNECTIONS:
            self._told.clear()
            self._retry_s = FIRST_RETRY_S
        elif not self._closing.is_set():
            hint = f"if another device is called {self._config.device!r}, set mqtt.device"
            self._tell(logging.WARNING, f"it keeps dropping the connection; {hint}")

    def _tell(self, level: int, news: str) -> None:
        """Say each thing once in an outage, which may last for months."""
        if news not in self._told:
            self._told.add(news)
            log.log(level, "%s: %s.", self._broker, news)
