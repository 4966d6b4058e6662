"""What a device says over one connection. A new connection says it all again."""

import json
import logging
import math
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from edge.core.records import CameraStatus, RunStatus
from edge.mqtt.connection import MAX_IN_FLIGHT, BrokerConnection, BrokerError
from edge.mqtt.discovery import discovery_payload
from edge.mqtt.outbox import Outbox, OutgoingMessage
from edge.mqtt.priors import encode, worth_sharing
from edge.mqtt.teaching import answer_lesson
from edge.mqtt.topics import PRIOR_SLOTS, Topics, level
from edge.outputs.pictures import to_jpeg
from edge.recorder import Recorder

log = logging.getLogger(__name__)

ONLINE, OFFLINE = "online", "offline"
AVAILABILITY_EVERY_S = 1.0
STATUS_EVERY_S = 10.0
PRIOR_EVERY_S = 600.0  # only a newcomer reads it, and some links are metered
ANSWER_TIMEOUT_S = 10.0
MAX_COUNTED_CLASSES = 40  # the first that a camera sees get a sensor each
QUALITY = 80
PRIOR_EXPIRY_S = 30 * 86_400  # the broker forgets a retired device, whatever its clock said


class Every:
    """Says yes to each key at once, and then once in `period_s`."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._next_s: dict[str, float] = {}

    def due(self, key: str = "") -> bool:
        now_s = time.monotonic()
        if now_s < self._next_s.get(key, -math.inf):
            return False
        self._next_s[key] = now_s + self._period_s
        return True

    def reset(self) -> None:
        self._next_s.clear()


@dataclass
class Device:
    """What outlasts a connection."""

    topics: Topics
    known_classes: int  # the model's own, which are all that a fleet shares
    labels_digest: str
    status: Callable[[], RunStatus]
    outbox: Outbox
    last: dict[str, str]  # each camera's newest event, or "" before the first
    history: Recorder | None  # if it may be taught
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    crops: dict[str, np.ndarray] = field(default_factory=dict)  # that are yet to be sent
    pictures: dict[str, bytes] = field(default_factory=dict)  # that the broker took, by topic
    refusals: set[str] = field(default_factory=set)  # those that the user has been told of
    # A broker hangs up on a message over its size limit. If each connection began with the prior,
    # no event would ever get through.
    sharing: Every = field(default_factory=lambda: Every(PRIOR_EVERY_S))


class Session:
    def __init__(self, device: Device, connection: BrokerConnection) -> None:
        self._device, self._topics, self._connection = device, device.topics, connection
        self._retained: dict[str, str | bytes] = {}
        self._checking, self._reporting = Every(AVAILABILITY_EVERY_S), Every(STATUS_EVERY_S)
        self._answered_s = time.monotonic()
        self._unanswered: dict[int, tuple[str, OutgoingMessage | None]] = {}

    @property
    def unanswered_events(self) -> list[OutgoingMessage]:
        return [outgoing for _, outgoing in self._unanswered.values() if outgoing]

    def run(self, closing: Callable[[], bool], abandoned: Callable[[], bool]) -> None:
        """Return once `closing` and all is delivered, or when `abandoned`."""
        if self._topics.config.discovery:
            self._connection.subscribe(self._topics.home_assistant_status)
        if self._device.history:
            request = self._connection.subscribe(self._topics.teach, qos=1)
            self._unanswered[request] = self._topics.teach, None
        while not (closing() and not self._device.outbox) and not abandoned():
            self._turn()
        self._say_goodbye()
        while self._unanswered and not abandoned():
            self._listen()

    def _turn(self) -> None:
        # A slow broker must not let the repeated messages pile up.
        if len(self._unanswered) < MAX_IN_FLIGHT:
            if self._checking.due():
                self._announce()
                self._report()
            self._send_events()
        self._listen()

    def _announce(self) -> None:
        cameras = self._device.last
        for camera in cameras if self._topics.config.discovery else ():
            counts = dict(self._device.counts[camera])  # a copy, since the loop adds to it
            counted = list(counts)[:MAX_COUNTED_CLASSES]
            payload = discovery_payload(
                self._topics, camera, alone=len(cameras) == 1, counted=counted
            )
            self._retain(self._topics.discovery(camera), payload)
            classes = {level(label): counts[label] for label in counted}
            totals = {"events": sum(counts.values()), "classes": classes}
            self._retain(self._topics.camera(camera, "counts"), json.dumps(totals))
            self._send_picture(camera)
        self._retain(self._topics.availability, ONLINE)

    def _send_picture(self, camera: str) -> None:
        """One that was never acknowledged may be over the broker's limit, and is not repeated."""
        topic = self._topics.camera(camera, "picture")
        if (crop := self._device.crops.pop(camera, None)) is not None:
            self._retain(topic, to_jpeg(crop, QUALITY))
        elif topic not in self._retained and (jpeg := self._device.pictures.pop(topic, None)):
            self._retain(topic, jpeg)

    def _report(self) -> None:
        run = self._device.status()
        for camera in run.cameras:
            working = camera.connected and not run.stalled
            self._set_available(camera.name, working)
            if self._reporting.due(camera.name):
                topic = self._topics.camera(camera.name, "status")
                self._retain(topic, _status_payload(camera, run))
            self._share_prior(camera)

    def _share_prior(self, camera: CameraStatus) -> None:
        fleet = self._topics.config.fleet
        if not (fleet and fleet.publish and worth_sharing(camera.tracker)):
            return
        if (own := camera.prior[: self._device.known_classes]).any() and self._device.sharing.due(
            camera.name
        ):
            prior = encode(own / own.sum(), self._device.labels_digest)
            topic = self._topics.prior(fleet.group, camera.name)
            self._retain(topic, prior, PRIOR_EXPIRY_S)
            slot = self._topics.prior_slot(fleet.group, zlib.crc32(topic.encode()) % PRIOR_SLOTS)
            # Most brokers have no need of it, so a refusal is not worth a warning.
            self._connection.publish(slot, json.dumps(topic), retain=True, expiry_s=PRIOR_EXPIRY_S)

    def _send_events(self) -> None:
        while len(self._unanswered) < MAX_IN_FLIGHT:
            outgoing = self._device.outbox.take()
            if outgoing is None:
                self._retain_last_events()
                return
            # Automations miss what an unavailable camera saw, such as events that had to wait.
            self._set_available(outgoing.camera, True)
            topic = self._topics.camera(outgoing.camera, "event")
            self._unanswered[self._connection.publish(topic, outgoing.payload)] = topic, outgoing

    def _retain_last_events(self) -> None:
        for camera, payload in self._device.last.items():
            if payload:
                self._retain(self._topics.camera(camera, "last"), payload)

    def _say_goodbye(self) -> None:
        self._reporting.reset()
        self._device.sharing.reset()
        self._announce()
        self._report()
        self._retain_last_events()
        for camera in self._device.last:
            self._set_available(camera, False)
        self._retain(self._topics.availability, OFFLINE)

    def _listen(self) -> None:
        self._connection.poll()
        if self._connection.answers or not self._unanswered:
            self._answered_s = time.monotonic()
        elif time.monotonic() - self._answered_s > ANSWER_TIMEOUT_S:
            raise BrokerError("it acknowledges nothing")
        while self._connection.answers:
            request, code = self._connection.answers.popitem()
            topic, outgoing = self._unanswered.pop(request, ("", None))
            refusal = f"the broker refuses {topic} ({code})" if code.is_failure else None
            if isinstance(jpeg := self._retained.get(topic), bytes):
                self._device.pictures[topic] = jpeg
            if outgoing:
                self._device.outbox.settle(refusal)
            elif topic and refusal and refusal not in self._device.refusals:
                self._device.refusals.add(refusal)
                log.warning("MQTT: %s.", refusal)
        while self._connection.received:
            if not (message := self._connection.received.popleft()).retain:
                self._receive(message.topic, bytes(message.payload))

    def _receive(self, topic: str, payload: bytes) -> None:
        """Never a retained message: an old lesson would undo later ones at every connection."""
        if self._device.history and topic == self._topics.teach:
            result, topic = answer_lesson(self._device.history, payload), self._topics.teach_result
            self._unanswered[self._connection.publish(topic, result)] = topic, None
        elif payload == ONLINE.encode():
            self._retained.clear()  # Home Assistant has restarted: say it all again

    def _set_available(self, camera: str, available: bool) -> None:
        self._retain(self._topics.camera(camera, "availability"), ONLINE if available else OFFLINE)

    def _retain(self, topic: str, payload: str | bytes, expiry_s: int = 0) -> None:
        """Have the broker keep `payload`, unless it has it already."""
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            request = self._connection.publish(topic, payload, retain=True, expiry_s=expiry_s)
            self._unanswered[request] = topic, None


def _status_payload(camera: CameraStatus, run: RunStatus) -> str:
    return json.dumps(
        {
            "tracker": camera.tracker.state,
            "trust": round(float(camera.tracker.trust), 2),
            "frames_per_s": round(camera.frames_per_s, 1),
            "events": camera.events,
            "changed": camera.changed,
            "rejected": camera.rejected,
            "reconnects": camera.reconnects,
            "view_fault": camera.view_fault,
            "lost": run.lost,
            "faults": run.faults,
        }
    )
