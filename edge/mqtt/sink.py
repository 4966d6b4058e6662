"""The MQTT output. The loop hands over events, and one thread does all the talking."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edge.config.mqtt import MqttConfig
from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.protocols import Classify
from edge.core.records import Event, RunStatus
from edge.mqtt.commands import answer_lesson, answer_request
from edge.mqtt.connection import MAX_IN_FLIGHT, BrokerError, first_code, tls_context
from edge.mqtt.fleet import share_prior
from edge.mqtt.link import OFFLINE, ONLINE, Link
from edge.mqtt.priors import encode, worth_sharing
from edge.mqtt.retained import Every, Retained
from edge.mqtt.topics import Topics
from edge.outputs.outbox import Message, Outbox
from edge.recorder import Recorder
from edge.recorder.backlog import HistoryBacklog

AVAILABILITY_EVERY_S = 1.0
PRIOR_EVERY_S = 600.0  # Only a newcomer reads it, and some links are metered.
ANSWER_TIMEOUT_S = 10.0
CLOSE_TIMEOUT_S = 10.0
TURN_S = 0.02  # A new event waits at most this long for the thread.


class Mqtt:
    """Delivers each event at least once, in order, unless the queue is full.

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
        classify: Classify | None = None,
    ) -> None:
        self._config, self._topics, self._labels = config, Topics(config), labels
        self._cameras, self._status, self._lossless = cameras, status, lossless
        self._history = history if config.teach else None
        self._classify = classify if config.classify else None
        self._link = Link(self._topics, tls_context(config), partial(self._later, self._changed))
        self._link.on_message = lambda _, __, message: self._later(self._received, message)
        self._link.on_publish = self._link.on_subscribe = lambda _, __, request, code, ___: (
            self._later(self._answered, request, first_code(code))
        )
        backlog = HistoryBacklog(history, self.name) if history else None
        self._outbox = Outbox("MQTT", config.queue, backlog)
        for fields in backlog.unsent() if backlog else ():
            self._outbox.put(Message.of(fields))
        self._retained = Retained(self._topics, cameras)
        self._news = SimpleQueue[Callable[[], None]]()
        self._last: dict[str, str] = {}  # This holds each camera's newest event.
        self._sent: dict[str, str | bytes] = {}  # The broker has been told to retain these.
        self._unanswered: dict[int, tuple[str, Message | None]] = {}
        self._resent = set[int]()  # The last connection left these unanswered.
        self._answered_s = time.monotonic()
        self._checking, self._sharing = Every(AVAILABILITY_EVERY_S), Every(PRIOR_EVERY_S)
        self._is_connected: bool | None = None  # It is None until the first try has ended.
        self._must_recall = config.discovery
        self._closing, self._abandoned = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._talk, name="mqtt", daemon=True)
        self._thread.start()
        self._link.loop_start()

    @property
    def lost(self) -> int:
        return self._outbox.losses.count

    def send(self, event: Event) -> None:
        self._outbox.put(message := Message.of(event.to_dict()), wait=self._lossless)
        self._last[event.camera] = message.payload
        self._retained.note(event)

    def close(self) -> None:
        """Deliver what is waiting, if the broker takes it soon."""
        if self._closing.is_set():
            return
        self._closing.set()
        self._outbox.drain(CLOSE_TIMEOUT_S, while_moving=self._lossless)
        self._thread.join(0 if self._outbox else CLOSE_TIMEOUT_S)
        self._abandoned.set()
        self._link.leave()
        self._outbox.close()

    def _later(self, function: Callable[..., None], *arguments: object) -> None:
        """Other threads come in only through here."""
        self._news.put(partial(function, *arguments))

    def _talk(self) -> None:
        while not self._abandoned.is_set():
            if self._closing.is_set() and not self._outbox and self._is_connected is not None:
                break
            self._listen()
            # A slow broker must not let the repeated messages pile up, and nothing may overtake
            # those that paho sends again.
            if self._is_connected and len(self._unanswered) < MAX_IN_FLIGHT and not self._resent:
                if self._checking.due():
                    self._report()
                self._send_events()
        if self._is_connected and not self._abandoned.is_set():
            self._say_goodbye()
        while self._is_connected and self._unanswered and not self._abandoned.is_set():
            self._listen()

    def _listen(self) -> None:
        with suppress(Empty):
            self._news.get(timeout=TURN_S)()
            while True:
                self._news.get_nowait()()
        if not (self._is_connected and self._unanswered):
            self._answered_s = time.monotonic()
        elif time.monotonic() - self._answered_s > ANSWER_TIMEOUT_S:
            self._link.tell(logging.WARNING, "it acknowledges nothing")
            self._link.hang_up()

    def _changed(self, is_connected: bool) -> None:
        self._is_connected = is_connected
        if not is_connected:
            self._outbox.note_absence()
            return
        self._outbox.note_presence()
        self._say_all_again()
        self._unanswered = {k: x for k, x in self._unanswered.items() if x[0] not in self._wanted}
        self._resent = set(self._unanswered)
        for topic in self._wanted:
            if request := self._link.subscribe(topic, qos=1)[1]:
                self._unanswered[request] = topic, None

    @property
    def _wanted(self) -> list[str]:
        topics = {
            self._topics.home_assistant_status: self._config.discovery,
            self._topics.teach: self._history,
            self._topics.classify: self._classify,
        }
        return [topic for topic, is_on in topics.items() if is_on]

    def _answered(self, request: int, code: ReasonCode) -> None:
        self._answered_s = time.monotonic()
        self._resent.discard(request)
        topic, message = self._unanswered.pop(request, ("", None))
        refusal = f"refuses {topic} ({code})" if code.is_failure else None
        if message:
            self._outbox.settle(message, refusal and f"the broker {refusal}")
        elif topic and refusal:
            self._link.tell(logging.WARNING, f"it {refusal}")

    def _received(self, message: MQTTMessage) -> None:
        if message.retain:  # An old command would be obeyed again at every connection.
            return
        reply = partial(self._later, self._publish, f"{message.topic}/result")
        if self._history and message.topic == self._topics.teach:
            reply(answer_lesson(self._history, bytes(message.payload)))
        elif self._classify and message.topic == self._topics.classify:
            answer_request(self._classify, bytes(message.payload), reply)
        elif message.payload == ONLINE.encode():  # Home Assistant has restarted.
            self._say_all_again()

    def _say_all_again(self) -> None:
        self._sent.clear()
        self._checking.reset()
        self._retained.reporting.reset()

    def _report(self) -> None:
        if self._must_recall:
            self._must_recall = False
            self._retained.recall()
        run = self._status()
        for topic, payload in self._retained.messages(run):
            self._retain(topic, payload)
        if self._config.fleet and self._config.fleet.publish:
            self._share_priors(run)
        self._answered_s = time.monotonic()  # Those exchanges may have taken a while.

    def _share_priors(self, run: RunStatus) -> None:
        for camera in run.cameras:
            own = camera.prior[: len(self._labels)]  # A fleet shares only the model's own classes.
            if worth_sharing(camera.tracker) and own.any() and self._sharing.due(camera.name):
                prior = encode(own / own.sum(), ClassNames(self._labels).digest)
                try:
                    share_prior(self._config, camera.name, prior)
                except (BrokerError, InputError) as error:  # A certificate may have gone.
                    self._link.tell(logging.WARNING, f"the prior is not shared, because {error}")

    def _send_events(self) -> None:
        while len(self._unanswered) < MAX_IN_FLIGHT:
            if (message := self._outbox.take()) is None:
                self._retain_last_events()
                return
            # Automations miss what an unavailable camera saw, such as events that had to wait.
            self._retain(self._topics.camera(message.camera, "availability"), ONLINE)
            topic = self._topics.camera(message.camera, "event")
            self._unanswered[self._link.publish(topic, message.payload, 1).mid] = topic, message

    def _retain_last_events(self) -> None:
        for camera, payload in list(self._last.items()):
            self._retain(self._topics.camera(camera, "last"), payload)

    def _say_goodbye(self) -> None:
        self._retained.reporting.reset()
        self._sharing.reset()
        self._report()
        self._retain_last_events()
        for camera in self._cameras:
            self._retain(self._topics.camera(camera, "availability"), OFFLINE)
        self._retain(self._topics.availability, OFFLINE)

    def _retain(self, topic: str, payload: str | bytes) -> None:
        """Have the broker keep `payload`, unless it has been told to already."""
        if self._sent.get(topic) == payload:
            return
        self._sent[topic] = payload
        if isinstance(payload, bytes):  # A picture may be over the broker's limit, so it goes once.
            self._link.publish(topic, payload, qos=0, retain=True)
        else:
            self._publish(topic, payload, retain=True)

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        self._unanswered[self._link.publish(topic, payload, 1, retain).mid] = topic, None
