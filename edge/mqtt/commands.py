"""Lessons, and requests for a decision, that arrive as MQTT messages."""

import base64
import json
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from edge.core.errors import EdgeError, InputError
from edge.core.limits import MAX_KEY_LETTERS
from edge.core.messages import read_object
from edge.core.protocols import Classify
from edge.recorder import Recorder
from edge.store.history import namings

MAX_ID_LETTERS = 64
REQUEST_FIELDS = ("camera", "key", "picture")


def answer_lesson(recorder: Recorder, payload: bytes) -> str:
    """Store the lesson, and only then say how it went. A null label withdraws it."""
    event_id = None
    try:
        message = read_object(payload)
        if not isinstance(message.get("id"), str) or "label" not in message:
            raise InputError('Send {"id": "EVENT ID", "label": "robin"}, or a null label to undo.')
        event_id = message["id"][:MAX_ID_LETTERS]
        with recorder.changing() as history:
            namings.teach(history, message["id"], message["label"])
    except EdgeError as error:
        return json.dumps({"id": event_id, "ok": False, "error": str(error)})
    return json.dumps({"id": event_id, "ok": True, "label": message["label"]})


def answer_request(classify: Classify, payload: bytes, reply: Callable[[str], None]) -> None:
    """`reply` is called once, with the caller's key, and perhaps later from another thread."""
    key = None

    def finish(answer: Future[dict[str, Any]]) -> None:
        if error := answer.exception():
            reply(json.dumps({"key": key, "ok": False, "error": str(error)}))
        else:
            reply(json.dumps({"key": key, "ok": True, "event": answer.result()}))

    try:
        message = read_object(payload or b"{}")
        if isinstance(message.get("key"), str | int):
            message["key"] = str(message["key"])
            key = message["key"][:MAX_KEY_LETTERS]
        answer = classify(*_request(message))
    except EdgeError as error:
        (answer := Future()).set_exception(error)
    answer.add_done_callback(finish)


def _request(message: dict[str, Any]) -> tuple[str | None, bytes | None, str | None]:
    for name, value in message.items():
        if name not in REQUEST_FIELDS or not isinstance(value, str | None):
            raise InputError('Send {"camera": "NAME", "key": "SALE 1"}. Each field is optional.')
    picture = None
    if (encoded := message.get("picture")) is not None:
        with suppress(ValueError):
            picture = base64.b64decode(encoded)
        if not picture:
            raise InputError("The picture must be a JPEG or PNG in base64.")
    return message.get("camera"), picture, message.get("key")
