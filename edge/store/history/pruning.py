"""Keeps the history under its size cap and its age limit. A named event is never removed."""

import math
import sqlite3
import time

from edge.store.history.database import LOG_BYTES, PAGE_BYTES

STEP_ROWS = 32
NEWEST_EVENTS = 32  # stay whatever happens, so that there is something to look at and to name
# The newest pictures outlast old events, or a full history would show no picture at all.
CAP_BYTES_PER_KEPT_PICTURE = 250_000  # which gives them about a tenth of the cap
AGED_ROWS = 2_000  # at a time, so that a transaction stays short
SPARE_PAGES = 256  # free pages are used again, but more than these go back to the disk


class Pruner:
    def __init__(
        self, max_bytes: float, max_age_s: float | None, max_events: float = math.inf
    ) -> None:
        self.is_full = False  # of named events, so that no more can be taken
        self._max_age_s, self._max_events = max_age_s, max_events
        self._max_pages = (max_bytes - 3 * LOG_BYTES) // PAGE_BYTES - SPARE_PAGES
        self._kept_pictures = int(max_bytes // CAP_BYTES_PER_KEPT_PICTURE)
        self._passed = {"pictures": 0, "events": 0}  # up to these, all that is left is named

    def start_over(self) -> None:
        """Call when a name has been withdrawn, since that event may now go."""
        self._passed = dict.fromkeys(self._passed, 0)

    def make_room(self, connection: sqlite3.Connection) -> None:
        newest = connection.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]
        while self._remove_oldest(connection, "events", int(max(newest - self._max_events, 0))):
            pass
        stages = [
            ("pictures", newest - self._kept_pictures),
            ("events", newest - self._kept_pictures),
            ("pictures", newest - NEWEST_EVENTS),
            ("events", newest - NEWEST_EVENTS),
        ]
        for table, last in stages:
            while self._is_over(connection) and self._remove_oldest(connection, table, last):
                pass
        self.is_full = self._is_over(connection)
        for _ in range(_pragma(connection, "freelist_count") - SPARE_PAGES):
            connection.execute("PRAGMA incremental_vacuum(1)").fetchall()

    def remove_aged(self, connection: sqlite3.Connection) -> None:
        """Age counts from storing, so that an old memory card can still be reviewed."""
        if self._max_age_s:
            connection.execute(
                """DELETE FROM events WHERE stored_at < ? AND seq IN (
                    SELECT seq FROM events WHERE taught_label IS NULL ORDER BY seq LIMIT ?)""",
                (time.time() - self._max_age_s, AGED_ROWS),
            )

    def _is_over(self, connection: sqlite3.Connection) -> bool:
        used = _pragma(connection, "page_count") - _pragma(connection, "freelist_count")
        return used > self._max_pages

    def _remove_oldest(self, connection: sqlite3.Connection, table: str, last: int) -> bool:
        rows = connection.execute(
            f"""SELECT old.seq FROM {table} AS old CROSS JOIN events USING (seq)
            WHERE old.seq > ? AND old.seq <= ? AND events.taught_label IS NULL
            ORDER BY old.seq LIMIT ?""",
            (self._passed[table], last, STEP_ROWS),
        ).fetchall()
        connection.executemany(f"DELETE FROM {table} WHERE seq = ?", rows)
        self._passed[table] = max(self._passed[table], rows[0][0] - 1 if rows else last)
        return bool(rows)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]
