"""A thread that does one job in turns."""

import logging
import threading
from collections.abc import Callable

from edge.store.history import HistoryUnavailableError

log = logging.getLogger(__name__)

IDLE_S = 1.0  # Events wait this long for a commit, and so does what another process has changed.
AFTER_BUG_S = 600.0  # A fault that nobody foresaw is logged no more often than this.


class Worker:
    """Calls `turn` again and again. Each turn returns how long to rest before the next."""

    def __init__(self, name: str, turn: Callable[[], float]) -> None:
        self._turn = turn
        self._changed = threading.Condition()
        self._begun = self._ended = self._wanted = 0  # These count turns.
        self._is_closing = False
        self._thread = threading.Thread(target=self._work, name=f"edge-{name}", daemon=True)
        self._thread.start()

    def wake(self, wait_s: float = 0.0) -> bool:
        """Begin a turn as soon as may be, and say whether it ended within `wait_s`."""
        with self._changed:
            self._wanted = wanted = self._begun + 1
            self._changed.notify_all()
            return self._changed.wait_for(lambda: self._ended >= wanted or self._is_closing, wait_s)

    def close(self, wait_s: float) -> bool:
        """End after the present turn. A thread that is stuck is left behind, and this says so."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        self._thread.join(wait_s)
        return not self._thread.is_alive()

    def _work(self) -> None:
        rest_s = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._wanted > self._begun or self._is_closing, rest_s
                )
                if self._is_closing:
                    return
                self._begun += 1
            try:
                rest_s = self._turn()
            except HistoryUnavailableError:  # The writer meets the same fault, and reports it.
                rest_s = IDLE_S
            except Exception:
                log.exception("The thread %s has failed, and will try again.", self._thread.name)
                rest_s = AFTER_BUG_S
            with self._changed:
                self._ended += 1
                self._changed.notify_all()
