"""Events and their arrays as the history's tables hold them. schema.sql describes the columns."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge.core.lessons import NOTHING, Observation
from edge.core.records import Event, iso_time, unit
from edge.store.history.clock import Reading, local_time

LOWEST_SCORE = -1e4  # This is within float16, and as good as impossible.
HALF = np.dtype("<f2")


class EventRow(NamedTuple):
    id: str
    camera: str
    at: float
    local: str
    stored_at: float
    direction: str
    label: str | None
    confidence: float
    doubtful: bool
    decided_after: int
    folder: bytes | None
    fields: str


class ScoresRow(NamedTuple):
    embedding: bytes
    logits: bytes
    shift: bytes


class Entry(NamedTuple):
    """An event that is ready to be stored."""

    event: EventRow
    scores: ScoresRow
    jpeg: bytes | None
    clock: Reading
    photo_key: str | None

    @classmethod
    def of(cls, event: Event, jpeg: bytes | None, clock: Reading, revision: int) -> "Entry":
        """`clock` and the log's `revision` are those of the moment when the event was decided."""
        empty = np.zeros(0, np.float32)
        seen = event.observation or Observation(empty, event.logits, empty)
        fields = event.to_dict()
        row = EventRow(
            event.id,
            event.camera,
            *_times(event, clock.now),
            stored_at=clock.now,
            direction=event.direction or "",
            label=NOTHING if event.is_ignored else event.label,
            confidence=event.confidence,
            doubtful=event.needs_review or event.label is None,
            decided_after=revision,
            folder=_start_of(event.frame.file),
            fields=json.dumps(fields, separators=(",", ":")),
        )
        return cls(row, scores_row(seen), jpeg, clock, photo_key(fields))

    @property
    def size_bytes(self) -> int:
        return len(self.event.fields) + sum(map(len, self.scores)) + len(self.jpeg or b"")


def _times(event: Event, now: float) -> tuple[float, str]:
    """An event with no date of its own gets its photo's modification time, or the present."""
    if (taken := event.frame.taken_at) is None:
        at = event.frame.timestamp if event.frame.is_photo else now
        return at, local_time(at)
    at = taken.timestamp()
    if taken.tzinfo is None and datetime.fromtimestamp(at) != taken:
        # This machine's zone skips that hour for summer time, which must not shuffle a card.
        at = taken.replace(minute=0, second=0, microsecond=0).timestamp()
    return at, iso_time(taken)


def _start_of(file: str | None) -> bytes | None:
    return None if file is None or Path(file).is_absolute() else os.fsencode(Path.cwd())


def photo_key(fields: Mapping[str, Any]) -> str | None:
    """Version 1 gave photos random ids, so its photos are known by their paths and times."""
    if "file" not in fields:
        return None
    return json.dumps([fields["camera"], fields["file"], fields["time"]])


def id_digest(event_id: str) -> int:
    """63 bits, which take a quarter of the room of the id itself."""
    return int.from_bytes(hashlib.blake2b(event_id.encode(), digest_size=8).digest(), "big") >> 1


def scores_row(seen: Observation) -> ScoresRow:
    embedding = unit(seen.embedding).astype(HALF).tobytes()
    shift = np.maximum(seen.shift, LOWEST_SCORE).astype(HALF).tobytes()
    return ScoresRow(embedding, pack_logits(seen.logits), zlib.compress(shift, 1))


def pack_logits(logits: np.ndarray) -> bytes:
    logits = np.asarray(logits, np.float32)
    return np.maximum(logits - logits.max(initial=-np.inf), LOWEST_SCORE).astype(HALF).tobytes()


def unpack(values: bytes) -> np.ndarray:
    return np.frombuffer(values, HALF).astype(np.float32)


def observation(
    decided: str | None, embedding: bytes | None, logits: bytes, shift: bytes
) -> Observation | None:
    """None if the model gave no embedding, has not seen the event, or its scores are damaged."""
    if not embedding:
        return None
    try:
        arrays = unpack(embedding), unpack(logits), unpack(zlib.decompress(shift))
    except zlib.error:
        return None
    return Observation(*arrays, decided=decided)
