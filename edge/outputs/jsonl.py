"""Events as JSON Lines: appended as they happen, rotated under a cap, with no half lines."""

import errno
import fcntl
import json
import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path
from typing import Any

from edge.config.outputs import OutputConfig
from edge.core.errors import InputError
from edge.core.losses import Losses
from edge.core.records import Event
from edge.core.storage import is_open_as

log = logging.getLogger(__name__)

WRITE_SHARE = 0.01  # One write fills at most this much of a file, so that rotation stays even.
TAIL_BYTES = 2**20  # far more than the last whole line and a torn one
OPENING = b'{"id": "'  # how each of our lines begins


class JsonLines:
    """Writes one line an event, to a file, a pipe or a device."""

    name = "jsonl"

    def __init__(self, config: OutputConfig) -> None:
        self._losses = Losses(str(config.path))
        self._write_bytes = int(WRITE_SHARE * config.max_mb * 1e6 / config.files)
        try:
            self._target = _open_stream(config) or _RotatingFile(config)
        except OSError as error:
            raise _refusal(config, error) from error

    @property
    def lost(self) -> int:
        return self._losses.count

    def send(self, event: Event) -> None:
        self.send_all([event])

    def send_all(self, events: Sequence[Event]) -> None:
        lines = [json.dumps(event.to_dict()).encode() + b"\n" for event in events]
        at_once = max(self._write_bytes // max(map(len, lines)), 1)
        for start in range(0, len(lines), at_once):
            written = lines[start : start + at_once]
            try:
                self._target.append(b"".join(written))
            except OSError as error:
                self._losses.add(error, len(written))
            else:
                self._losses.delivered()

    def close(self) -> None:
        self._target.close()


class _Stream(FileIO):
    """An unbuffered file: each line reaches the kernel at once, so a kill cannot lose it."""

    def append(self, line: bytes) -> None:
        while line:
            line = line[os.write(self.fileno(), line) :]


def _open_stream(config: OutputConfig) -> _Stream | None:
    """Standard output, a pipe or a device, none of which is read back or rotated; else None."""
    path = config.path
    if config.descriptor:
        # Opened by name, a redirected stream would get a second offset, and lines would collide.
        return _Stream(os.dup(config.descriptor), "w")
    if path.is_file() or not path.exists():
        return None
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO and path.is_fifo():
            raise OSError(error.errno, "nothing reads this pipe. Start its reader first") from error
        raise
    os.set_blocking(descriptor, True)
    return _Stream(descriptor, "w")


class _RotatingFile:
    """`events.jsonl`, with `events.jsonl.1` and so on behind it, the highest number oldest."""

    def __init__(self, config: OutputConfig) -> None:
        self._path = Path(os.path.realpath(config.path))  # rotate a link's target, not the link
        self._copies = config.files - 1
        self._max_bytes = config.max_mb * 1e6 / config.files
        self._file = self._open()

    def append(self, line: bytes) -> None:
        if self._file.closed or not is_open_as(self._path, os.fstat(self._file.fileno())):
            self._reopen()
        size = self._file.seek(0, os.SEEK_END)
        if size and size + len(line) > self._max_bytes:
            self._rotate()
            size = 0
        try:
            self._file.append(line)
        except OSError:
            self._take_back(size)
            raise

    def close(self) -> None:
        with suppress(OSError):  # a pulled card has nothing more to report
            self._file.close()

    def _open(self) -> _Stream:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as on_failure:
            file = on_failure.enter_context(_Stream(self._path, "a+"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise OSError(error.errno, "another run is writing to it") from error
            _mend(file, self._path)
            on_failure.pop_all()
        return file

    def _reopen(self) -> None:
        self.close()
        self._file = self._open()

    def _rotate(self) -> None:
        older = [Path(f"{self._path}.{number}") for number in range(self._copies, 0, -1)]
        for target, source in zip(older, [*older[1:], self._path], strict=True):
            with suppress(FileNotFoundError):
                source.replace(target)
        self._reopen()

    def _take_back(self, size: int) -> None:
        """Remove the part of a line that a full disk let through."""
        try:
            self._file.truncate(size)
        except OSError:
            self.close()  # the next event opens it again, which mends it


def check_holds_events(config: OutputConfig) -> None:
    """Refuse, before any work is done, a file that holds something else."""
    try:
        if not config.descriptor and config.path.is_file():
            with FileIO(config.path) as file:
                _unfinished_line(file, config.path)
    except OSError as error:
        raise _refusal(config, error) from error


def _refusal(config: OutputConfig, error: OSError) -> InputError:
    return InputError(f"Cannot write events to {config.path}: {error.strerror}.")


def _mend(file: _Stream, path: Path) -> None:
    """Make the file end with a whole line."""
    unfinished = _unfinished_line(file, path)
    if _parse(unfinished) is not None:
        file.append(b"\n")
    elif unfinished:
        file.truncate(file.seek(0, os.SEEK_END) - len(unfinished))
        log.warning("Removed a half-written last line (%d bytes) from %s.", len(unfinished), path)


def _unfinished_line(file: FileIO, path: Path) -> bytes:
    """What follows the last newline. OSError if the file is not one to append events to."""
    size = file.seek(0, os.SEEK_END)
    tail = os.pread(file.fileno(), TAIL_BYTES, max(0, size - TAIL_BYTES))
    whole, _, unfinished = tail.rpartition(b"\n")
    last = _parse(whole.rstrip().rpartition(b"\n")[2] or unfinished)
    if isinstance(last, dict):
        # Appending cannot harm whole JSON Lines of another kind.
        foreign_but_whole = not unfinished and path.suffix.casefold() == ".jsonl"
        usable = {"camera", "raw_index"} <= last.keys() or foreign_but_whole
    else:
        # The very first line was torn. A power cut can also leave zeros where data was due.
        first = last is None and not whole.strip() and size <= TAIL_BYTES
        usable = first and OPENING.startswith(unfinished.rstrip(b"\0")[: len(OPENING)])
    if not usable:
        raise OSError(errno.EEXIST, "it holds something other than events. Choose another file")
    return unfinished


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
