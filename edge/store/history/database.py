"""The history's SQLite file: opening it, and outlasting a full disk, deletion and corruption."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from edge.core.errors import InputError, RunError
from edge.core.storage import is_open_as, set_aside

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FILE_NAME = "history.sqlite3"
LOG_BYTES = 2**20  # the write-ahead log is folded into the file when it reaches this size
PAGE_BYTES = 4096
BUSY_S = 10.0  # for another process that is writing
NOTICE_S = 24 * 3600  # how long a mended fault is still reported
SALVAGED_ROWS = 512  # at a time, until damage is met
MAX_UNREADABLE_ROWS = 20_000  # in a row, after which the rest of a table is given up


class HistoryUnavailableError(RunError):
    """The history cannot be read or written just now."""


def is_history(path: Path) -> bool:
    return (path / FILE_NAME).is_file()


class Database:
    """One connection that writes and one that reads, each for one thread at a time.

    With no `folder` it lives in memory. Unless it is `writable`, it changes and mends nothing.
    """

    def __init__(self, folder: Path | None, writable: bool = True) -> None:
        self.path = folder and folder / FILE_NAME
        self._writable = writable
        self._writer: sqlite3.Connection | None = None
        self._reader: sqlite3.Connection | None = None
        self._write_lock = threading.RLock()
        self._read_lock = threading.RLock() if folder else self._write_lock
        self._opened: os.stat_result | None = None
        self._damaged = False
        self._notice, self._notice_s = "", 0.0

    @property
    def notice(self) -> str | None:
        """What went wrong lately, and has been mended."""
        return self._notice if self._notice and time.monotonic() < self._notice_s else None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        if self._reader is None:
            self.check()
        with self._read_lock, self._explained():
            if self._reader is None:
                raise sqlite3.OperationalError("it is closed")
            yield self._reader

    @contextmanager
    def writing(self, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction. One that is `durable` outlasts a power cut, and any outlasts a kill."""
        with self._write_lock:
            self.check()
            assert self._writer is not None
            with self._explained(), self._writer as connection:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def check(self) -> None:
        """Open the file if it is not open, and replace it if it has gone or is corrupt."""
        with self._write_lock:
            try:
                self._make_usable()
            except HistoryUnavailableError:
                if not (self._damaged and self._writable):
                    raise
                self._make_usable()

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            for connection in filter(None, (self._reader, self._writer)):
                with suppress(sqlite3.Error):
                    connection.close()
            self._reader = self._writer = self._opened = None

    def _make_usable(self) -> None:
        with self._explained():
            if self.path and self._writable:
                if self._damaged:
                    self._replace_damaged(self.path)
                elif self._opened and not is_open_as(self.path, self._opened):
                    self._write_again(self.path)
            if self._writer is None:
                self._open()

    def _open(self) -> None:
        if self.path and self._writable:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        writer = self._connect()
        try:
            version = writer.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise InputError(f"{self.path} has format version {version}, from a newer edge.")
            if self._writable:
                _prepare(writer)
            reader = self._connect() if self.path else writer
        except BaseException:
            writer.close()
            raise
        self._writer, self._reader = writer, reader
        self._opened = self.path.stat() if self.path else None

    def _connect(self) -> sqlite3.Connection:
        place = self.path.absolute().as_uri() if self.path else "file::memory:"
        address = place if self._writable else f"{place}?mode=ro"
        return sqlite3.connect(
            address, BUSY_S, isolation_level=None, check_same_thread=False, uri=True
        )

    def _write_again(self, path: Path) -> None:
        """A deleted file can still be read through an open connection, so nothing is lost."""
        assert self._writer is not None
        if path.exists():  # another has taken its place, as when a backup is restored
            self.close()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        try:
            with closing(sqlite3.connect(partial)) as copy:
                self._writer.backup(copy)
            self.close()
            for ending in ("-wal", "-shm"):
                Path(f"{path}{ending}").unlink(missing_ok=True)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        self._tell(f"the history in {path.parent} was deleted, and has been written again")

    def _replace_damaged(self, path: Path) -> None:
        self.close()
        aside = set_aside(path, "-wal", "-shm")
        self._damaged = False
        self._open()
        assert self._writer is not None
        saved = _salvage(aside, self._writer)
        self._tell(
            f"the history was corrupt. It is set aside as {aside}, and the {saved:,} events that "
            "could be read are in a new one"
        )

    def _tell(self, notice: str) -> None:
        self._notice, self._notice_s = notice, time.monotonic() + NOTICE_S
        log.warning("%s%s.", notice[0].upper(), notice[1:])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            self._damaged |= type(error) is sqlite3.DatabaseError  # its subclasses are other faults
            cause = getattr(error, "strerror", None) or error
            raise HistoryUnavailableError(
                f"The history {self.path or 'in memory'} cannot be used: {cause}."
            ) from error


def _prepare(connection: sqlite3.Connection) -> None:
    connection.executescript(f"""
        PRAGMA auto_vacuum = INCREMENTAL;
        PRAGMA journal_mode = WAL;
        PRAGMA wal_autocheckpoint = {LOG_BYTES // PAGE_BYTES};
        PRAGMA journal_size_limit = {LOG_BYTES};
        PRAGMA foreign_keys = ON;""")
    if not connection.execute("PRAGMA user_version").fetchone()[0]:
        schema = (files(__package__) / "schema.sql").read_text(encoding="utf-8")
        connection.executescript(
            f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )


def _salvage(damaged: Path, target: sqlite3.Connection) -> int:
    """Copy every row that can still be read, and return how many events there were."""
    with closing(sqlite3.connect(f"{damaged.absolute().as_uri()}?mode=ro", uri=True)) as source:
        for table in ("settings", "models", "events", "scores", "pictures"):
            columns = [column[1] for column in target.execute(f"PRAGMA table_info({table})")]
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            with target:
                target.execute("BEGIN IMMEDIATE")
                for row in _readable_rows(source, table, columns):
                    with suppress(sqlite3.IntegrityError):  # its event was lost
                        target.execute(insert, row)
    return target.execute("SELECT count(*) FROM events").fetchone()[0]


def _readable_rows(source: sqlite3.Connection, table: str, columns: list[str]) -> Iterator[tuple]:
    query = f"SELECT rowid, {', '.join(columns)} FROM {table} WHERE rowid > ? LIMIT ?"
    last, count, failures = 0, SALVAGED_ROWS, 0
    with suppress(sqlite3.DatabaseError):
        last = (source.execute(f"SELECT min(rowid) FROM {table}").fetchone()[0] or 1) - 1
    while failures < MAX_UNREADABLE_ROWS:
        try:
            rows = source.execute(query, (last, count)).fetchall()
        except sqlite3.DatabaseError:
            last, count, failures = last + (count == 1), 1, failures + 1
            continue
        if not rows:
            return
        last, count, failures = rows[-1][0], min(2 * count, SALVAGED_ROWS), 0
        yield from (row[1:] for row in rows)
