"""Test doubles for a source and a sink, and the loop on a thread of its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from edge.core.records import Frame
from tests.support.runs import plain


class SourceDouble:
    """Yields a frame a colour, a second apart. A live one then stays silent until closed."""

    photos, connected, dropped, skipped, reconnects = False, True, 0, 0, 0
    total = fault = None

    def __init__(self, colours, live=False):
        self.colours, self.live, self.closed = colours, live, threading.Event()

    def frames(self):
        for index, colour in enumerate(self.colours):
            time_s = time.monotonic() if self.live else float(index)
            yield Frame(index, plain(colour), time_s, time_s, 0.0)
        if self.live:
            self.closed.wait()

    def close(self):
        self.closed.set()


class SinkDouble(list):
    name, lost, send = "double", 0, list.append


@contextmanager
def looping(pipeline):
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(pipeline.run)
        try:
            yield
        finally:
            pipeline.stop()
        done.result()
