"""The config sections of the outputs that lie on the device itself."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated

from pydantic import ConfigDict, Field, SecretStr, field_validator, model_validator

from edge.config.fields import ConfigPath, FromEnvironment, OrOff, Secret, Section
from edge.core.span import Span

TOKEN_VARIABLE = "EDGE_WEB_TOKEN"
MAX_CAP_MB = 10**8  # 100 TB

Megabytes = Annotated[float, Field(gt=0, le=MAX_CAP_MB)]


class OutputConfig(Section):
    shorthand = "path"

    path: ConfigPath
    max_mb: Megabytes = 500  # the file and its rotated copies together
    files: int = Field(5, ge=2, le=1000)

    @property
    def descriptor(self) -> int | None:
        """1 or 2 if the path leads to standard output or error, under whatever name."""
        for standard in (1, 2):
            with suppress(OSError):
                if self.path.name == "-" or os.path.samestat(self.path.stat(), os.fstat(standard)):
                    return standard
        return None


class SnapshotsConfig(Section):
    shorthand = "folder"

    folder: ConfigPath
    max_mb: Megabytes = 500
    annotate: bool = False  # save the whole picture with the box and label, in place of the crop


class VideoConfig(Section):
    shorthand = "folder"

    folder: ConfigPath
    max_mb: float = Field(2000, ge=10, le=MAX_CAP_MB)  # the encoder would overshoot a smaller cap
    frames_per_s: int = Field(15, ge=1, le=60)
    font: ConfigPath | None = None


class HistoryConfig(Section):
    shorthand = "folder"

    folder: ConfigPath
    max_mb: float = Field(5000, ge=10, le=MAX_CAP_MB)
    max_age: Annotated[str | None, OrOff] = None

    @property
    def max_age_s(self) -> float | None:
        return Span.parse(self.max_age).duration_s if self.max_age else None

    @field_validator("max_age")
    @classmethod
    def _check_age(cls, age: str | None) -> str | None:
        if age and not Span.parse(age).duration_s:
            raise ValueError(f"give it a unit, as in {age}d")
        return age


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def _split(address: str) -> tuple[str, int]:
    parts = re.fullmatch(r"(?:(?:\[([\w:.%]+)\]|([\w.-]+)):)?([0-9]{1,5})", address.strip(), re.A)
    if not parts or int(parts[3]) > 65535:
        # The value is not repeated, since a pasted URL may hold a password.
        raise ValueError("write HOST:PORT, such as 127.0.0.1:8080, with a port up to 65535")
    return parts[1] or parts[2] or "127.0.0.1", int(parts[3])


def _token_from_environment() -> SecretStr | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    return SecretStr(token) if token else None


class WebConfig(Section):
    model_config = ConfigDict(hide_input_in_errors=True)
    shorthand = "address"

    address: Annotated[str, FromEnvironment]
    token: Secret | None = Field(default_factory=_token_from_environment)

    @property
    def host(self) -> str:
        return _split(self.address)[0]

    @property
    def port(self) -> int:
        return _split(self.address)[1]

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str) -> str:
        _split(address)
        return address

    @model_validator(mode="after")
    def _check_token(self) -> "WebConfig":
        if self.token is not None and not self.token.get_secret_value().strip():
            raise ValueError("the token is empty")
        if self.token is None and not is_loopback(self.host):
            raise ValueError(
                f"{self.host} would show the camera to other machines, so it needs a token. "
                f"Set {TOKEN_VARIABLE} or the key web.token, or use 127.0.0.1:{self.port}"
            )
        return self
