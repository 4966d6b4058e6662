"""The ways in which a run is asked to end: a signal, or a pipe whose reader has gone."""

import os
import select
import signal
import stat
import sys
import time
from collections.abc import Callable
from typing import Any

import click

INSIST_AFTER_S = 2.0  # `timeout`, `sudo` and a nervous finger send one request twice


class Signals:
    """Until `call`, a signal abandons the start-up. A second one, later, quits at once."""

    def __enter__(self) -> "Signals":
        self._stop: Callable[[], None] | None = None
        self._asked_s: float | None = None
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        self._earlier = {number: signal.signal(number, self._on_signal) for number in numbers}
        return self

    def __exit__(self, *_: object) -> bool:
        if self._asked_s is None:  # otherwise a repeat could still spoil the exit
            for number, handler in self._earlier.items():
                signal.signal(number, handler)
        elif self._stop is None:
            click.echo("Stopped before the first frame.", err=True)
            return True  # whatever was raised: an interrupted native import has its own errors
        return False

    def call(self, stop: Callable[[], None]) -> None:
        """From now on a signal calls `stop`, as does one whose exception was swallowed."""
        self._stop = stop
        if self._asked_s is not None:
            stop()

    def _on_signal(self, number: int, _: Any) -> None:
        if self._asked_s is None:
            self._asked_s = time.monotonic()
            if self._stop is None:
                raise SystemExit  # after KeyboardInterrupt in an import, Python may die by SIGINT
            self._stop()
        elif time.monotonic() - self._asked_s > INSIST_AFTER_S:
            os._exit(128 + number)


def when_reader_leaves(stop: Callable[[], None]) -> Callable[[], None]:
    """A chore that ends `edge run ... | head`, which on a camera would otherwise never end."""
    pipe = select.poll()
    if stat.S_ISFIFO(os.fstat(1).st_mode):
        pipe.register(os.dup(1), select.POLLERR)
    return lambda: stop() if pipe.poll(0) else None


def drop_unwritten() -> None:
    """Python would try a full or closed stream again as it exits, and end with status 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
