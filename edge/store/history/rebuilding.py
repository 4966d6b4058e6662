"""Writes a new history file from an old one, whether that is of an earlier version or damaged.

The old file is only read. The new one takes its place once it is whole and on the disk, so a kill
at any moment loses nothing.
"""

import errno
import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from edge.core.progress import track
from edge.core.storage import set_aside
from edge.store.history import layout, version1
from edge.store.history.log import Renames
from edge.store.history.pages import readable_rows

CACHE_KIB = 65_536  # The indexes of a million events are built far faster with this much.
TYPES = {"INTEGER": (int,), "REAL": (float, int), "TEXT": (str,), "BLOB": (bytes,)}
JSON_COLUMNS = ("fields", "labels", "renamed", "retired", "rules", "tracker", "value")

Row = dict[str, Any]
Rows = Iterable[tuple[str, Row]]


class _Column(NamedTuple):
    name: str
    types: tuple[type, ...]
    is_rowid: bool


def upgraded_rows(old: sqlite3.Connection, tables: Iterable[str] = version1.TABLES) -> Rows:
    """Every row of a sound version 1 file."""
    for table in tables:
        found = old.execute(f"SELECT rowid AS rowid, * FROM {table} ORDER BY 1")
        names = [column[0] for column in found.description]
        for values in track(found, f"Upgrading the history's {table}"):
            yield from version1.upgraded(table, dict(zip(names, values, strict=True)))


def salvaged_rows(*paths: Path) -> Rows:
    """What can be read of each file in turn.

    The schema may be lost, so a row's table and version are told by its values' types.
    """
    present, earlier = _tables(layout.schema()), _tables(version1.SCHEMA)
    for path in filter(Path.exists, paths):
        for rowid, values in track(readable_rows(path), "Recovering the history"):
            with suppress(ValueError, KeyError, OverflowError):  # Damage can lie within a value.
                yield from _fitting(present, rowid, values)
                for table, row in _fitting(earlier, rowid, values):
                    yield from version1.upgraded(table, row)


def fill(new: sqlite3.Connection, rows: Rows) -> int:
    """Make a history of `rows` in an empty database, and return how many events it has."""
    new.executescript(layout.schema())
    new.executescript(f"""
        PRAGMA journal_mode = OFF;
        PRAGMA secure_delete = ON;
        PRAGMA cache_size = -{CACHE_KIB};
        BEGIN;""")
    names = {
        table: [x.name for x in columns] for table, columns in _tables(layout.schema()).items()
    }
    inserts = {
        table: f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(columns))})"
        for table, columns in names.items()
    }
    for table, row in rows:
        new.execute(inserts[table], [row.get(name) for name in names[table]])
    new.execute("DELETE FROM sqlite_sequence")  # The number of a lost event must not be used again.
    new.execute(
        """INSERT INTO sqlite_sequence SELECT 'events', coalesce(max(seq), 0) FROM (
            SELECT max(seq) AS seq FROM events UNION SELECT max(seq) FROM namings
            UNION SELECT max(seq) FROM scores)"""
    )
    _follow_log(new)
    for table in ("pictures", "scores", "unset_clock"):
        new.execute(f"DELETE FROM {table} WHERE seq NOT IN (SELECT seq FROM events)")
    new.execute("COMMIT")
    return new.execute("SELECT count(*) FROM events").fetchone()[0]


def write_whole(old: Path, rows: Rows, target: Path, last_step: str = "") -> int:
    """Write rows of `old` to `target`, all at once, and return how many events that has."""
    folder, partial = old.parent, old.with_name(f".{old.name}.partial")
    partial.unlink(missing_ok=True)
    if old.exists() and (needed := old.stat().st_size) > shutil.disk_usage(folder).free:
        cause = f"{old.name} must be copied, which needs {needed / 1e6:,.0f} MB free"
        raise OSError(errno.ENOSPC, cause)
    try:
        with closing(sqlite3.connect(partial, isolation_level=None)) as new:
            layout.match_access(partial)
            events = fill(new, rows)
            new.executescript(last_step)
        _sync(partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    _sync(folder)
    return events


def take_place(folder: Path) -> Path:
    """Put a salvaged file in place, and return where the old one has been set aside."""
    aside = set_aside(folder / layout.FILE_NAME, *layout.COMPANIONS)
    _sync(folder)  # The old file's log must never lie beside the new file.
    (folder / layout.WHOLE_NAME).replace(folder / layout.FILE_NAME)
    _sync(folder)
    return aside


def _follow_log(new: sqlite3.Connection) -> None:
    """A row that came from the copy of the lessons may be older than the event's last naming."""
    renames = Renames.read(new)
    last_namings = new.execute(
        """SELECT max(namings.revision), seq, before, after, taught_label
        FROM namings JOIN events USING (seq)
        WHERE namings.revision >= coalesce(events.revision, 0) GROUP BY seq"""
    )
    for revision, seq, before, after, stored in last_namings.fetchall():
        if before is None and after is None:
            new.execute("DELETE FROM events WHERE seq = ?", [seq])
        elif (label := renames.present(after, revision)) != stored:
            change = "UPDATE events SET taught_label = ?, revision = ? WHERE seq = ?"
            new.execute(change, (label, revision, seq))


@cache
def _tables(schema: str) -> dict[str, list[_Column]]:
    """The stored columns of each table but `days`, which triggers fill."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as empty:
        empty.executescript(schema)
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        names = [name for (name,) in empty.execute(query) if name != "days"]
        described = {name: empty.execute(f"PRAGMA table_info({name})").fetchall() for name in names}
    return {
        name: [_column(x[1], x[2], x[3], x[5]) for x in columns]
        for name, columns in described.items()
    }


def _column(name: str, kind: str, is_required: bool, is_key: bool) -> _Column:
    if kind == "INTEGER" and is_key and not is_required:  # SQLite stores a null in its place.
        return _Column(name, (type(None),), True)
    return _Column(name, TYPES[kind] if is_required else (*TYPES[kind], type(None)), False)


def _fitting(tables: dict[str, list[_Column]], rowid: int, values: list[Any]) -> Iterator[tuple]:
    for table, columns in tables.items():
        if len(columns) != len(values):
            continue
        pairs = list(zip(columns, values, strict=True))
        if all(type(value) in column.types for column, value in pairs):
            row = {column.name: rowid if column.is_rowid else value for column, value in pairs}
            for name in row.keys() & JSON_COLUMNS:
                json.loads(str(row[name]))
            yield table, row | {"rowid": rowid}


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
