"""Gives freed memory back to the system, as a process that runs for months must."""

import ctypes
import time

TRIM_EVERY_S = 5.0  # A trim takes about a millisecond.


class HeapTrimmer:
    """glibc keeps each thread's freed pages, and pictures leave more holes there as time passes."""

    def __init__(self) -> None:
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Only glibc has it.
        self._due_s = time.monotonic() + TRIM_EVERY_S

    def trim_if_due(self) -> None:
        if self._trim and (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + TRIM_EVERY_S
            self._trim(0)
