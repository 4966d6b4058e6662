"""Tells systemd that the service is ready, alive or stopping, as sd_notify(3) describes."""

import logging
import math
import os
import socket
import time

log = logging.getLogger(__name__)

PINGS_PER_DEADLINE = 4  # a late or lost ping must not end the service


class Notifier:
    """Does nothing outside a service of `Type=notify`. It never blocks and never raises."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._ping_every_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 / PINGS_PER_DEADLINE
        self._next_ping_s = -math.inf if self._ping_every_s else math.inf
        self._warned = False

    def ready(self) -> None:
        """The engine is built and the loop is about to run. The watchdog starts here."""
        self._send(b"READY=1")

    def alive(self) -> None:
        """Call on every turn of the loop, so that a stuck loop stops the pings."""
        now_s = time.monotonic()
        if now_s >= self._next_ping_s:
            self._next_ping_s = now_s + self._ping_every_s
            self._send(b"WATCHDOG=1")

    def stopping(self) -> None:
        self._send(b"STOPPING=1")

    def _send(self, message: bytes) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message, socket.MSG_DONTWAIT, self._address)
        except OSError as error:
            if not self._warned:
                log.warning("Cannot notify systemd: %s.", error.strerror or error)
            self._warned = True
