"""The `mqtt` section: the broker, the names in topics, Home Assistant and the fleet."""

import re
import socket
from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from edge.config.fields import ConfigPath, FromEnvironment, OrOff, Secret, Section

PLAIN_PORT = 1883
TLS_PORT = 8883
MAX_QUEUE_EVENTS = 1_000_000


def _host(text: str) -> str:
    # The message leaves the text out: people paste URLs here, with their password in them.
    if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", text):
        try:
            ip_address(text)
        except ValueError:
            raise ValueError(
                "write only the broker's name or address, such as broker.lan; "
                "port, tls, username and password have their own keys"
            ) from None
    return text


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)*", text):
        raise ValueError("write letters, digits, '.', '_' and '-', with one '/' between levels")
    return text


def _protocol(version: object) -> str:
    text = str(version).strip().lower().removeprefix("v")
    return {"5.0": "5", "311": "3.1.1"}.get(text, text)


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), FromEnvironment
]
Prefix = Annotated[Name, AfterValidator(_prefix)]


class FleetConfig(Section):
    """Devices whose sites are alike share their priors under one group's name."""

    shorthand = "group"

    group: Name
    publish: bool = True
    start: bool = True


class MqttConfig(Section):
    shorthand = "host"

    host: Annotated[Name, AfterValidator(_host)]
    port: int | None = Field(None, ge=1, le=65_535)
    protocol: Annotated[Literal["5", "3.1.1"], BeforeValidator(_protocol)] = "5"
    username: Secret | None = None
    password: Secret | None = None
    tls: bool | None = None
    ca_file: ConfigPath | None = None
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
    device: Name = Field(default_factory=socket.gethostname)
    prefix: Prefix = "edge"
    queue: int = Field(10_000, ge=1, le=MAX_QUEUE_EVENTS)
    discovery: bool = True
    discovery_prefix: Prefix = "homeassistant"
    pictures: bool = False  # The latest crop is sent only with discovery.
    teach: bool = False
    classify: bool = False
    fleet: Annotated[FleetConfig | None, OrOff] = None

    @model_validator(mode="after")
    def _consistent(self) -> "MqttConfig":
        if self.password is not None and self.username is None:
            raise ValueError("password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("tls is off, so ca_file and cert_file would not be used")
        return self

    @property
    def encrypted(self) -> bool:
        """Unless `tls` says otherwise, a certificate or the usual TLS port turns it on."""
        if self.tls is not None:
            return self.tls
        return bool(self.ca_file or self.cert_file) or self.port == TLS_PORT

    @property
    def broker_port(self) -> int:
        return self.port or (TLS_PORT if self.encrypted else PLAIN_PORT)
