"""Histories made to order, and a camera that shows whatever colour a test asks for."""

import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np

from edge.assembly import open_pipeline
from edge.config.loading import load_config
from edge.core.lessons import Observation
from edge.core.records import Frame
from edge.outputs.pictures import to_jpeg
from edge.store.history import Filter, History, Model, counts, queries
from edge.store.history.clock import Reading
from edge.store.history.lessons import Follower
from edge.store.history.log import latest_revision
from edge.store.history.models import model_classes
from edge.store.history.rows import Entry
from tests.support.events import HOSTILE_LABELS, make_event, make_frame
from tests.support.runs import plain
from tests.support.servers import wait_for

START = datetime(2026, 5, 3, 5, 0)  # a Sunday
BIRDS = ("robin", "wren, Troglodytes", "jay")
JPEG = to_jpeg(plain((40, 120, 200)), 80)
# The product gives up these waits after a few seconds, which a loaded machine can take.
WAITS = (
    "edge.recorder.reconsidering.EXIT_S",
    "edge.recorder.reconsidering.NEWEST_S",
    "edge.recorder.teacher.HAND_OVER_S",
    "edge.recorder.writer.LIVE_DRAIN_S",
    "edge.recorder.writer.STUCK_S",
    "edge.store.history.history.LAST_COPYING_S",
    "edge.web.server.CLOSE_WAIT_S",
)


@contextmanager
def patience():
    """Background work is waited for until it is done, so that no result depends on its speed."""
    with ExitStack() as patches:
        for name in WAITS:
            patches.enter_context(patch(name, 120.0))
        yield


def new_history(folder, labels=HOSTILE_LABELS, identity="a model", **limits):
    history = History(folder, Model(identity, labels), **limits)
    history.store()
    return history


def seen_event(labels, index=0, hours=0.0, camera="camera", look=None, start=START, **changes):
    """A decision for class `index`, some hours after `start`. Its embedding is its `look`."""
    frame = replace(make_frame(), taken_at=start and start + timedelta(hours=hours))
    event = make_event(index, labels=labels, frame=frame, camera=camera)
    logits = np.eye(len(labels), dtype=np.float32)[event.raw_index]
    embedding = np.eye(16)[event.raw_index if look is None else look]
    seen = Observation(embedding, logits, 0 * logits, decided=event.label)
    return replace(event, logits=logits, observation=seen, **changes)


def add(history, *arguments, jpeg=JPEG, **changes):
    """Store a `seen_event` under the classes' present names, and return its id."""
    with history.database.reading() as connection:
        labels = model_classes(connection, history.model).labels
        revision = latest_revision(connection)
    event = seen_event(labels, *arguments, **changes)
    history.store([Entry.of(event, jpeg, Reading.take(), revision)])
    return event.id


def listed(history, **typed):
    """The events that match a filter as a person types it, oldest first."""
    return list(queries.every(history, Filter.typed(history, typed)))


def ids(history, **typed):
    return [event["id"] for event in listed(history, **typed)]


def totals(history, **typed):
    found = counts.counts(history, Filter.typed(history, typed))
    return {row["label"]: row["count"] for row in found["labels"]}


def lessons_of(history):
    """Each lesson's label by its event's id, as a learner that starts now would get them."""
    batches = iter(Follower(history).next_batch, None)
    return {x.id: x.label for batch in batches for x in batch.lessons if x.observation}


class SourceDouble:
    """A live camera that gives one frame each time that it is shown a picture."""

    live, photos, connected, dropped, skipped, reconnects = True, False, True, 0, 0, 0
    total = fault = None

    def __init__(self):
        self.waiting, self._closed = [], False

    def frames(self):
        index = 0
        while not self._closed:
            if self.waiting:
                yield Frame(index, self.waiting.pop(), time.monotonic(), time.time(), 0.0)
                index += 1
            time.sleep(0.002)

    def close(self):
        self._closed = True


class Site(list):
    """A sink, and so the list of the events that were announced."""

    name, lost, send = "site", 0, list.append

    def show_camera(self, picture):
        """The event of a colour or a picture, or None if it was not announced."""
        count, decided = len(self), self._decided()
        self.source.waiting.append(picture if isinstance(picture, np.ndarray) else plain(picture))
        wait_for(lambda: self._decided() > decided)
        turns = len(self.turns)
        wait_for(lambda: len(self.turns) > turns or len(self) > count)
        return self[-1] if len(self) > count else None

    def _decided(self):
        camera = self.status().cameras[0]
        return camera.events + camera.ignored + camera.skipped


@contextmanager
def running_site(model, config=None, **flags):
    """A whole run in this process, with its page on `port`."""
    site = Site()
    site.source, site.turns = SourceDouble(), []
    settings = load_config(config, model=model, source="0", gate="off", web="127.0.0.1:0", **flags)
    with (
        patience(),
        patch("edge.run.camera.open_source", lambda *_: site.source),
        open_pipeline(settings) as (pipeline, monitor),
    ):
        site.status, site.pipeline = monitor.status, pipeline
        (server,) = (sink for sink in pipeline.sinks if sink.name == "web")
        site.port = urlsplit(server.url).port
        pipeline.sinks.append(site)
        pipeline.chores.append(lambda: site.turns.append(None))
        (thread := threading.Thread(target=pipeline.run)).start()
        try:
            yield site
        finally:
            pipeline.stop()
            thread.join()
