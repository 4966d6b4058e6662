"""What the gate asks of a finder. `find/` holds the one that compares frames with a background."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from edge.core.pictures import Region
from edge.core.records import DEFAULT_MIN_AREA, Frame, Polygon
from edge.visits.detection import Detection
from edge.visits.grid import Grid


@dataclass(frozen=True)
class Search:
    """Where to look, and for how small a thing."""

    region: Region = field(default_factory=Region)
    ignore: Sequence[Polygon] = ()  # The corners are in fractions of the whole picture.
    min_area: float = DEFAULT_MIN_AREA  # A thing's box must cover this share of the region.


class Findings(NamedTuple):
    """What a finder saw in one frame."""

    grid: Grid
    detections: Sequence[Detection] = ()
    is_new_view: bool = False  # Nothing in this frame can be matched with the frames before it.
    fault: str | None = None  # This tells the user why nothing can be found for now.


class Finder(Protocol):
    """Finds the things in the frames of one camera."""

    def find(self, frame: Frame, search: Search, step_s: float) -> Findings:
        """`step_s` is the time since the last call. `search` may differ from that call's."""
