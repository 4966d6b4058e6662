"""One connection to the broker, driven by one thread, with its failures put in users' words."""

import os
import ssl
import time
from collections import deque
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
POLL_S = 0.02  # the longest that a new event waits for the connection's thread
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


class BrokerConnection:
    """Connects on creation. Nothing else happens between calls to `poll`.

    It is never reopened: what the broker did not acknowledge is the caller's to send again.
    MQTT 5 is the default, because in 3.1.1 a broker acknowledges even what it refuses.
    """

    def __init__(
        self,
        config: MqttConfig,
        tls: ssl.SSLContext | None,
        client_id: str = "",
        will: tuple[str, str] | None = None,
    ) -> None:
        self.received: deque[MQTTMessage] = deque()
        self.answers: dict[int, ReasonCode] = {}  # by the id that a request returned
        self._config, self._is_mqtt_5 = config, config.protocol == "5"
        self._welcome: ReasonCode | None = None
        self._client = self._new_client(client_id)
        if tls:
            self._client.tls_set_context(tls)
        if will:
            self._client.will_set(*will, qos=1, retain=True)
        try:
            self._open()
        except BrokerError:
            self.close()
            raise

    def publish(
        self, topic: str, payload: str | bytes, *, retain: bool = False, expiry_s: int = 0
    ) -> int:
        properties = None
        if expiry_s and self._is_mqtt_5:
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
            raise BrokerError(
                f"its answer is not MQTT {self._config.protocol} ({error!r})"
            ) from error
        if failed:
            raise BrokerError(self._why_closed())

    def close(self) -> None:
        """Leave, and have the broker send the last will at once."""
        if self._is_mqtt_5:  # in 3.1.1 any goodbye cancels the will
            self._client.disconnect(
                ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message")
            )
        if open_socket := self._client.socket():  # a frozen broker has not taken the goodbye
            with suppress(OSError):
                open_socket.close()
        # paho closes its other sockets only when it is freed, which its callbacks would put off.
        del self._client

    def _new_client(self, client_id: str) -> Client:
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTv5 if self._is_mqtt_5 else MQTTv311,
            reconnect_on_failure=False,
        )
        client.connect_timeout = CONNECT_TIMEOUT_S
        client.max_inflight_messages = MAX_IN_FLIGHT
        if username := self._config.username:
            # As bytes, since paho's own error for one that is not UTF-8 would quote it.
            secret = self._config.password
            password: Any = secret and os.fsencode(secret.get_secret_value())
            client.username_pw_set(username.get_secret_value(), password or None)
        client.on_connect = self._on_connect
        client.on_message = lambda _client, _data, message: self.received.append(message)
        client.on_publish = client.on_subscribe = client.on_unsubscribe = self._on_answer
        return client

    def _open(self) -> None:
        try:
            self._client.connect(self._config.host, self._config.broker_port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(
                f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
                "check mqtt.ca_file, mqtt.host and this device's clock"
            ) from error
        except (ssl.SSLError, ConnectionResetError) as error:
            raise BrokerError(self._why_closed()) from error
        except (OSError, UnicodeError) as error:
            raise BrokerError(getattr(error, "strerror", None) or "it does not answer") from error
        deadline_s = time.monotonic() + CONNECT_TIMEOUT_S
        while not self._client.is_connected():
            if time.monotonic() > deadline_s:
                raise BrokerError("it does not answer")
            self.poll()

    def _why_closed(self) -> str:
        if self._welcome is None:
            return (
                "it hung up before the login; "
                "check mqtt.port, mqtt.tls, mqtt.protocol and mqtt.cert_file"
            )
        if self._welcome.getName() in ("Not authorized", "Bad user name or password"):
            return "it refused the login; check mqtt.username and mqtt.password"
        if self._welcome.is_failure:
            hint = "; if it has no MQTT 5, set mqtt.protocol to 3.1.1" * self._is_mqtt_5
            return f"it refused the connection ({self._welcome}){hint}"
        return "the connection was lost"

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, code: Any, _more: Any) -> None:
        self._welcome = code

    def _on_answer(self, _client: Client, _data: Any, request: int, code: Any, _more: Any) -> None:
        codes = code if isinstance(code, list) else [code]
        self.answers[request] = codes[0] if codes else ReasonCode(PacketTypes.UNSUBACK)
