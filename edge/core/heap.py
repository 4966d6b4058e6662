"""Gives freed memory back to the system, as a process that runs for months must."""

import ctypes
import time

TRIM_EVERY_S = 1.0  # A trim takes about a millisecond.
M_ARENA_MAX = -8  # This is the option's number in glibc's malloc.h.


class HeapTrimmer:
    """Make it before any thread is started. It does nothing with another C library than glibc.

    glibc gives each thread a heap of its own, which stays as large as it ever was, and whose end
    cannot be trimmed. So all threads are made to share one heap, and its holes are given back.
    """

    def __init__(self) -> None:
        libc = ctypes.CDLL(None)
        self._trim = getattr(libc, "malloc_trim", None)
        if self._trim:
            libc.mallopt(M_ARENA_MAX, 1)
        self._due_s = time.monotonic() + TRIM_EVERY_S

    def trim_if_due(self) -> None:
        if self._trim and (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + TRIM_EVERY_S
            self._trim(0)
