"""Finding a history's events."""

import json
import math
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.errors import InputError
from edge.core.lessons import is_nothing
from edge.store.history import rows
from edge.store.history.database import past_damage
from edge.store.history.filters import Filter
from edge.store.history.history import History, UnknownEventError
from edge.store.history.log import Renames
from edge.store.history.pruning import newest_seq, was_removed

PAGE_EVENTS = 1_000
COMPARED_EVENTS = 10_000  # This many of the newest are searched for look-alikes.
COLUMNS = """it.seq, at, fields, local, decided_after, label, taught_label, suggested_label,
    best_confidence, doubtful, EXISTS (SELECT 1 FROM pictures WHERE pictures.seq = it.seq)"""

Fields = dict[str, Any]


@past_damage
def page(
    history: History, chosen: Filter, limit: int, cursor: str = "", newest_first: bool = True
) -> tuple[list[Fields], str | None]:
    """Some events, and the cursor that leads to more if there are any."""
    if cursor:
        if not (parts := re.fullmatch(r"(-?[0-9]{1,12}(?:\.[0-9]{1,20})?)_([0-9]{1,18})", cursor)):
            raise InputError("The cursor is not one that an earlier answer gave.")
        at, seq = float(parts[1]), int(parts[2])
        nearer = (-math.inf, math.nextafter(at, math.inf)) if newest_first else (at, math.inf)
        source, values = chosen.events(nearer)
        source += f" AND (+at, seq) {'<' if newest_first else '>'} (?, ?)"
        values += [at, seq]
    else:
        source, values = chosen.events()
    order = "DESC" if newest_first else "ASC"
    with history.database.reading() as connection:
        query = f"SELECT {COLUMNS} FROM {source} ORDER BY at {order}, seq {order} LIMIT ?"
        found = connection.execute(query, [*values, limit + 1]).fetchall()
        events = _described(connection, found[:limit])
    more = f"{found[limit - 1][1]!r}_{found[limit - 1][0]}" if len(found) > limit else None
    return events, more


def every(history: History, chosen: Filter) -> Iterator[Fields]:
    """Oldest first, and a page at a time, so that a long export holds up no run."""
    cursor: str | None = ""
    while cursor is not None:
        events, cursor = page(history, chosen, PAGE_EVENTS, cursor, newest_first=False)
        yield from events


@past_damage
def one(history: History, event_id: str) -> Fields:
    with history.database.reading() as connection:
        found = _by_id(connection, f"SELECT {COLUMNS} FROM events AS it", event_id)
        return _described(connection, [found])[0]


@past_damage
def picture(history: History, event_id: str) -> bytes | None:
    """None if it has been pruned."""
    query = "SELECT jpeg FROM events LEFT JOIN pictures USING (seq)"
    with history.database.reading() as connection:
        return _by_id(connection, query, event_id)[0]


def originals(history: History, event_id: str) -> list[Path]:
    """Where the event's `files`, or else its `file`, lay when they were read. They may be gone."""
    with history.database.reading() as connection:
        folder, fields = _by_id(connection, "SELECT folder, fields FROM events", event_id)
    event = json.loads(fields)
    files = event.get("files") or filter(None, [event.get("file")])
    return [Path(os.fsdecode(folder or b""), file) for file in files]


@past_damage
def similar(history: History, event_id: str, limit: int) -> list[Fields]:
    """The events whose embeddings are nearest to this one's, which comes first."""
    identity = history.model.identity
    with history.database.reading() as connection:
        query = (
            "SELECT embedding FROM events LEFT JOIN scores ON scores.seq = events.seq AND model = ?"
        )
        (own,) = _by_id(connection, query, event_id, identity)
        found = connection.execute(
            """SELECT id, embedding FROM events CROSS JOIN scores USING (seq)
            WHERE model = ? AND id != ? AND length(embedding) = ? AND NOT imported
            ORDER BY events.seq DESC LIMIT ?""",
            (identity, event_id, len(own or b""), COMPARED_EVENTS if own else 0),
        ).fetchall()
        ids = [event_id]
        if found:
            others = rows.unpack(b"".join(row[1] for row in found)).reshape(len(found), -1)
            likeness = np.einsum("nd,d->n", others, rows.unpack(own))
            ids += [found[n][0] for n in np.argsort(-likeness)[: limit - 1]]
        query = f"SELECT {COLUMNS} FROM events AS it"
        return _described(connection, [_by_id(connection, query, key) for key in ids])


def is_known(history: History, event_id: str) -> bool:
    """Whether the event is stored, or was stored and would not be stored again."""
    with history.database.reading() as connection:
        query = "SELECT 1 FROM events WHERE id = ? AND NOT imported"
        found = connection.execute(query, [event_id]).fetchone()
        return found is not None or was_removed(connection, event_id)


def as_announced(history: History, event_id: str) -> Fields:
    """The event as `Event.to_dict` gave it, whatever has been named or renamed since."""
    with history.database.reading() as connection:
        return json.loads(_by_id(connection, "SELECT fields FROM events", event_id)[0])


def position(history: History, event_id: str | None = None) -> int:
    """An event's place in the order of storing, or else the newest event's."""
    with history.database.reading() as connection:
        if event_id is None:
            return newest_seq(connection)
        return _by_id(connection, "SELECT seq FROM events", event_id)[0]


def announced_after(history: History, after: int) -> Iterator[tuple[int, Fields]]:
    """The events that were announced after a `position`, in order, each with its own position."""
    query = "SELECT seq, fields FROM events WHERE seq > ? AND NOT imported ORDER BY seq LIMIT ?"
    while True:
        with history.database.reading() as connection:
            found = connection.execute(query, (after, PAGE_EVENTS)).fetchall()
        if not found:
            return
        for after, fields in found:
            if not is_nothing((event := json.loads(fields))["label"]):
                yield after, event


def _by_id(connection: sqlite3.Connection, query: str, event_id: str, *values: object) -> tuple:
    query = f"{query} WHERE id = ?"
    if event_id.isprintable() and (
        found := connection.execute(query, [*values, event_id]).fetchone()
    ):
        return found
    raise UnknownEventError(event_id)


def _described(connection: sqlite3.Connection, found: Sequence[tuple]) -> list[Fields]:
    renames = Renames.read(connection)
    return [_fields(renames, *row[2:]) for row in found]


def _fields(
    renames: Renames,
    fields: str,
    local: str,
    decided_after: int,
    label: str | None,
    taught: str | None,
    suggested: str | None,
    confidence: float | None,
    is_doubtful: bool,
    has_picture: bool,
) -> Fields:
    """The event as it was announced, but with present names, and with what is known of it now."""
    event = json.loads(fields)
    if renames.steps:
        event["raw_label"] = renames.present(event["raw_label"], decided_after)
        for candidate in event["top"]:
            candidate["label"] = renames.present(candidate["label"], decided_after)
    best_by = "model" if label else None
    if taught:
        best_by = "person"
    elif suggested:
        best_by = "suggestion"
        event["suggestion"] = {"label": suggested, "confidence": confidence}
    return event | {
        "label": label,
        "direction": event.get("direction"),
        "at": local,
        "taught_label": taught,
        "best_label": taught or suggested or label,
        "best_by": best_by,
        "best_confidence": confidence,
        "needs_review": bool(is_doubtful) and taught is None,
        "has_picture": bool(has_picture),
    }
