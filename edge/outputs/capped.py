"""A folder in which our own files stay under a size cap, and nobody else's are touched."""

import errno
import heapq
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from edge.core.errors import InputError

BLOCK_BYTES = 4096  # what even the smallest file takes on a disk
REMEMBERED_FILES = 2000  # the next to go; the rest are found again, so that memory stays level
# Pictures give way before the disk is full, which leaves room for events and the saved state.
RESERVE_BYTES = 32 * 10**6
RESERVE_SHARE = 0.05  # instead, on a very small disk

# Also matches what a kill leaves of a half-written photo, which then goes in its turn.
_NUMBERED = re.compile(r"\.?edge_([0-9]{8,18})_(.*?)(\.partial)?")


class CappedFolder:
    """Names files `edge_<number>_<ending>`, and deletes the lowest numbers to make room.

    Age goes by the number, since a device's clock may jump. `is_ours` is given the subfolder
    and the ending of each file so named.

    The files' paths are strings. `Path` interns each name, which Python 3.12 never frees.
    """

    def __init__(self, folder: Path, max_bytes: float, is_ours: Callable[[str, str], bool]) -> None:
        self._folder, self._max_bytes, self._is_ours = folder, max_bytes, is_ours
        self._number = 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            if error.errno != errno.ENOSPC:  # a full disk is outlasted, even at the start
                raise InputError(f"Cannot use {folder} as a folder: {error.strerror}.") from error
        self.recount()

    def recount(self) -> None:
        """Find our files as they are now, whichever run left them."""
        self._used_bytes = 0
        self._oldest = deque(heapq.nsmallest(REMEMBERED_FILES, self._count()))

    def new_path(self, subfolder: str, ending: str, size_bytes: int) -> str:
        """Where to write a file of up to this size, with room made for it."""
        if _on_disk(size_bytes) > self._max_bytes:
            raise OSError(errno.EFBIG, "one file would be larger than max_mb")
        self._folder.mkdir(parents=True, exist_ok=True)
        self.check_space()
        while self._used_bytes + _on_disk(size_bytes) > self._max_bytes:
            self._delete_oldest()
        (self._folder / subfolder).mkdir(exist_ok=True)
        self._number += 1
        return os.path.join(self._folder, subfolder, f"edge_{self._number:08}_{ending}")

    def add(self, size_bytes: int) -> None:
        """Count a file once it is written, so that failing writes do not eat the old ones."""
        self._used_bytes += _on_disk(size_bytes)

    def check_space(self) -> None:
        disk = shutil.disk_usage(self._folder)
        if disk.free < min(RESERVE_BYTES, RESERVE_SHARE * disk.total):
            raise OSError(errno.ENOSPC, "the disk is nearly full")

    def _delete_oldest(self) -> None:
        if not self._oldest:
            self.recount()
            return
        _, path, size_bytes = self._oldest.popleft()
        with suppress(FileNotFoundError):
            os.unlink(path)
        self._used_bytes -= size_bytes
        if (parent := Path(os.path.dirname(path))) != self._folder:
            with suppress(OSError):  # It goes only if it is empty.
                parent.rmdir()

    def _count(self) -> Iterator[tuple[int, str, int]]:
        for subfolder, entry in self._entries():
            if not (parts := _NUMBERED.fullmatch(entry.name)):
                continue
            self._number = max(self._number, int(parts[1]))
            if entry.is_file(follow_symlinks=False) and self._is_ours(subfolder, parts[2]):
                with suppress(FileNotFoundError):
                    size_bytes = _on_disk(entry.stat().st_size)
                    self._used_bytes += size_bytes
                    yield int(parts[1]), entry.path, size_bytes

    def _entries(self, subfolder: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
        """What lies in the folder and one level down. Some, like lost+found, cannot be read."""
        with suppress(OSError), os.scandir(self._folder / subfolder) as entries:
            for entry in entries:
                if not subfolder and entry.is_dir():
                    yield from self._entries(entry.name)
                else:
                    yield subfolder, entry


def _on_disk(size_bytes: int) -> int:
    return max(1, -(-size_bytes // BLOCK_BYTES)) * BLOCK_BYTES
