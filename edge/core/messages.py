"""Requests that other programs send, over HTTP or MQTT."""

import json
from typing import Any

from edge.core.errors import InputError

MAX_MESSAGE_BYTES = 2**20


def read_object(message: bytes) -> dict[str, Any]:
    if len(message) > MAX_MESSAGE_BYTES:
        raise InputError(f"The message is over the limit of {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        fields = json.loads(message)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError('The message must be a JSON object, such as {"label": "robin"}.')
    return fields
