"""Decisions that another program asks for, as a till does once its scale has settled."""

import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime
from typing import Any

from edge.core.errors import BusyError, InputError, NotFoundError, UnavailableError, suggest
from edge.core.limits import MAX_KEY_LETTERS, MAX_REQUEST_BYTES, MAX_WAITING_REQUESTS
from edge.core.pictures import WHOLE
from edge.core.records import Event, Frame, Sighting
from edge.recorder import Recorder
from edge.run.camera import Camera, Request
from edge.run.feed import Feed
from edge.video.photos import decode_photo

FRAME_TIMEOUT_S = 3.0  # A camera that gives no frame for this long is taken to be down.
ENGINE_TIMEOUT_S = 30.0
KEPT_ANSWERS = 1_000  # A history keeps the older ones.
KEYS = uuid.UUID("0b1f6d52-6a0e-4c8e-9d0c-3f5a1c7e8b24")  # Events' ids are made from keys in this.

Answer = Future[dict[str, Any]]


class Requests:
    """With a history, an event is on the disk when it is answered, and keys outlast a restart."""

    def __init__(
        self, cameras: Sequence[Camera], feed: Feed, history: Recorder | None = None
    ) -> None:
        self._cameras = {camera.name: camera for camera in cameras}
        self._feed, self._history = feed, history
        self._answers = OrderedDict[str, Answer]()
        self._waiting = set[Answer]()
        self._workers = ThreadPoolExecutor(MAX_WAITING_REQUESTS, "request")
        self._admitting, self._decoding = threading.Lock(), threading.Lock()
        self._closed = Future[Any]()

    def classify(
        self, camera: str | None = None, picture: bytes | None = None, key: str | None = None
    ) -> Answer:
        """See `edge.core.protocols.Classify`."""
        name = next(iter(self._cameras)) if camera is None else camera
        if name not in self._cameras:
            raise NotFoundError(f"No camera is called {name[:50]!r}.{suggest(name, self._cameras)}")
        if key is not None and not (0 < len(key) <= MAX_KEY_LETTERS and key.isprintable()):
            raise InputError(f"A key has 1 to {MAX_KEY_LETTERS} printable characters.")
        if picture and len(picture) > MAX_REQUEST_BYTES:
            raise InputError(f"The picture is over the limit of {MAX_REQUEST_BYTES:,} bytes.")
        event_id = str(uuid.uuid5(KEYS, f"{name}/{key}") if key else uuid.uuid4())
        with self._admitting:
            first = self._answers.get(event_id)
            if first and not (first.done() and (first.cancelled() or first.exception())):
                return first
            if self._closed.done():
                raise UnavailableError("The run is ending.")
            self._waiting = {answer for answer in self._waiting if not answer.done()}
            if len(self._waiting) >= MAX_WAITING_REQUESTS:
                raise BusyError(f"{MAX_WAITING_REQUESTS} requests are waiting already.")
            request = Request(event_id, time.perf_counter(), Future())
            answer = self._workers.submit(self._answer, self._cameras[name], request, picture, key)
            self._waiting.add(answer)
            if key:
                self._answers[event_id] = answer
                if len(self._answers) > KEPT_ANSWERS:
                    self._answers.popitem(last=False)
        return answer

    def close(self) -> None:
        with self._admitting:
            self._closed.set_result(None)
        self._workers.shutdown()

    def _answer(
        self, camera: Camera, request: Request, picture: bytes | None, key: str | None
    ) -> dict[str, Any]:
        if key and self._history and (first := self._history.event_fields(request.id)):
            return first
        if picture:
            self._offer(camera, request, picture)
        elif camera.source.fault:
            raise UnavailableError(f"No picture from {camera.name}: {camera.source.fault}.")
        else:
            camera.ask(request)
        event = self._await(camera, request.answer)
        if self._history:
            self._history.flush()
        return event.to_dict()

    def _offer(self, camera: Camera, request: Request, picture: bytes) -> None:
        time_s = time.monotonic() if camera.source.live else camera.time_s
        times = time_s, time.time(), request.asked_s
        with self._decoding:  # One large picture at a time is held at its full size.
            pixels = decode_photo(picture)
            frame = Frame(
                camera.counts.frames, pixels, *times, taken_at=datetime.now().astimezone()
            )
            job = camera.job(Sighting.of_frame(frame, WHOLE, request.id), (), request.answer)
        request.answer.set_running_or_notify_cancel()
        self._feed.offer(job)

    def _await(self, camera: Camera, decided: Future[Event]) -> Event:
        wait([decided, self._closed], FRAME_TIMEOUT_S, "FIRST_COMPLETED")
        if decided.cancel():  # No frame has been taken for it, and now none will be.
            raise UnavailableError(f"{camera.name} gives no picture.")
        wait([decided, self._closed], ENGINE_TIMEOUT_S, "FIRST_COMPLETED")
        if not decided.done():
            raise UnavailableError("The run has stopped deciding.")
        return decided.result()
