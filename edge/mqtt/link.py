"""A device's standing connection, which paho keeps up on a thread of its own."""

import logging
import random
import socket
import ssl
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from edge.mqtt.connection import (
    KEEPALIVE_S,
    client_options,
    configure,
    why_closed,
    why_failed,
)
from edge.mqtt.topics import Topics

log = logging.getLogger(__name__)

ONLINE, OFFLINE = "online", "offline"
FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 15.0
STEADY_S = 60.0  # Two namesakes that retry in turn never keep a connection this long.
BRIEF_CONNECTIONS = 3  # This many in a row suggest a namesake, which the broker swaps us for.


class Link(Client):
    """After each new connection, paho sends again whatever the broker did not acknowledge.

    `on_change` is called on paho's thread, with whether the broker is now there.
    """

    def __init__(
        self, topics: Topics, tls: ssl.SSLContext | None, on_change: Callable[[bool], None]
    ) -> None:
        # With a fixed id, the broker drops the connection from before a power cut, whose last
        # will would otherwise come late and mark a working device as offline.
        super().__init__(client_id=topics.device_id, **client_options(topics.config))
        configure(self, topics.config, tls)
        self.will_set(topics.availability, OFFLINE, qos=1, retain=True)
        jitter = random.uniform(1, 1.5)  # It keeps a fleet from coming back all at once.
        self.reconnect_delay_set(jitter * FIRST_RETRY_S, jitter * LONGEST_RETRY_S)  # type: ignore[arg-type]
        self.on_connect, self.on_disconnect = self._welcomed, self._dropped
        self.on_connect_fail = lambda *_: self._failed(why_failed(topics.config, sys.exc_info()[1]))
        self._topics, self._on_change = topics, on_change
        self._welcome: ReasonCode | None = None
        self._began_s, self._brief_connections = 0.0, 0
        self._told: set[str] = set()
        self._has_left = False

    def loop_forever(
        self, timeout: float = 1.0, retry_first_connection: bool = True
    ) -> MQTTErrorCode:
        """This is paho's thread, which would end at the first malformed packet."""
        config = self._topics.config
        while not self._has_left:
            try:
                self.connect_async(config.host, config.broker_port, KEEPALIVE_S)
                super().loop_forever(timeout, retry_first_connection)
            except Exception as error:
                self._failed(why_failed(config, error))
            self.hang_up()
            if not self._has_left:
                time.sleep(FIRST_RETRY_S)
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def hang_up(self) -> None:
        """Break the connection, so that paho makes another."""
        if isinstance(open_socket := self.socket(), socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(open_socket, socket.SHUT_RDWR)

    def leave(self) -> None:
        """End for good, and have the broker send the last will."""
        self._has_left = True
        if self._topics.config.protocol == "5":
            self.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
        else:
            self.hang_up()  # In 3.1.1 any goodbye cancels the will.
            self.disconnect()

    def tell(self, level: int, news: str) -> None:
        """Say each thing once in an outage, which may last for months."""
        if news not in self._told:
            self._told.add(news)
            config = self._topics.config
            log.log(level, "MQTT broker %s:%d: %s.", config.host, config.broker_port, news)

    def _welcomed(self, _client: Client, _data: Any, _flags: Any, code: Any, _more: Any) -> None:
        self._welcome, self._began_s = code, time.monotonic()
        if self._has_left:
            self.leave()
        elif not code.is_failure:
            self.tell(logging.INFO, f"connected, publishing under {self._topics.device}/")
            self._on_change(True)

    def _dropped(self, *_: Any) -> None:
        welcome, self._welcome = self._welcome, None
        if welcome is not None and not welcome.is_failure and not self._has_left:
            self._judge(time.monotonic() - self._began_s)
        self._failed(why_closed(self._topics.config, welcome))

    def _failed(self, cause: str) -> None:
        if self._has_left:
            self.disconnect()  # A try that was under way has undone the first one.
        else:
            self.tell(logging.WARNING, f"{cause}. Events wait while it is tried again")
            self._on_change(False)

    def _judge(self, lasted_s: float) -> None:
        """A connection's end begins a new outage, unless they keep ending."""
        self._brief_connections = self._brief_connections + 1 if lasted_s < STEADY_S else 0
        if self._brief_connections < BRIEF_CONNECTIONS:
            self._told.clear()
        else:
            hint = f"if another device is called {self._topics.config.device!r}, set mqtt.device"
            self.tell(logging.WARNING, f"it keeps dropping the connection; {hint}")
