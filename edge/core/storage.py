"""Reading users' files, and writing ours so that a power cut leaves the old or the new one."""

import errno
import io
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np

from edge.core.errors import InputError
from edge.core.limits import MAX_TEXT_FILE_BYTES

log = logging.getLogger(__name__)


def read_text(path: Path, limit_bytes: int = MAX_TEXT_FILE_BYTES) -> str:
    """A file's text, as Excel or Notepad saves it, with any line ending read as a newline."""
    import chardet

    try:
        with path.open("rb") as file:
            data = file.read(limit_bytes + 1)  # a pipe or a device does not state its size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limit_bytes:
        raise InputError(f"{path} is over the limit of {limit_bytes >> 20} MiB.")
    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=limit_bytes)
    encoding = found["encoding"] or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        raise InputError(f"{path} is not text in one encoding. Save it as UTF-8.") from None
    if not (text.isascii() or encoding.lower().startswith("utf")):
        log.warning(
            "%s does not state its encoding, and is read as %s. If its letters come out wrong, "
            "save it as UTF-8.",
            *(path, encoding),
        )
    return text


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Every array of an .npz file. Pickled objects are refused, never loaded."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # damage shows as any of a dozen kinds, from zipfile and NumPy
        raise InputError(f"{path} is not a whole .npz file of plain arrays ({error}).") from error


def check_writable(path: Path) -> None:
    """Make the folder of an output, or refuse the path before any long work is done."""
    try:
        folder = _plain_target(path).parent
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def check_absent(path: Path, force: bool) -> None:
    """Refuse an output that would replace a file, unless the user has asked for that."""
    if path.exists() and not force:
        raise InputError(f"{path} is there already. Add --force to replace it.")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is whole and on the disk."""
    path = _plain_target(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # the rename lives in the folder
    finally:
        os.close(folder)


def _plain_target(path: Path) -> Path:
    """What a rename may replace: the file behind a link, and never a device or a pipe."""
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "it is not a plain file", str(path))
    return Path(os.path.realpath(path))


def set_aside(file: Path, *companions: str) -> Path:
    """Rename a file that cannot be used to the first free name, so that nothing is ever lost.

    Files whose names add one of `companions` to its own go with it.
    """
    names = (file.with_name(f"{file.name}.aside-{number}") for number in count(1))
    aside = next(name for name in names if not name.exists())
    for ending in (*companions, ""):
        with suppress(FileNotFoundError):
            Path(f"{file}{ending}").rename(f"{aside}{ending}")
    return aside


def is_open_as(path: Path, opened: os.stat_result) -> bool:
    """False once an open file has been moved or deleted, as people do to free a disk."""
    try:
        return os.path.samestat(path.stat(), opened)
    except OSError:
        return False
