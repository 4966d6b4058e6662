"""What the follower knows of one thing, and hands to the chooser."""

import math
from dataclasses import dataclass

from edge.core.pictures import Region
from edge.visits.boxes import Box
from edge.visits.detection import Detection
from edge.visits.direction import heading_of, travel
from edge.visits.grid import Grid

CONFIRM_S = 0.19  # A thing keeps its course for this long. A raindrop is elsewhere in each frame.
STEADY_FIT = 0.25  # A box that overlaps its prediction this much has kept its course.
SMOOTH_S, SMOOTH_FIT = 0.45, 0.55  # No insect glides for this long, and this close to its course.
SWAY_CELLS, LULL_S = 12, 1.0  # Leaves in the wind neither travel this far nor rest for this long.
SETTLE_S = 0.3  # This is longer than a turn of direction, and shorter than a person's pause.
SLOW_STEP_S = 0.9  # When frames are this far apart, one frame is all that a visit may get.
VELOCITY_MEMORY_S = 0.15  # This evens out the rounding of boxes to cells, and still follows a turn.
MAX_LOST_S = 2.0  # A walker passes behind a post or a bush within this time.
MISSED_STEPS = 1.5  # Any track outlives one frame in which it is missed, though not two.


@dataclass(eq=False)
class Visit:
    """One thing's stay. Tracks share it where they are the same thing, seen in parts."""

    id: str
    began: float
    reported: bool = False  # It has had its event, or has turned out to be part of another visit.


@dataclass(eq=False)
class Track:
    visit: Visit
    detection: Detection  # This is the latest detection that the track had to itself.
    box: Box  # The box is predicted while the thing is hidden.
    known: Detection | None = None  # This is how the thing looked at rest.
    parent: Visit | None = None  # The thing appeared beside the thing of this visit.
    velocity: complex | None = None  # It is in cells a second.
    fit: float = 0.5  # The latest detection overlapped the predicted box by this much.
    confirmed: bool = False  # The track has behaved as a thing does.
    split: bool = False  # Another thing parted from it in this frame, so its boxes held both.
    age_s: float = 0.0
    hidden_s: float = 0.0  # Seconds since the track last had a detection to itself.
    lost_s: float = 0.0  # Seconds since the track last had a detection, or a share in one.
    apart_s: float = 0.0  # Seconds for which it has been parting from another track of its visit.

    def __post_init__(self) -> None:
        self.first = self.largest = self.farthest = self.detection
        self._steady_s = self._smooth_s = 0.0

    @property
    def visible(self) -> bool:
        return not self.hidden_s

    @property
    def settled(self) -> bool:
        return self.visible and self.detection.still_s >= SETTLE_S

    @property
    def place(self) -> Region:
        """Where the thing is in the latest frame."""
        grid = self.detection.grid
        return grid.locate(self.box.moved(self.detection.shift).pushed_into(grid.whole))

    @property
    def heading(self) -> complex | None:
        """The way to the farthest point that it reached, since it may have turned back."""
        return heading_of(self.first, self.farthest)

    def is_over(self, step_s: float) -> bool:
        """It is waited for only if it was moving in mid-picture, and so may be behind something."""
        if not self.confirmed or self.detection.is_cut:
            return self.lost_s > min(CONFIRM_S, MISSED_STEPS * step_s)
        return self.lost_s > (SETTLE_S if self.detection.still_s >= SETTLE_S else MAX_LOST_S)

    def predict(self, step_s: float) -> None:
        self.age_s += step_s
        self.hidden_s += step_s
        self.lost_s += step_s
        self.split = False
        if self.velocity and step_s < SLOW_STEP_S:
            self.box = self.box.moved(self.velocity * step_s)

    def correct(self, detection: Detection, step_s: float) -> None:
        self.fit = detection.box.iou(self.box)
        if self.fit >= STEADY_FIT:
            self._steady_s += step_s
        self._smooth_s = self._smooth_s + step_s if self.fit >= SMOOTH_FIT else 0.0
        measured = (detection.box.centre - self.detection.box.centre) / self.hidden_s
        weight = 1 if self.velocity is None else 1 - math.exp(-step_s / VELOCITY_MEMORY_S)
        self.velocity = weight * measured + (1 - weight) * (self.velocity or 0)
        self.detection, self.box, self.hidden_s, self.lost_s = detection, detection.box, 0.0, 0.0
        self.largest = max(self.largest, detection, key=lambda each: each.cells)
        if not self.visit.reported:
            self.farthest = max(self.farthest, detection, key=lambda x: abs(travel(self.first, x)))
        self.confirmed = self.confirmed or self._is_proven()

    def hide_in(self, patch: Box) -> None:
        self.box, self.lost_s = self.box.pushed_into(patch), 0.0

    def absorb(self, other: "Track") -> None:
        """The two were one thing, whose visit is that of the better established track."""
        elder = max(self, other, key=lambda x: (x.confirmed, x.visit.reported, x.age_s))
        for track in (self, other):
            track.visit.reported |= track.visit is not elder.visit
        self.visit, self.known, self.parent = elder.visit, elder.known, elder.parent
        self.first, self.age_s = elder.first, elder.age_s
        self.confirmed |= other.confirmed

    def move_to(self, grid: Grid) -> None:
        """Go on in another grid, which shows other details, so the thing's look is learnt again."""
        box = grid.place(self.detection.grid.locate(self.box))
        if self.velocity:
            self.velocity *= box.size / self.box.size
        self.box, self.known = box, None
        self.detection, self.first = self.detection.on(grid), self.first.on(grid)
        self.largest, self.farthest = self.largest.on(grid), self.farthest.on(grid)

    def _is_proven(self) -> bool:
        detection = self.detection
        if detection.white and self._smooth_s < SMOOTH_S and not self.settled:
            return False
        moved = abs(self.box.centre - self.first.box.centre)
        may_be_leaves = moved < max(SWAY_CELLS, self.box.size / 2) and detection.still_s < LULL_S
        return self._steady_s >= CONFIRM_S and not (detection.in_clutter and may_be_leaves)
