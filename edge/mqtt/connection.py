"""Connecting to the broker, with each failure put in users' words."""

import os
import ssl
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge.config.mqtt import MqttConfig
from edge.core.errors import InputError

KEEPALIVE_S = 30  # the broker sends the last will after one and a half of these in silence
CONNECT_TIMEOUT_S = 5.0
READ_TIMEOUT_S = 10.0
QUIET_S = 0.3  # Some brokers look up retained messages beside their other work.
POLL_S = 0.02
MAX_IN_FLIGHT = 10  # the least that common brokers take unacknowledged (HiveMQ's default)


class BrokerError(Exception):
    """The broker cannot be reached, has refused us or has gone. It is worth trying again."""


def tls_context(config: MqttConfig) -> ssl.SSLContext | None:
    """Always checks the broker's certificate and its name. There is no insecure mode."""
    if not config.encrypted:
        return None
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise _unusable(f"mqtt.ca_file {config.ca_file}", "a PEM certificate", error) from error
    if config.cert_file:
        try:
            # Without a password here, OpenSSL would wait for one on the terminal.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            files = f"mqtt.cert_file {config.cert_file} with {config.key_file or 'no key_file'}"
            raise _unusable(files, "a PEM certificate and its unencrypted key", error) from error
    return context


def _unusable(files: str, wanted: str, error: OSError) -> InputError:
    cause = f"expected {wanted}" if isinstance(error, ssl.SSLError) else error.strerror
    return InputError(f"Cannot use {files}: {cause}.")


def client_options(config: MqttConfig) -> dict[str, Any]:
    """MQTT 5 is the default, because in 3.1.1 a broker acknowledges even what it refuses."""
    protocol = MQTTv5 if config.protocol == "5" else MQTTv311
    return {"callback_api_version": CallbackAPIVersion.VERSION2, "protocol": protocol}


def configure(client: Client, config: MqttConfig, tls: ssl.SSLContext | None) -> None:
    client.connect_timeout = CONNECT_TIMEOUT_S
    client.max_inflight_messages = MAX_IN_FLIGHT
    if tls:
        client.tls_set_context(tls)
    if username := config.username:
        # The password goes as bytes, since paho's error for one that is not UTF-8 would quote it.
        password: Any = config.password and os.fsencode(config.password.get_secret_value())
        client.username_pw_set(username.get_secret_value(), password or None)


def first_code(codes: ReasonCode | list[ReasonCode]) -> ReasonCode:
    if isinstance(codes, list):
        return codes[0] if codes else ReasonCode(PacketTypes.UNSUBACK)
    return codes


def why_failed(config: MqttConfig, error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
            "check mqtt.ca_file, mqtt.host and this device's clock"
        )
    if isinstance(error, ssl.SSLError | ConnectionResetError | BrokenPipeError):
        return why_closed(config, None)
    if isinstance(error, OSError | UnicodeError):
        return getattr(error, "strerror", None) or "it does not answer"
    return f"its answer is not MQTT {config.protocol} ({error!r})"


def why_closed(config: MqttConfig, welcome: ReasonCode | None) -> str:
    """`welcome` is the broker's answer to the login, if it gave one."""
    if welcome is None:
        keys = "mqtt.port, mqtt.tls, mqtt.protocol and mqtt.cert_file"
        return f"it hung up before the login; check {keys}"
    if welcome.getName() in ("Not authorized", "Bad user name or password"):
        return "it refused the login; check mqtt.username and mqtt.password"
    if welcome.is_failure:
        hint = "; if it has no MQTT 5, set mqtt.protocol to 3.1.1" if config.protocol == "5" else ""
        return f"it refused the connection ({welcome}){hint}"
    return "the connection was lost"


class BrokerConnection:
    """For one short exchange. It connects on creation, and acts only during calls to `poll`."""

    def __init__(self, config: MqttConfig, tls: ssl.SSLContext | None) -> None:
        self.received: deque[MQTTMessage] = deque()
        self.answers: dict[int, ReasonCode] = {}  # The key is the id that a request returned.
        self._config = config
        self._welcome: ReasonCode | None = None
        self._client = Client(**client_options(config), reconnect_on_failure=False)
        configure(self._client, config, tls)
        self._client.on_connect = self._on_connect
        self._client.on_message = lambda _client, _data, message: self.received.append(message)
        self._client.on_publish = self._on_answer
        self._client.on_subscribe = self._client.on_unsubscribe = self._on_answer
        try:
            self._open()
        except BrokerError:
            self.close()
            raise

    def publish(
        self, topic: str, payload: str | bytes, *, retain: bool = False, expiry_s: int = 0
    ) -> int:
        properties = None
        if expiry_s and self._config.protocol == "5":
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = expiry_s
        return self._client.publish(topic, payload, 1, retain, properties).mid

    def subscribe(self, topic: str, qos: int = 0) -> int:
        return self._client.subscribe(topic, qos)[1] or 0

    def unsubscribe(self, topic: str) -> int:
        return self._client.unsubscribe(topic)[1] or 0

    def poll(self) -> None:
        """Send what is waiting and take in what has come, waiting at most `POLL_S` for it."""
        try:
            failed = self._client.socket() is None or self._client.loop(POLL_S)
        except Exception as error:  # paho lets out whatever a malformed packet causes
            raise BrokerError(why_failed(self._config, error)) from error
        if failed:
            raise BrokerError(why_closed(self._config, self._welcome))

    def retained(self, topics: list[str]) -> Iterator[MQTTMessage]:
        """MQTT does not mark the last of these, but a later request is answered after it."""
        subscriptions = {topic: self.subscribe(topic) for topic in topics}
        marker = self.unsubscribe(f"{topics[0]}/end")
        busy_s = time.monotonic()
        deadline_s = busy_s + READ_TIMEOUT_S
        while time.monotonic() < min(deadline_s, busy_s + QUIET_S):
            self.poll()
            while self.received:
                if (message := self.received.popleft()).retain:
                    yield message
                    busy_s = time.monotonic()
            if marker not in self.answers:
                busy_s = time.monotonic()
        for topic, request in subscriptions.items():
            if (code := self.answer_to(request, deadline_s)).is_failure:
                raise BrokerError(f"it refused to send {topic} ({code})")

    def answer_to(self, request: int, deadline_s: float) -> ReasonCode:
        while request not in self.answers:
            if time.monotonic() > deadline_s:
                raise BrokerError("it does not answer")
            self.poll()
        return self.answers[request]

    def close(self) -> None:
        self._client.disconnect()
        if open_socket := self._client.socket():  # A frozen broker has not taken the goodbye.
            with suppress(OSError):
                open_socket.close()
        # paho closes its other sockets only when it is freed, which its callbacks would put off.
        del self._client

    def _open(self) -> None:
        try:
            self._client.connect(self._config.host, self._config.broker_port, KEEPALIVE_S)
        except (OSError, UnicodeError) as error:
            raise BrokerError(why_failed(self._config, error)) from error
        deadline_s = time.monotonic() + CONNECT_TIMEOUT_S
        while not self._client.is_connected():
            if time.monotonic() > deadline_s:
                raise BrokerError("it does not answer")
            self.poll()

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, code: Any, _more: Any) -> None:
        self._welcome = code

    def _on_answer(self, _client: Client, _data: Any, request: int, code: Any, _more: Any) -> None:
        self.answers[request] = first_code(code)
