"""Keeps the history under its size cap and its age limit. Named events and totals always stay."""

import sqlite3
import time
from collections.abc import Iterable, Sequence

from edge.store.history.layout import LOG_BYTES, PAGE_BYTES
from edge.store.history.log import latest_revision
from edge.store.history.rows import id_digest

STEP_ROWS = 32
NEWEST_EVENTS = 32  # These always stay, so that there is something to look at and to name.
# The newest pictures outlast old events, or a full history would show no picture at all.
CAP_BYTES_PER_KEPT_PICTURE = 250_000  # This gives them about a tenth of the cap.
AGED_ROWS = 2_000  # This many go at a time, so that a transaction stays short.
SPARE_PAGES = 256  # Free pages are used again, but more than these go back to the disk.
RANDOM_ID = "????????-????-4???-*"  # A live event has a UUID of version 4, and never comes again.


class Pruner:
    def __init__(self, max_bytes: float, max_age_s: float | None) -> None:
        self.is_full = False  # Named events fill the cap, so no more can be named.
        self._max_bytes, self._max_age_s = max_bytes, max_age_s
        self._kept_pictures = int(max_bytes // CAP_BYTES_PER_KEPT_PICTURE)
        self._passed = {"pictures": 0, "events": 0}  # Up to these, all that is left is named.
        self._revision: int | None = None
        self._started_s = time.monotonic()
        self._earlier_events: int | None = None  # This is the last `seq` from before this run.

    def begin(self, connection: sqlite3.Connection) -> None:
        """Call before events are added. An event whose name was withdrawn may now go."""
        if self._earlier_events is None:
            self._earlier_events = newest_seq(connection)
        if self._revision is not None:
            query = "SELECT seq FROM namings WHERE revision > ? AND after IS NULL"
            for (seq,) in connection.execute(query, [self._revision]):
                self._passed = {table: min(last, seq - 1) for table, last in self._passed.items()}
        self._revision = latest_revision(connection)

    def make_room(self, connection: sqlite3.Connection, other_bytes: int) -> None:
        """`other_bytes` is what the folder holds beside this file and its log."""
        max_pages = (self._max_bytes - other_bytes - 3 * LOG_BYTES) // PAGE_BYTES - SPARE_PAGES
        newest = newest_seq(connection)
        stages = [
            ("pictures", newest - self._kept_pictures),
            ("events", newest - self._kept_pictures),
            ("pictures", newest - NEWEST_EVENTS),
            ("events", newest - NEWEST_EVENTS),
        ]
        for table, last in stages:
            while _used_pages(connection) > max_pages:
                if not (oldest := self._oldest(connection, table, last, STEP_ROWS)):
                    break
                if table == "events":
                    _prune(connection, oldest)
                else:
                    connection.executemany("DELETE FROM pictures WHERE seq = ?", zip(oldest))
        self.is_full = _used_pages(connection) > max_pages
        for _ in range(_pragma(connection, "freelist_count") - SPARE_PAGES):
            connection.execute("PRAGMA incremental_vacuum(1)").fetchall()

    def remove_aged(self, connection: sqlite3.Connection, now: float) -> None:
        """Age counts from storing, so that an old memory card can still be reviewed."""
        if not self._max_age_s:
            return
        last = newest_seq(connection)
        if time.monotonic() - self._started_s < self._max_age_s:
            last = self._earlier_events or 0  # No jump of the clock ages this run's own events.
        query, limit = "SELECT 1 FROM events WHERE seq = ? AND stored_at < ?", now - self._max_age_s
        oldest = self._oldest(connection, "events", last, AGED_ROWS)
        _prune(connection, [x for x in oldest if connection.execute(query, (x, limit)).fetchone()])

    def _oldest(
        self, connection: sqlite3.Connection, table: str, last: int, count: int
    ) -> list[int]:
        found = connection.execute(
            f"""SELECT old.seq FROM {table} AS old CROSS JOIN events USING (seq)
            WHERE old.seq > ? AND old.seq <= ? AND events.taught_label IS NULL
            ORDER BY old.seq LIMIT ?""",
            (self._passed[table], last, count),
        ).fetchall()
        self._passed[table] = max(self._passed[table], found[0][0] - 1 if found else last)
        return [seq for (seq,) in found]


def add_to_hours(connection: sqlite3.Connection, totals: Iterable[Sequence[object]]) -> None:
    """Add rows to the table `pruned`, joining each to any that has the same hour and class."""
    connection.executemany(
        """INSERT INTO pruned VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (hour, name, camera, direction) DO UPDATE SET
            events = events + excluded.events,
            at = min(at, excluded.at),
            local = iif(excluded.at < at, excluded.local, local),
            last_at = max(last_at, excluded.last_at),
            last_local = iif(excluded.last_at > last_at, excluded.last_local, last_local)""",
        totals,
    )


def note_removed(connection: sqlite3.Connection, ids: Iterable[str]) -> None:
    connection.executemany("INSERT OR IGNORE INTO removed VALUES (?)", zip(map(id_digest, ids)))


def was_removed(connection: sqlite3.Connection, event_id: str) -> bool:
    query = "SELECT 1 FROM removed WHERE id_digest = ?"
    return connection.execute(query, [id_digest(event_id)]).fetchone() is not None


def newest_seq(connection: sqlite3.Connection) -> int:
    return connection.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]


def _prune(connection: sqlite3.Connection, seqs: Sequence[int]) -> None:
    counted = f"FROM events WHERE seq IN ({', '.join(map(str, seqs))}) AND NOT imported"
    query = (
        f"SELECT substr(local, 1, 13), name, camera, direction, 1, at, local, at, local {counted}"
    )
    add_to_hours(connection, connection.execute(query).fetchall())
    repeatable = connection.execute(f"SELECT id {counted} AND id NOT GLOB ?", [RANDOM_ID])
    note_removed(connection, [event_id for (event_id,) in repeatable])
    connection.executemany("DELETE FROM events WHERE seq = ?", zip(seqs))


def _used_pages(connection: sqlite3.Connection) -> int:
    return _pragma(connection, "page_count") - _pragma(connection, "freelist_count")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]
