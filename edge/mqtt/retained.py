"""What a device wants the broker to retain: its state, its counts and its entities."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

import numpy as np

from edge.core.errors import InputError
from edge.core.records import CameraStatus, Event, RunStatus
from edge.mqtt.connection import BrokerConnection, BrokerError, tls_context
from edge.mqtt.discovery import Entities, counted_in, discovery_payload, entities_in
from edge.mqtt.link import OFFLINE, ONLINE
from edge.mqtt.topics import Topics, level
from edge.outputs.pictures import to_jpeg

STATUS_EVERY_S = 10.0
MAX_COUNTED_CLASSES = 40  # The first that a camera sees get a sensor each.
QUALITY = 80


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


class Retained:
    """The loop calls `note`, and the MQTT thread calls the rest."""

    def __init__(self, topics: Topics, cameras: Sequence[str]) -> None:
        self.reporting = Every(STATUS_EVERY_S)
        self._topics, self._config = topics, topics.config
        self._counts = {camera: Counter[str]() for camera in cameras}
        self._earlier: dict[str, Entities] = {}  # These are the last run's, by their topic.
        self._crops: dict[str, np.ndarray] = {}

    def note(self, event: Event) -> None:
        if event.label is not None:
            self._counts[event.camera][event.label] += 1
        if self._config.pictures and event.picture is not None:
            self._crops[event.camera] = event.picture

    def recall(self) -> None:
        """Read the last run's entities, so that none is dropped or left behind."""
        topics = [self._topics.discovery(camera) for camera in self._counts]
        with (
            suppress(BrokerError, InputError),  # Its rules may let a device write and not read.
            closing(BrokerConnection(self._config, tls_context(self._config))) as connection,
        ):
            for message in connection.retained(topics):
                self._earlier[message.topic] = entities_in(bytes(message.payload))

    def messages(self, run: RunStatus) -> Iterator[tuple[str, str | bytes]]:
        """Each topic with what it should now hold. A picture is bytes."""
        for camera in run.cameras if self._config.discovery else ():
            yield from self._for_home_assistant(camera)
        yield self._topics.availability, ONLINE
        for camera in run.cameras:
            is_working = camera.connected and not run.stalled
            yield (
                self._topics.camera(camera.name, "availability"),
                ONLINE if is_working else OFFLINE,
            )
            if self.reporting.due(camera.name):
                yield self._topics.camera(camera.name, "status"), _status_payload(camera, run)

    def _for_home_assistant(self, camera: CameraStatus) -> Iterator[tuple[str, str | bytes]]:
        name, topic = camera.name, self._topics.discovery(camera.name)
        counts = Counter(dict(self._counts[name]))  # It is copied, since the loop adds to it.
        earlier = self._earlier.get(topic, {})
        live = {camera.classes.labels[index] for index in camera.classes.live}
        kept = [label for label in counted_in(earlier) if label in live]
        counted = list(dict.fromkeys([*kept, *counts]))[:MAX_COUNTED_CLASSES]
        alone = len(self._counts) == 1
        yield (
            topic,
            discovery_payload(self._topics, name, alone=alone, counted=counted, earlier=earlier),
        )
        totals = {"events": counts.total(), "classes": {level(x): counts[x] for x in counted}}
        yield self._topics.camera(name, "counts"), json.dumps(totals)
        if (crop := self._crops.pop(name, None)) is not None:
            yield self._topics.camera(name, "picture"), to_jpeg(crop, QUALITY)
        elif "picture" in earlier and not self._config.pictures:
            yield self._topics.camera(name, "picture"), b""  # This takes it off the broker.


def _status_payload(camera: CameraStatus, run: RunStatus) -> str:
    return json.dumps(
        {
            "tracker": camera.tracker.state,
            "estimate": camera.tracker.estimate,
            "trust": round(float(camera.tracker.trust), 2),
            "frames_per_s": round(camera.frames_per_s, 1),
            "events": camera.events,
            "changed": camera.changed,
            "rejected": camera.rejected,
            "reconnects": camera.reconnects,
            "view_fault": camera.view_fault,
            "lost": run.lost,
            "faults": run.faults,
            "notices": run.notices,
        }
    )
