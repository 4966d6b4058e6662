"""Lessons that arrive as MQTT messages."""

import json

from edge.core.errors import EdgeError, InputError
from edge.core.messages import read_object
from edge.recorder import Recorder
from edge.store.history import namings

MAX_ID_LETTERS = 64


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
