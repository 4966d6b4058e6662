"""Puts events at their true time once a clock that started in the past has been set.

A board with no battery starts in 1970, or on the day that its system was built. The time since it
started is right all along, so the clock's later jump says how far each event was off.
"""

import json
import logging
import sqlite3
import time
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import NamedTuple

from edge.core.records import iso_time

log = logging.getLogger(__name__)

EARLIEST_TRUE = datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp()  # Version 2 is younger.
SLACK_S = 60.0  # A clock that is set may still be stepped by less than this.
MOVED_ROWS = 2_000  # This many are moved at a time, so that a transaction stays short.


class Reading(NamedTuple):
    """What the machine's clock says."""

    now: float
    booted_at: float

    @classmethod
    def take(cls) -> "Reading":
        now = time.time()
        return cls(now, now - time.clock_gettime(time.CLOCK_BOOTTIME))


def local_time(at: float) -> str:
    return iso_time(datetime.fromtimestamp(at).astimezone())


def earliest_true(connection: sqlite3.Connection) -> float:
    """A clock is not set if it is behind this software, or behind the last stored event."""
    query = """SELECT stored_at FROM events
        WHERE seq < coalesce((SELECT min(seq) FROM unset_clock), 1e18) AND NOT imported
        ORDER BY seq DESC LIMIT 1"""
    found = connection.execute(query).fetchone()
    return max(EARLIEST_TRUE, found[0] - SLACK_S if found else 0)


def note_unset(connection: sqlite3.Connection, seq: int, clock: Reading) -> None:
    connection.execute("INSERT INTO unset_clock VALUES (?, ?, ?)", (seq, _boot(), clock.booted_at))


def correct(connection: sqlite3.Connection, clock: Reading) -> bool:
    """Move some events by the jump of a clock that is now set, and say whether more may wait.

    The jump is unknown for events of an earlier boot. They keep their time, but age from now.
    """
    found = connection.execute(
        """SELECT seq, boot, booted_at, at, local, stored_at, fields
        FROM unset_clock CROSS JOIN events USING (seq) ORDER BY seq DESC LIMIT ?""",
        [MOVED_ROWS],
    ).fetchall()
    moved = 0
    for seq, boot, booted_at, at, local, stored_at, fields in found:
        jump_s = clock.booted_at - booted_at
        if boot == _boot() and jump_s > SLACK_S and at == stored_at:  # It has no date of its own.
            at, local, fields = at + jump_s, local_time(at + jump_s), _moved(fields, at, jump_s)
            moved += 1
        connection.execute(
            "UPDATE events SET at = ?, local = ?, fields = ?, stored_at = ? WHERE seq = ?",
            (at, local, fields, clock.now, seq),
        )
        connection.execute("DELETE FROM unset_clock WHERE seq = ?", [seq])
    if moved:
        log.info("The clock has been set, so %s events are moved to their true time.", f"{moved:,}")
    return len(found) == MOVED_ROWS


def _moved(fields: str, at: float, jump_s: float) -> str:
    event = json.loads(fields)
    if abs(event["time"] - at) < SLACK_S:  # Otherwise it is a place in a video.
        event |= {key: round(event[key] + jump_s, 3) for key in ("time", "began")}
    return json.dumps(event, separators=(",", ":"))


@cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
