"""Joins the finder, the follower and the chooser, and starts them again when the view is lost."""

import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from edge.core.records import DEFAULT_MIN_AREA, Frame, Polygon, Region, Sighting
from edge.visits.boxes import Box
from edge.visits.choose import Chooser, ObjectChooser, RegionChooser
from edge.visits.find import Finder
from edge.visits.find.thumbnail import shrink
from edge.visits.follow import Follower
from edge.visits.health import ViewHealth

SMALLEST_CELLS = 36  # the thumbnail is fine enough to give the smallest box this many cells
MAX_CELLS = 150_000  # bounds the cost of a frame
OUTAGE_STEPS = 4  # a longer gap between frames than this many usual ones is an outage
MIN_FRAMES, MIN_WATCH_S = 3, 2.0  # less cannot hold an empty scene and then a visit
STALE_S = 3.0  # after an outage this long, no frame from before it is chosen
MIN_STEP_S = 1e-3  # for frames that share a timestamp


@dataclass(frozen=True)
class GateSettings:
    objects: bool = False  # cut out each thing, or else show the model the whole region
    region: Region = field(default_factory=Region)
    min_area: float = DEFAULT_MIN_AREA  # of a thing's box, as a share of the region
    max_area: float = 1.0
    ignore: Sequence[Polygon] = ()  # in fractions of the whole picture
    aspect: float = 1.0  # the model's width ÷ height


class Gate:
    def __init__(self, settings: GateSettings) -> None:
        self.boxes: dict[str, Region] = {}  # the visits in the latest frame, by id
        self.health = ViewHealth()
        self._settings = settings
        self._cells = min(
            round(SMALLEST_CELLS / min(settings.min_area, DEFAULT_MIN_AREA)), MAX_CELLS
        )
        self._steps_s = deque[float](maxlen=3)
        self._frames, self._watched_s = 0, 0.0
        self._last_s: float | None = None
        self._finder: Finder | None = None
        self._whole = Box(0, 0, 0, 0)
        self._follower = Follower()
        self._chooser = self._new_chooser()

    def update(self, frame: Frame) -> list[Sighting]:
        """The visits that are now due their events. Their frames may be earlier ones."""
        image, step_s = shrink(frame, self._settings.region, self._cells), self._step(frame)
        self._frames, self._watched_s = self._frames + 1, self._watched_s + step_s
        if self._finder is None or self._whole != Box(0, 0, *image.shape[1::-1]):
            self._restart(image)
            return []
        detections = self._finder.update(image, step_s)
        shift = abs(self._finder.registration.shift_at(self._whole)) / self._whole.size
        if self.health.is_lost(detections, self._finder.changed_share, shift, step_s):
            self._restart(image)
        if self.health.fault or self.health.just_lost:
            return []
        largest = self._settings.max_area * self._whole.area
        detections = [each for each in detections if each.box.area <= largest]
        tracks = self._follower.update(detections, step_s, frame.timestamp)
        self.boxes = {
            x.visit.id: self._locate(x.box) for x in tracks if x.confirmed and not x.lost_s
        }
        return self._chooser.update(frame, tracks, self._locate, step_s)

    @property
    def saw_too_little(self) -> bool:
        """Whether the input so far was too short to hold an empty scene and then a visit."""
        return 0 < self._frames < MIN_FRAMES or 0 < self._watched_s < MIN_WATCH_S

    def flush(self) -> list[Sighting]:
        """At the end of the input: the visits that have had no event."""
        return self._chooser.flush()

    def _step(self, frame: Frame) -> float:
        """The time since the last frame. An outage is no evidence that anything held still."""
        last_s, self._last_s = self._last_s, frame.time_s
        if last_s is None:
            return 0.0
        self._steps_s.append(max(frame.time_s - last_s, MIN_STEP_S))
        step_s, usual_s = self._steps_s[-1], statistics.median_low(self._steps_s)
        if step_s <= OUTAGE_STEPS * usual_s:
            return step_s
        if step_s > STALE_S:
            self._chooser = self._new_chooser()
        return usual_s

    def _restart(self, image: np.ndarray) -> None:
        self._whole = Box(0, 0, *image.shape[1::-1])
        self._finder = Finder(image, self._watched(), self._settings.min_area * self._whole.area)
        self._follower, self._chooser, self.boxes = Follower(), self._new_chooser(), {}

    def _new_chooser(self) -> Chooser:
        settings = self._settings
        return (
            ObjectChooser(settings.aspect) if settings.objects else RegionChooser(settings.region)
        )

    def _watched(self) -> np.ndarray:
        left, top, right, bottom = vars(self._settings.region).values()
        scale = self._whole.width / (right - left), self._whole.height / (bottom - top)
        watched = np.ones((int(self._whole.height), int(self._whole.width)), np.uint8)
        for polygon in self._settings.ignore:
            corners = (np.array(polygon) - (left, top)) * scale - 0.5
            cv2.fillPoly(watched, [corners.round().astype(np.int32)], (0,))
        return watched.view(bool)

    def _locate(self, box: Box) -> Region:
        assert self._finder is not None
        box = box.moved(self._finder.registration.shift_at(box)).pushed_into(self._whole)
        left, top, right, bottom = vars(self._settings.region).values()
        across, down = (right - left) / self._whole.width, (bottom - top) / self._whole.height
        return Region(
            left + across * box.left,
            top + down * box.top,
            left + across * box.right,
            top + down * box.bottom,
        )
