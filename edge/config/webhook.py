"""The `webhook` section. Its address and its headers may hold secrets, so no message shows them."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr

from edge.config.fields import ClassList, Secret, Section, is_off
from edge.config.mqtt import MAX_QUEUE_EVENTS
from edge.config.watching import Share

RESERVED_HEADERS = ("content-length", "transfer-encoding")


def _url(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    try:
        url = urlsplit(text)
        is_usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_usable = False
    if not (is_usable and text.isprintable()):
        raise ValueError("write an address that begins with http:// or https:// and a host")
    return SecretStr(text)


def _headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for number, (name, value) in enumerate(headers.items(), 1):
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or name.lower() in RESERVED_HEADERS:
            raise ValueError(f"header {number} does not have a name that can be sent")
        if not value.get_secret_value().isprintable():
            raise ValueError(f"the value of {name} must be one line of text")
    return headers


def _picture(choice: object) -> object:
    word = str(choice).strip().casefold()
    return "off" if is_off(choice) else "json" if word in ("on", "yes", "true") else word


class WebhookConfig(Section):
    model_config = ConfigDict(hide_input_in_errors=True)
    shorthand = "url"

    url: Annotated[Secret, AfterValidator(_url)]
    labels: ClassList = ()  # If none is given, every event is posted.
    min_confidence: Share = 0.0
    headers: Annotated[dict[str, Secret], AfterValidator(_headers)] = Field(default_factory=dict)
    picture: Annotated[Literal["off", "json", "body"], BeforeValidator(_picture)] = "off"
    queue: int = Field(10_000, ge=1, le=MAX_QUEUE_EVENTS)

    @property
    def host(self) -> str:
        """This is all of the address that may be shown."""
        return urlsplit(self.url.get_secret_value()).hostname or ""
