"""The rows of a version 1 history, as version 2 holds them."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import Any

from edge.core.records import iso_time
from edge.store.history.rows import id_digest, photo_key

# These tables had other columns. `pictures` and `settings` have not changed.
SCHEMA = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL, camera TEXT NOT NULL, at REAL NOT NULL,
    hour INTEGER NOT NULL, stored_at REAL NOT NULL, label TEXT, confidence REAL NOT NULL,
    doubtful INTEGER NOT NULL, fields TEXT NOT NULL, taught_label TEXT, taught_at REAL,
    revision INTEGER
);
CREATE TABLE models (
    identity TEXT NOT NULL, labels TEXT NOT NULL, tracker TEXT NOT NULL, calibration BLOB NOT NULL
);
CREATE TABLE scores (
    seq INTEGER NOT NULL, model TEXT NOT NULL, embedding BLOB NOT NULL, centre BLOB NOT NULL,
    logits BLOB NOT NULL, shift BLOB NOT NULL
);
"""
TABLES = ("settings", "models", "events", "scores", "pictures")
_IS_RESCORED = """EXISTS (
    SELECT 1 FROM {0} AS first WHERE first.seq = scores.seq AND first.rowid < scores.rowid)"""
MARK_RESCORED = f"UPDATE scores SET rescored = 1 WHERE {_IS_RESCORED.format('scores')}"
# A reader leaves the two large tables where they are, in the attached file `old`.
BULKY_VIEWS = f"""
CREATE TEMP VIEW pictures AS SELECT * FROM old.pictures;
CREATE TEMP VIEW scores AS
    SELECT *, {_IS_RESCORED.format("old.scores")} AS rescored FROM old.scores AS scores;
"""
HOUR_S = 3600

Row = dict[str, Any]


def upgraded(table: str, row: Row) -> Iterator[tuple[str, Row]]:
    """The rows that one of version 1 becomes, each with its table. `row` includes its rowid."""
    if table == "events":
        fields = json.loads(row["fields"])
        local = fields.get("taken_at") or _local_time(row["at"], row["hour"])
        yield table, row | {"local": local, "direction": "", "decided_after": 0, "imported": 0}
        if key := photo_key(fields):
            yield "removed", {"id_digest": id_digest(key)}
        if row["taught_label"] is not None:
            yield "namings", row | {"at": row["taught_at"] or 0, "after": row["taught_label"]}
    elif table == "models":
        yield table, row | {"position": row["rowid"], "renamed": "{}", "rules": "{}"}
    elif table == "scores":
        yield table, row | {"rescored": 0}
    else:
        yield table, row


def _local_time(at: float, hour: int) -> str:
    """Version 1 kept only the hour of the camera's clock. This machine's zone may give the rest."""
    moment = datetime.fromtimestamp(at).astimezone()
    if moment.replace(tzinfo=timezone.utc).timestamp() // HOUR_S != hour:
        moment = moment.astimezone(timezone(timedelta(hours=hour - at // HOUR_S)))
    return iso_time(moment)
