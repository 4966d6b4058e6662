"""How far an output has come through the history, so that a restart loses none of its events."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from edge.core.errors import EdgeError
from edge.recorder.recorder import Recorder
from edge.store.history import queries


class HistoryBacklog:
    """Keeps the position that was sent and, once a run has ended, the last one that it owed.

    What a run without this output stores afterwards is therefore never sent.
    """

    def __init__(self, recorder: Recorder, output: str) -> None:
        self._recorder, self._history, self._key = recorder, recorder.history, f"sent/{output}"
        self._sent = self._owed = 0
        with suppress(EdgeError):  # The history reports its own faults.
            newest = queries.position(self._history)
            self._sent, owed = self._history.setting(self._key) or (newest, newest)
            self._owed = newest if owed is None else min(owed, newest)
            if self._sent >= self._owed:
                self._sent = newest
            self._history.store_setting(self._key, (self._sent, None))

    def unsent(self) -> Iterator[dict[str, Any]]:
        with suppress(EdgeError):
            for position, fields in queries.announced_after(self._history, self._sent):
                if position > self._owed:
                    return
                yield fields

    def picture(self, event_id: str) -> bytes:
        with suppress(EdgeError):
            return queries.picture(self._history, event_id) or b""
        return b""

    def mark(self, event_id: str) -> None:
        self._recorder.flush()
        with suppress(EdgeError):  # If the event has been deleted, the next one is marked.
            self._sent = max(self._sent, queries.position(self._history, event_id))
            self._history.store_setting(self._key, (self._sent, None), durable=False)

    def close(self, all_sent: bool) -> None:
        self._recorder.flush()
        with suppress(EdgeError):
            owed = queries.position(self._history)
            self._history.store_setting(self._key, (owed if all_sent else self._sent, owed))
