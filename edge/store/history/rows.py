"""Events and their arrays as the history's tables hold them. schema.sql describes the columns."""

import json
import time
import zlib
from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np

from edge.core.lessons import NOTHING, Observation
from edge.core.records import UNKNOWN_FROM, Event, iso_time, unit

DOUBTFUL_BELOW = 0.5  # a decision with less confidence is more likely wrong than right
LOWEST_SCORE = -1e4  # within float16, and as good as impossible
HALF = np.dtype("<f2")


class EventRow(NamedTuple):
    id: str
    camera: str
    at: float
    hour: int
    stored_at: float
    label: str | None
    confidence: float
    doubtful: bool
    fields: str


class ScoresRow(NamedTuple):
    embedding: bytes
    centre: bytes
    logits: bytes
    shift: bytes


def event_row(event: Event) -> EventRow:
    """An event with no date of its own gets its photo's modification time, or the present."""
    now, frame = time.time(), event.frame
    moment = frame.taken_at or datetime.fromtimestamp(frame.timestamp if frame.file else now)
    at = moment.timestamp()
    hour = int(moment.replace(tzinfo=timezone.utc).timestamp() // 3600)
    is_odd = event.confidence < DOUBTFUL_BELOW or (event.novelty or 0) >= UNKNOWN_FROM
    doubtful = event.label is None or (is_odd and not event.is_ignored)
    label = NOTHING if event.is_ignored else event.label
    fields = json.dumps(event.to_dict(), separators=(",", ":"))
    return EventRow(
        event.id, event.camera, at, hour, now, label, event.confidence, doubtful, fields
    )


def event_fields(fields: str, at: float, taught_label: str | None) -> dict:
    """The event as it was announced, with the time that it is filed under and any given label."""
    event = json.loads(fields)
    return event | {"at": event.get("taken_at") or local_time(at), "taught_label": taught_label}


def local_time(at: float) -> str:
    return iso_time(datetime.fromtimestamp(at).astimezone())


def scores_row(seen: Observation) -> ScoresRow:
    shift = np.maximum(seen.shift, LOWEST_SCORE).astype(HALF).tobytes()
    vectors = (values.astype(HALF).tobytes() for values in (unit(seen.embedding), seen.centre))
    return ScoresRow(*vectors, pack_logits(seen.logits), zlib.compress(shift, 1))  # type: ignore[call-arg]


def pack_logits(logits: np.ndarray) -> bytes:
    logits = np.asarray(logits, np.float32)
    return np.maximum(logits - logits.max(initial=-np.inf), LOWEST_SCORE).astype(HALF).tobytes()


def unpack(values: bytes) -> np.ndarray:
    return np.frombuffer(values, HALF).astype(np.float32)


def observation(row: ScoresRow, decided: str | None) -> Observation:
    arrays = row.embedding, row.logits, zlib.decompress(row.shift), row.centre
    embedding, logits, shift, centre = map(unpack, arrays)
    return Observation(embedding, logits, shift, centre, decided)
