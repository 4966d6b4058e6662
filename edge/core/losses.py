"""How every output counts what it could not deliver, and says so without flooding the log."""

import logging
import math
import threading
import time

log = logging.getLogger(__name__)

QUIET_S = 600.0  # a disk that stays full costs the journal six lines an hour


class Losses:
    """One output's losses. Safe from any thread."""

    def __init__(self, output: str) -> None:
        self.count = 0
        self.fault: str | None = None  # the cause of the last loss, until the next success
        self._output = output
        self._lock = threading.Lock()
        self._warned_s = -math.inf
        self._warning_stands = False

    def add(self, cause: str | Exception, count: int = 1) -> None:
        """Count a loss, and warn unless that was done a short while ago."""
        self.fault = reason = str(getattr(cause, "strerror", None) or cause).rstrip(".")
        with self._lock:
            self.count += count
            if time.monotonic() - self._warned_s < QUIET_S:
                return
            self._warned_s, self._warning_stands = time.monotonic(), True
        log.warning("Cannot write %s: %s. Lost so far: %d.", self._output, reason, self.count)

    def delivered(self) -> None:
        """Note a success, which ends a standing warning."""
        self.fault = None
        if self._warning_stands:
            self._warning_stands = False
            log.info("Writing %s again. Lost so far: %d.", self._output, self.count)
