"""The files in a history's folder, and the version of their format."""

import os
import shutil
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

FORMAT_VERSION = 2
FILE_NAME = "history.sqlite3"
COPY_NAME = "lessons.sqlite3"  # This holds a second copy of the lessons.
PARTIAL_NAME = ".history.sqlite3.partial"  # A new file is written under this name,
WHOLE_NAME = ".history.sqlite3.whole"  # and has this one until it has taken the old one's place.
COMPANIONS = ("-wal", "-shm", "-journal")  # SQLite adds these endings for its logs.
LOG_BYTES = 2**20  # The write-ahead log is folded into the file when it reaches this size.
PAGE_BYTES = 4096


def is_history(path: Path) -> bool:
    return any((path / name).is_file() for name in (FILE_NAME, WHOLE_NAME, COPY_NAME))


def companions(path: Path) -> list[Path]:
    return [Path(f"{path}{ending}") for ending in COMPANIONS]


def match_access(new: Path) -> None:
    """Give a new file the history's mode and owner, also if root makes it for a service."""
    with suppress(OSError):  # Only root may give a file away, and some disks have no modes.
        shutil.copymode(original := new.with_name(FILE_NAME), new)
        os.chown(new, original.stat().st_uid, original.stat().st_gid)


def schema() -> str:
    """The script that makes an empty history, all at once or not at all."""
    tables = (files(__package__) / "schema.sql").read_text(encoding="utf-8")
    return f"""
        PRAGMA page_size = {PAGE_BYTES};
        PRAGMA auto_vacuum = INCREMENTAL;
        BEGIN IMMEDIATE; {tables} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"""
