"""The kinds of value that config sections are made of."""

import os
import re
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from edge.core.address import kind_of


class Section(BaseModel):
    """A group of keys. The YAML arrives as text, and the annotations give it its types."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    shorthand: ClassVar[str | None] = None  # the key that a bare value stands for

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, keys: object) -> object:
        if isinstance(keys, dict):
            return {
                key.lower(): value
                for key, value in keys.items()
                if value is not None or key.lower() not in cls.model_fields  # empty is the default
            }
        return {cls.shorthand: keys} if cls.shorthand and isinstance(keys, str) else keys


def is_off(value: object) -> bool:
    return str(value).strip().casefold() in ("off", "no", "false", "none")


def is_address(path: Path) -> bool:
    """A camera's address may hold a password, so it must not be shown as a path would be."""
    return kind_of(str(path)) in ("stream", "pipeline")


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """A path in the file is relative to the file. One in a flag stays as it was typed."""
    context = info.context or {}
    folder = Path() if info.field_name in context.get("flags", ()) else context.get("folder", "")
    return Path(folder, os.path.expanduser(path))  # noqa: PTH111 (Path's raises on "~notes.txt")


def _from_environment(text: object) -> object:
    def value(name: re.Match[str]) -> str:
        if name[1] not in os.environ:
            raise ValueError(f"the environment variable {name[1]} is not set")
        return os.environ[name[1]]

    return re.sub(r"\$\{(\w+)\}", value, text) if isinstance(text, str) else text


def _is_on(value: object) -> bool:
    return str(value).strip().casefold() in ("on", "yes", "true", "")


def _or_off(value: object) -> object:
    if _is_on(value):
        raise ValueError(f"write off, or its value in place of {str(value)!r}")
    return None if is_off(value) else value


def _path(text: object) -> object:
    if _is_on(text) or is_off(text):
        raise ValueError(f"give a path in place of {str(text)!r}")
    if isinstance(text, str | Path) and is_address(Path(text)):
        raise ValueError("give a path here. A camera's address is a source")
    return text


FromEnvironment = BeforeValidator(_from_environment)
"""Reads `${NAME}` from the environment."""

OrOff = BeforeValidator(_or_off)
"""Makes `off` mean None, so that `state: off` is no folder and `fleet: off` no group."""

AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
"""Lets one of a few fixed words be typed in any letter case."""

ConfigPath = Annotated[Path, BeforeValidator(_path), FromEnvironment, AfterValidator(beside_config)]

Secret = Annotated[SecretStr, FromEnvironment]
"""Text that is never printed."""

ClassList = Annotated[tuple[str, ...], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
"""The names of classes. A lone one needs no list around it."""
