"""A rolling copy of the lessons in a file of their own, so that no damage to one file loses them.

It holds the named events with their scores, the log and the settings, but no pictures. It follows
the log, so that keeping it costs no more with 200,000 lessons than with ten. Only a salvage reads
it. Each function needs `Database.alone`.
"""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from edge.core.storage import set_aside
from edge.store.history import layout
from edge.store.history.database import fold_log

log = logging.getLogger(__name__)

SMALL_TABLES = ("models", "class_changes", "settings")
EVENT_TABLES = ("events", "scores", "namings")
NAMINGS_A_STEP = 500


def size_bytes(folder: Path) -> int:
    path = folder / layout.COPY_NAME
    return path.stat().st_size if path.exists() else 0


def advance(history: sqlite3.Connection, folder: Path) -> bool:
    """Copy the next few namings, and say whether more may wait."""
    if not history.execute("SELECT 1 FROM namings LIMIT 1").fetchone():
        if size_bytes(folder):
            _set_aside(folder, "belongs to another history")
        return False
    query = """SELECT (SELECT max(position) FROM models), max(revision) FROM class_changes"""
    classes = str(history.execute(query).fetchone())
    with _opened(history, folder) as copy:
        revision, seq, copied_classes = _place(copy)
        if copied_classes != classes:  # Every lesson may have another name or other scores now.
            revision = seq = 0
        namings = history.execute(
            """SELECT revision, seq, id FROM namings WHERE (revision, seq) > (?, ?)
            ORDER BY revision, seq LIMIT ?""",
            (revision, seq, NAMINGS_A_STEP),
        ).fetchall()
        if namings:
            # SQLite drops a damaged log without a word, so no salvage would read the copy.
            fold_log(history, wait_s=0)
            _copy_events(history, copy, [naming[1] for naming in namings])
            for table in SMALL_TABLES:
                if table == "settings" or copied_classes != classes:
                    _copy_rows(history, copy, table, "1")
            copy.execute("DELETE FROM place")
            copy.execute("INSERT INTO place VALUES (?, ?, ?, ?)", (*namings[-1], classes))
    return len(namings) == NAMINGS_A_STEP


def erase(history: sqlite3.Connection, folder: Path, seqs: Sequence[int]) -> None:
    """Take deleted events out at once, however far behind the copy is."""
    if size_bytes(folder):
        with _opened(history, folder) as copy:
            _copy_events(history, copy, seqs)


@contextmanager
def _opened(history: sqlite3.Connection, folder: Path) -> Iterator[sqlite3.Connection]:
    """A transaction on the copy. One that is damaged, or not this history's, is begun anew."""
    path = folder / layout.COPY_NAME
    if size_bytes(folder) and (fault := _fault(history, path)):
        _set_aside(folder, fault)
    with closing(sqlite3.connect(path, isolation_level=None)) as copy:
        try:
            copy.executescript("PRAGMA secure_delete = ON;")
            if not copy.execute("PRAGMA user_version").fetchone()[0]:
                layout.match_access(path)
                copy.executescript(_schema(history))
            with copy:
                copy.execute("BEGIN")
                yield copy
        except sqlite3.DatabaseError:
            if not _is_sound(copy):
                _set_aside(folder, "is damaged")
                raise sqlite3.OperationalError("its copy of the lessons was damaged") from None
            raise


def _fault(history: sqlite3.Connection, path: Path) -> str | None:
    with closing(sqlite3.connect(path)) as copy:
        try:
            last = copy.execute("SELECT revision, seq, id FROM place").fetchone()
        except sqlite3.DatabaseError:
            return "is damaged"
    query = "SELECT 1 FROM namings WHERE revision >= ? AND seq = ? AND id = ?"
    if last and not history.execute(query, last).fetchone():
        return "holds names that the history lacks"
    return None


def _is_sound(copy: sqlite3.Connection) -> bool:
    try:
        return copy.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        return type(error) is not sqlite3.DatabaseError


def _set_aside(folder: Path, fault: str) -> None:
    aside = set_aside(folder / layout.COPY_NAME, *layout.COMPANIONS)
    log.warning("The copy of the lessons %s. It is set aside as %s.", fault, aside)


def _schema(history: sqlite3.Connection) -> str:
    made = dict(history.execute("SELECT name, sql FROM sqlite_master"))
    tables = "; ".join(made[name] for name in (*SMALL_TABLES, *EVENT_TABLES, "namings_of_event"))
    return f"""
        PRAGMA page_size = {layout.PAGE_BYTES};
        PRAGMA auto_vacuum = FULL;
        BEGIN; {tables};
        CREATE TABLE place (revision INTEGER, seq INTEGER, id TEXT, classes TEXT);
        PRAGMA user_version = {layout.FORMAT_VERSION};
        COMMIT;"""


def _place(copy: sqlite3.Connection) -> tuple[int, int, str]:
    return copy.execute("SELECT revision, seq, classes FROM place").fetchone() or (0, 0, "")


def _copy_events(
    history: sqlite3.Connection, copy: sqlite3.Connection, seqs: Sequence[int]
) -> None:
    listed = f"seq IN ({', '.join(map(str, seqs))})"
    named = f"seq IN (SELECT seq FROM events WHERE {listed} AND taught_label IS NOT NULL)"
    for table in EVENT_TABLES:
        copy.execute(f"DELETE FROM {table} WHERE {listed}")
        _copy_rows(history, copy, table, listed if table == "namings" else named)


def _copy_rows(
    history: sqlite3.Connection, copy: sqlite3.Connection, table: str, where: str
) -> None:
    columns = [column[1] for column in history.execute(f"PRAGMA table_info({table})")]
    rows = history.execute(f"SELECT {', '.join(columns)} FROM {table} WHERE {where}")
    copy.executemany(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
