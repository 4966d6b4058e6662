"""What the follower knows of one thing, and hands to the chooser."""

import math
import uuid
from dataclasses import dataclass, field

from edge.visits.boxes import Box
from edge.visits.detection import Detection

CONFIRM_S = 0.19  # of being where it was expected. Raindrops are somewhere new in each frame
STEADY_FIT = 0.25  # with the predicted box, that counts as where it was expected
SMOOTH_S, SMOOTH_FIT = 0.45, 0.55  # a white blur must glide, without a break, as no insect does
SWAY_CELLS, LULL_S = 12, 1.0  # among leaves, a thing must travel further or rest longer than they
SETTLE_S = 0.3  # longer than a turn of direction, and shorter than a person would call a wait
SLOW_STEP_S = 0.9  # between frames. So far apart, one frame is all that a visit may get
VELOCITY_MEMORY_S = 0.15
MAX_LOST_S = 2.0  # behind a post or a bush


@dataclass(eq=False)
class Visit:
    """One thing's stay. Tracks share it where they are the same thing, seen in parts."""

    began: float
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    reported: bool = False  # it has had its event, or has turned out to be part of another visit


@dataclass(eq=False)
class Track:
    visit: Visit
    detection: Detection  # the latest that was its own
    box: Box  # which is predicted while it is hidden
    known: Detection | None = None  # as it looked at rest
    parent: Visit | None = None  # of the thing beside which it appeared
    velocity: complex | None = None  # in cells a second
    fit: float = 0.5  # of its latest detection to the predicted box, as intersection over union
    confirmed: bool = False  # it has behaved as a thing does
    split: bool = False  # in this frame, so its earlier boxes held another thing too
    age_s: float = 0.0
    hidden_s: float = 0.0  # since it last had a detection of its own
    lost_s: float = 0.0  # or a share in another's
    apart_s: float = 0.0  # from another track of its visit

    def __post_init__(self) -> None:
        self.first = self.largest = self.detection
        self._steady_s = self._smooth_s = 0.0

    @property
    def visible(self) -> bool:
        return not self.hidden_s

    @property
    def settled(self) -> bool:
        return self.visible and self.detection.still_s >= SETTLE_S

    def is_over(self, step_s: float) -> bool:
        """It is waited for only if it was moving in mid-picture, and so may be behind something."""
        if not self.confirmed or self.detection.borders:
            return self.lost_s > min(CONFIRM_S, 1.5 * step_s)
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
        self._steady_s += step_s * (self.fit >= STEADY_FIT)
        self._smooth_s = self._smooth_s + step_s if self.fit >= SMOOTH_FIT else 0.0
        measured = (detection.box.centre - self.detection.box.centre) / self.hidden_s
        weight = 1 if self.velocity is None else 1 - math.exp(-step_s / VELOCITY_MEMORY_S)
        self.velocity = weight * measured + (1 - weight) * (self.velocity or 0)
        self.detection, self.box, self.hidden_s, self.lost_s = detection, detection.box, 0.0, 0.0
        self.largest = max(self.largest, detection, key=lambda each: each.cells)
        self.confirmed = self.confirmed or self._is_proven()

    def hide_in(self, patch: Box) -> None:
        self.box, self.lost_s = self.box.pushed_into(patch), 0.0

    def absorb(self, other: "Track") -> None:
        """They were one thing, whose visit is the one that was reported, or else the older."""
        elder = max(self, other, key=lambda x: (x.visit.reported, x.confirmed, x.age_s))
        for track in (self, other):
            track.visit.reported |= track.visit is not elder.visit
        self.visit, self.known, self.parent = elder.visit, elder.known, elder.parent
        self.first, self.age_s = elder.first, elder.age_s
        self.confirmed |= other.confirmed

    def _is_proven(self) -> bool:
        detection = self.detection
        if detection.white and self._smooth_s < SMOOTH_S and not self.settled:
            return False
        travel = abs(self.box.centre - self.first.box.centre)
        may_be_leaves = travel < max(SWAY_CELLS, self.box.size / 2) and detection.still_s < LULL_S
        return self._steady_s >= CONFIRM_S and not (detection.in_clutter and may_be_leaves)
