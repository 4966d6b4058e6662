"""The history's SQLite file: opening it, and outlasting a full disk, deletion and corruption."""

import fcntl
import json
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from edge.core.errors import InputError, UnavailableError
from edge.core.storage import is_open_as
from edge.store.history import layout, rebuilding, version1

log = logging.getLogger(__name__)

BUSY_S = 10.0  # Another program may hold the file for this long.
NOTICE_S = 24 * 3600  # A mended fault is reported for this long.
# SQLite does not notice damage within a value, which shows only when that is decoded.
FAULTS = (sqlite3.DatabaseError, sqlite3.DataError, UnicodeDecodeError, json.JSONDecodeError)

Use = TypeVar("Use", bound=Callable[..., Any])


class HistoryUnavailableError(UnavailableError):
    """The history cannot be read or written just now."""


def past_damage(use: Use) -> Use:
    """A function of a history that meets damage is called again, and then has what was salvaged."""

    @wraps(use)
    def tried_twice(history: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return use(history, *arguments, **options)
        except HistoryUnavailableError:
            if not history.database.is_damaged:
                raise
        return use(history, *arguments, **options)

    return cast(Use, tried_twice)


class Database:
    """One connection that writes and one that reads, each for one thread at a time.

    Processes take turns by a lock on the folder, so none writes to a file that another is
    replacing. Unless it is `writable`, a database changes and mends nothing.
    """

    def __init__(self, folder: Path, writable: bool = True) -> None:
        self.folder, self.path, self.writable = folder, folder / layout.FILE_NAME, writable
        self._writer: sqlite3.Connection | None = None
        self._reader: sqlite3.Connection | None = None
        self._log, self._copy = Path(f"{self.path}-wal"), folder / layout.COPY_NAME
        self._write_lock, self._read_lock = threading.Lock(), threading.RLock()
        self._opened: dict[Path, os.stat_result] = {}  # The writer uses these files.
        self._frozen_as: tuple[int, bool] | None = None  # The reader assumes this `_state`.
        self.is_damaged = False  # Damage has been met, and the next use salvages the file.
        self._notice, self._notice_s = "", 0.0

    @property
    def notice(self) -> str | None:
        """What went wrong lately, and has been mended."""
        return self._notice if self._notice and time.monotonic() < self._notice_s else None

    @property
    def is_writing(self) -> bool:
        """Whether the file is open for writing."""
        return self._writer is not None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read in the block is of one moment. Blocks must not be nested."""
        if self._reader is None or self.is_damaged or self._frozen_as:
            self.check()
        with self._read_lock, self.explained():
            if self._reader is None:
                raise sqlite3.OperationalError("it is closed")
            with self._reader as connection:
                connection.execute("BEGIN")
                yield connection

    @contextmanager
    def writing(self, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction. One that is `durable` outlasts a power cut, and any outlasts a kill."""
        with self.alone() as connection, connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def alone(self) -> Iterator[sqlite3.Connection]:
        """The writing connection, while no other thread or process can change the folder."""
        with self._write_lock, self.explained():
            if not self.writable:
                raise sqlite3.OperationalError("this user may only read it")
            self.folder.mkdir(parents=True, exist_ok=True)
            with _locked(self.folder, fcntl.LOCK_EX):
                yield self._usable_writer()

    def check(self) -> None:
        """Open the file if it is not open, and replace it if it has gone or is corrupt."""
        if self.writable:
            with self.alone():
                return
        with self._read_lock, self.explained():
            if self.is_damaged or (self._frozen_as and self._frozen_as != self._state()):
                self._disconnect()
            self._reader = self._reader or self._open_to_read()

    def close(self) -> None:
        with self._write_lock:
            self._disconnect()

    def _disconnect(self) -> None:
        with self._read_lock:
            for connection in filter(None, (self._reader, self._writer)):
                with suppress(sqlite3.Error):
                    connection.close()
            self._reader = self._writer = self._frozen_as = None
            self._opened = {}

    def _state(self) -> tuple[int, bool]:
        """This changes when a run begins to use the file, or has used it."""
        return self.path.stat().st_mtime_ns, self._log.exists()

    def _has_moved(self, path: Path) -> bool:
        return path in self._opened and not is_open_as(path, self._opened[path])

    def _usable_writer(self) -> sqlite3.Connection:
        if (self.folder / layout.WHOLE_NAME).exists():  # A process was killed at the last step.
            rebuilding.take_place(self.folder)
        if self._has_moved(self.path):
            if not (self.path.exists() or self.is_damaged):
                self._write_again()
            self._disconnect()  # A backup may have been restored, or a salvage finished.
            self.is_damaged = False
        if self._writer and self._has_moved(self._log) and not self.is_damaged:
            fold_log(self._writer)  # A kill would lose all that a deleted log holds.
            self._disconnect()
        if self._writer is None and not self.is_damaged:
            try:
                self._open()
            except FAULTS as error:
                if not _is_damage(error):
                    raise
                self.is_damaged = True
        if self.is_damaged:
            self._salvage()
            self._open()
        assert self._writer is not None
        return self._writer

    def _open(self) -> None:
        with closing(_connect(self.path)) as connection:
            version = self._version(connection)
            if version == 0 and self._copy.exists():
                raise sqlite3.DatabaseError("it is empty")
            if version != 1 and (self.folder / layout.PARTIAL_NAME).exists():
                raise sqlite3.DatabaseError("its salvage was cut short")
            if version == 0:
                connection.executescript(layout.schema())
        if version == 1:
            self._upgrade()
        writer = _connect(self.path)
        writer.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA wal_autocheckpoint = {layout.LOG_BYTES // layout.PAGE_BYTES};
            PRAGMA journal_size_limit = {layout.LOG_BYTES};
            PRAGMA secure_delete = ON;
            PRAGMA foreign_keys = ON;""")
        reader = _connect(self.path)
        self._version(reader)  # A first read opens the log, while that is surely this file's.
        self._opened = {path: path.stat() for path in (self.path, self._log)}
        self._writer, self._reader = writer, reader

    def _version(self, connection: sqlite3.Connection) -> int:
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > layout.FORMAT_VERSION:
            raise InputError(f"{self.path} has format version {version}, from a newer edge.")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        return version

    def _upgrade(self) -> None:
        with closing(_connect(self.path)) as old:
            try:
                old.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
            except sqlite3.OperationalError as error:
                hint = "Stop any earlier edge that uses it, so that it can be upgraded"
                raise sqlite3.OperationalError(f"{error}. {hint}") from error
            fold_log(old)  # The old file's log must never lie beside the new file.
            try:
                rows = rebuilding.upgraded_rows(old)
                rebuilding.write_whole(self.path, rows, self.path, version1.MARK_RESCORED)
            except (ValueError, KeyError, OverflowError) as error:
                raise sqlite3.DatabaseError("a value is damaged") from error
        log.info("The history in %s now has format %d.", self.folder, layout.FORMAT_VERSION)

    def _salvage(self) -> None:
        rows = rebuilding.salvaged_rows(self.path, self._copy)
        saved = rebuilding.write_whole(self.path, rows, self.folder / layout.WHOLE_NAME)
        self._disconnect()
        aside = rebuilding.take_place(self.folder)
        self.is_damaged = False
        self._tell(
            f"the history was corrupt. It is set aside as {aside}, and the {saved:,} events that "
            "could be read are in a new one"
        )

    def _write_again(self) -> None:
        """A deleted file can still be read through an open connection, so nothing is lost."""
        assert self._writer is not None
        partial = self.folder / layout.PARTIAL_NAME
        partial.unlink(missing_ok=True)
        try:
            with closing(sqlite3.connect(partial)) as copy:
                self._writer.backup(copy)
            for companion in layout.companions(self.path):
                companion.unlink(missing_ok=True)
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)
        self._tell(f"the history in {self.folder} was deleted, and has been written again")

    def _open_to_read(self) -> sqlite3.Connection:
        """A file that is damaged, or of an earlier version, is read through a temporary copy."""
        if not self.is_damaged:
            with suppress(*FAULTS):
                return self._open_sound_file()
        self.is_damaged = False
        copy = _connect(None)
        saved = rebuilding.fill(copy, rebuilding.salvaged_rows(self.path, self._copy))
        self._tell(
            f"the history in {self.folder} cannot be opened as it is, but {saved:,} events could "
            "be read. The next `edge run` or `edge review` mends it"
        )
        return copy

    def _open_sound_file(self) -> sqlite3.Connection:
        with _locked(self.folder, fcntl.LOCK_SH):
            whole = self.folder / layout.WHOLE_NAME
            path = whole if whole.exists() else self.path
            # SQLite reads through a log. Where none can be made, no run is using the file.
            is_closed = not (Path(f"{path}-wal").exists() or may_write(self.folder))
            address = f"{path.absolute().as_uri()}?mode=ro&immutable={is_closed:d}"
            connection = _connect(address)
            version = self._version(connection)
            self._frozen_as = self._state() if is_closed and path == self.path else None
        if version == layout.FORMAT_VERSION:
            return connection
        with closing(connection):
            copy = _connect(None)
            rows = rebuilding.upgraded_rows(connection, ("settings", "models", "events"))
            rebuilding.fill(copy, rows)
        copy.execute("ATTACH ? AS old", [address])
        copy.executescript(version1.BULKY_VIEWS)
        return copy

    def _tell(self, notice: str) -> None:
        self._notice, self._notice_s = notice, time.monotonic() + NOTICE_S
        log.warning("%s%s.", notice[0].upper(), notice[1:])

    @contextmanager
    def explained(self) -> Iterator[None]:
        """A fault of SQLite or of the disk in the block becomes `HistoryUnavailableError`."""
        try:
            yield
        except (*FAULTS, OSError) as error:
            self.is_damaged |= _is_damage(error)
            cause = getattr(error, "strerror", None) or error
            message = f"The history {self.path} cannot be used: {cause}."
            raise HistoryUnavailableError(message) from error


def fold_log(connection: sqlite3.Connection, wait_s: float = BUSY_S) -> None:
    """Move the write-ahead log into the file, as far as its readers allow within `wait_s`."""
    connection.execute(f"PRAGMA busy_timeout = {1000 * wait_s:.0f}")
    try:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.execute(f"PRAGMA busy_timeout = {1000 * BUSY_S:.0f}")


def may_write(folder: Path) -> bool:
    paths = filter(Path.exists, (folder, folder / layout.FILE_NAME))
    return all(os.access(path, os.W_OK, effective_ids=True) for path in paths)


def _is_damage(error: Exception) -> bool:
    """Other subclasses of `DatabaseError` stand for other faults, but for this one message."""
    return type(error) in FAULTS or str(error).startswith("Could not decode to UTF-8")


def _connect(place: Path | str | None) -> sqlite3.Connection:
    """To a file, to an address, or with None to a temporary file that goes with the connection."""
    address = place.absolute().as_uri() if isinstance(place, Path) else place or ""
    return sqlite3.connect(address, BUSY_S, isolation_level=None, check_same_thread=False, uri=True)


@contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)
