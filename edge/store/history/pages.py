"""Reads rows straight from the pages of a damaged SQLite file, which SQLite itself would refuse.

It needs neither the file's header, its schema nor the inner pages of its trees, so a damaged page
costs only the rows that lie on it. The format is described at https://sqlite.org/fileformat2.html.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from edge.store.history.layout import PAGE_BYTES

TABLE_LEAF = 13  # This is the first byte of a page that holds rows.
FREE_PAGE = 2  # The pointer map gives this type to a page that is not in use.
MAP_ENTRY_BYTES = 5
LOG_HEADER_BYTES, FRAME_HEADER_BYTES = 32, 24
INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # The keys are serial types.
CONSTANTS = {0: None, 8: 0, 9: 1}
FLOAT, FIRST_BLOB = 7, 12
MAX_LOCAL_BYTES = PAGE_BYTES - 35  # A longer row goes on in overflow pages,
MIN_LOCAL_BYTES = (PAGE_BYTES - 12) * 32 // 255 - 23  # but leaves this much on its own page.
DAMAGE = (ValueError, IndexError, struct.error, OSError)


def readable_rows(path: Path) -> Iterator[tuple[int, list[Any]]]:
    """The rowid and the values of every row that can be read, whichever table it belongs to."""
    with ExitStack() as files:
        pages = _Pages(path, files)
        for number in range(3, pages.count + 1):  # The first two are the schema and a pointer map.
            page = pages.read(number)
            if len(page) == PAGE_BYTES and page[0] == TABLE_LEAF and not pages.is_free(number):
                cells = min(int.from_bytes(page[3:5], "big"), PAGE_BYTES // 2 - 4)
                for start in struct.unpack_from(f">{cells}H", page, 8):
                    with suppress(*DAMAGE):
                        yield _row(pages, page, start)


class _Pages:
    """A file's pages, as the transactions that are committed in its log have left them."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self._file = files.enter_context(path.open("rb")).fileno()
        self.count = os.fstat(self._file).st_size // PAGE_BYTES
        self._in_log: dict[int, int] = {}
        log = Path(f"{path}-wal")
        with suppress(OSError):
            self._log = files.enter_context(log.open("rb")).fileno()
            self._index_log()

    def read(self, number: int) -> bytes:
        """A page that the disk cannot read is empty."""
        try:
            if number in self._in_log:
                return os.pread(self._log, PAGE_BYTES, self._in_log[number])
            return os.pread(self._file, PAGE_BYTES, (number - 1) * PAGE_BYTES)
        except OSError:
            return b""

    def is_free(self, number: int) -> bool:
        """A free page may still hold rows that were deleted or changed."""
        entry = (number - 2) % (PAGE_BYTES // MAP_ENTRY_BYTES + 1)
        start = (entry - 1) * MAP_ENTRY_BYTES
        return self.read(number - entry)[start : start + 1] == bytes([FREE_PAGE])

    def _index_log(self) -> None:
        salts, uncommitted = os.pread(self._log, 8, 16), {}
        frame_bytes = FRAME_HEADER_BYTES + PAGE_BYTES
        last_start = os.fstat(self._log).st_size - frame_bytes
        for start in range(LOG_HEADER_BYTES, last_start + 1, frame_bytes):
            number, count, frame_salts = struct.unpack(">II8s", os.pread(self._log, 16, start))
            if frame_salts != salts:  # The frame is left from before the last checkpoint.
                return
            uncommitted[number] = start + FRAME_HEADER_BYTES
            if count:  # Only the last frame of a transaction gives the file's length.
                self._in_log |= uncommitted
                self.count, uncommitted = min(count, self.count + len(self._in_log)), {}


def _row(pages: _Pages, page: bytes, start: int) -> tuple[int, list[Any]]:
    size, start = _varint(page, start)
    rowid, start = _varint(page, start)
    if size > pages.count * PAGE_BYTES:
        raise ValueError("The row is longer than the file.")
    if size <= MAX_LOCAL_BYTES:
        return rowid, _values(page[start : start + size])
    local = MIN_LOCAL_BYTES + (size - MIN_LOCAL_BYTES) % (PAGE_BYTES - 4)
    if local > MAX_LOCAL_BYTES:
        local = MIN_LOCAL_BYTES
    record = bytearray(page[start : start + local])
    (following,) = struct.unpack_from(">I", page, start + local)
    while len(record) < size:
        overflow = pages.read(following)
        if len(overflow) < PAGE_BYTES or not overflow.strip(b"\0"):
            raise ValueError("The rest of the row is lost.")
        (following,) = struct.unpack_from(">I", overflow)
        record += overflow[4:]
    if following:
        raise ValueError("The row's last page is not its own.")
    return rowid, _values(bytes(record[:size]))


def _values(record: bytes) -> list[Any]:
    header_end, place = _varint(record, 0)
    values, start = list[Any](), header_end
    while place < header_end:
        kind, place = _varint(record, place)
        if kind in CONSTANTS:
            size, value = 0, CONSTANTS[kind]
        elif kind in INTEGER_BYTES:
            size = INTEGER_BYTES[kind]
            value = int.from_bytes(record[start : start + size], "big", signed=True)
        elif kind == FLOAT:
            size, (value,) = 8, struct.unpack_from(">d", record, start)
        else:
            size = (kind - FIRST_BLOB) // 2
            data = record[start : start + size]
            value = data.decode() if kind % 2 else data  # type: ignore[assignment]
        values.append(value)
        start += size
    if start != len(record):
        raise ValueError("The row's header does not fit its length.")
    return values


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The number that begins at `start`, and where the next thing begins."""
    number = 0
    for place in range(start, start + 8):
        number = number << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return number, place + 1
    return number << 8 | data[start + 8], start + 9
