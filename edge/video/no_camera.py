"""The source of a run whose pictures all come with requests."""

import threading
from collections.abc import Iterator

from edge.core.records import Frame


class NoCamera:
    """Gives no frames until it is closed. Nothing is amiss, so it counts as connected."""

    live, photos, connected = True, False, True
    dropped = skipped = reconnects = 0
    total: int | None = None
    fault: str | None = "the run has no source, so send a picture"

    def __init__(self) -> None:
        self._closed = threading.Event()

    def frames(self) -> Iterator[Frame]:
        self._closed.wait()
        yield from ()

    def close(self) -> None:
        self._closed.set()
