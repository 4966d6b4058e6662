"""The keys that say what a camera watches for. They stand at the top level, or under a camera."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from edge.config.fields import Section
from edge.core.errors import suggest
from edge.core.limits import MAX_POLYGON_CORNERS, MAX_POLYGONS, MIN_OBJECT_AREA
from edge.core.pictures import Region
from edge.core.records import DEFAULT_MIN_AREA, Polygon

GATES = ("on", "off", "objects", "request")


def _region(edges: Any) -> Region:
    try:
        left, top, right, bottom = map(float, [edges] if isinstance(edges, str) else edges)
    except (TypeError, ValueError):
        raise ValueError("write four fractions, as in [left, top, right, bottom]") from None
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError("the edges are fractions from 0 to 1, with left < right and top < bottom")
    return Region(left, top, right, bottom)


def _gate(mode: Any) -> bool | str:
    if (word := str(mode).strip().casefold()) in ("objects", "request"):
        return word
    try:
        return TypeAdapter(bool).validate_python(mode)
    except ValidationError:
        nearest = suggest(str(mode), GATES)
        raise ValueError(f"write on, off, objects or request, not {mode!r}.{nearest}") from None


def _polygons(polygons: Any) -> tuple[Polygon, ...]:
    if not isinstance(polygons, list | tuple):
        raise ValueError("write a list of polygons, as in [[[0, 0], [0.5, 0], [0, 0.5]]]")
    if polygons and _is_corner(polygons[0]):
        polygons = [polygons]  # a lone polygon needs no list around it
    if len(polygons) > MAX_POLYGONS:
        raise ValueError(f"there are more than {MAX_POLYGONS} polygons")
    return tuple(_polygon(number, corners) for number, corners in enumerate(polygons, 1))


def _is_corner(value: Any) -> bool:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return is_pair and not any(isinstance(each, list | tuple | dict) for each in value)


def _polygon(number: int, corners: Any) -> Polygon:
    if not (isinstance(corners, list | tuple) and all(map(_is_corner, corners))):
        raise ValueError(f"write polygon {number} as its corners: [[x, y], [x, y], [x, y]]")
    if not 3 <= len(corners) <= MAX_POLYGON_CORNERS:
        raise ValueError(
            f"polygon {number} has {len(corners)} corners, and needs 3 to {MAX_POLYGON_CORNERS}"
        )
    try:
        return _CORNERS.validate_python(corners)
    except ValidationError as error:
        raise ValueError(
            f"the corners of polygon {number} are fractions of the picture from 0 to 1, "
            f"not {error.errors()[0]['input']!r}"
        ) from None


Share = Annotated[float, Field(ge=0, le=1)]
Area = Annotated[float, Field(ge=MIN_OBJECT_AREA, le=1)]
_CORNERS = TypeAdapter(tuple[tuple[Share, Share], ...])


class Watching(Section):
    region: Annotated[Region, BeforeValidator(_region)] = Region()
    gate: Annotated[bool | Literal["objects", "request"], BeforeValidator(_gate)] = True
    card: bool = False
    verify_tls: bool = True
    min_area: Area = DEFAULT_MIN_AREA
    max_area: Area = 1.0
    ignore: Annotated[tuple[Polygon, ...], BeforeValidator(_polygons)] = ()

    @property
    def is_gated(self) -> bool:
        """Whether a video's events come from watching it for visits."""
        return self.gate in (True, "objects")
