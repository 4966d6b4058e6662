"""The files in a history's folder, and the version of their format."""

from importlib.resources import files
from pathlib import Path

FORMAT_VERSION = 2
FILE_NAME = "history.sqlite3"
COPY_NAME = "lessons.sqlite3"  # This holds a second copy of the lessons.
PARTIAL_NAME = ".history.sqlite3.partial"  # A new file is written under this name,
WHOLE_NAME = ".history.sqlite3.whole"  # and has this one until it has taken the old one's place.
COMPANIONS = ("-wal", "-shm")  # SQLite adds these endings for its write-ahead log.
LOG_BYTES = 2**20  # The write-ahead log is folded into the file when it reaches this size.
PAGE_BYTES = 4096


def is_history(path: Path) -> bool:
    return any((path / name).is_file() for name in (FILE_NAME, WHOLE_NAME, COPY_NAME))


def schema() -> str:
    """The script that makes an empty history, all at once or not at all."""
    tables = (files(__package__) / "schema.sql").read_text(encoding="utf-8")
    return f"""
        PRAGMA page_size = {PAGE_BYTES};
        PRAGMA auto_vacuum = INCREMENTAL;
        BEGIN IMMEDIATE; {tables} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"""
