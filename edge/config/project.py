"""What a Camtrap DP package needs, and only the person who placed the cameras knows."""

import json
import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, Field, PlainValidator, StringConstraints

from edge.config.fields import Section

DESIGNS = Literal[
    "simpleRandom",
    "systematicRandom",
    "clusteredRandom",
    "experimental",
    "targeted",
    "opportunistic",
]


def _zone(text: str) -> tzinfo:
    try:
        if offset := re.fullmatch(r"(?:UTC)?([+-])([0-9]{1,2}):?([0-9]{2})?", str(text).strip()):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(size if offset[1] == "+" else -size)
        return ZoneInfo(str(text).strip())
    except (ValueError, OSError, ZoneInfoNotFoundError):
        raise ValueError("write an offset such as +01:00, or a zone such as Europe/Paris") from None


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Degrees = Annotated[
    float, BeforeValidator(lambda x: x.replace(",", ".") if isinstance(x, str) else x)
]


class Deployment(Section):
    latitude: Annotated[Degrees, Field(ge=-90, le=90)]
    longitude: Annotated[Degrees, Field(ge=-180, le=180)]
    start: datetime | None = None
    end: datetime | None = None


class Licenses(Section):
    """Each is a licence's SPDX name, such as CC-BY-4.0."""

    data: Text | None = None
    media: Text | None = None


class Project(Section):
    title: Text
    contact: Text
    sampling_design: DESIGNS
    time_zone: Annotated[tzinfo, PlainValidator(_zone)] | None = None  # of times that have none
    licenses: Licenses = Licenses()
    cameras: dict[str, Deployment]
    labels: dict[str, Text | None] = Field(default_factory=dict)


def template(cameras: Iterable[str], labels: Iterable[str]) -> str:
    def quoted(name: str) -> str:
        return json.dumps(name, ensure_ascii=False)

    return "\n".join(
        [
            "title:",
            "contact:           # a person or an organisation",
            "sampling_design:   # such as targeted, opportunistic or systematicRandom",
            "time_zone:         # of the cameras' clocks, such as +01:00 or Europe/Paris",
            "licenses:          # GBIF takes data under CC0-1.0, CC-BY-4.0 or CC-BY-NC-4.0",
            "  data:",
            "  media:",
            "cameras:",
            *(f"  {quoted(camera)}:\n    latitude:\n    longitude:" for camera in cameras),
            "labels:            # a scientific name, or animal, human, vehicle or blank",
            *(f"  {quoted(label)}:" for label in labels),
        ]
    )
