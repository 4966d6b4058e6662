"""Joins a finder, the follower and the chooser, and decides which frames they look at."""

import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from edge.core.pictures import Region
from edge.core.records import DEFAULT_MIN_AREA, Frame, Polygon, Sighting
from edge.visits.choose import Chooser, ObjectChooser, RegionChooser
from edge.visits.finder import Finder, Search
from edge.visits.follow import Follower
from edge.visits.track import Track

LOOK_S = 0.055  # Frames that are closer together add cost, and little else, unless a thing is fast.
FAST_SHARE = 0.5  # A thing that moves by more of its size between looks is easily lost.
OUTAGE_STEPS = 4  # A longer gap between frames than this many usual ones is an outage.
MIN_FRAMES, MIN_WATCH_S = 3, 2.0  # A shorter input cannot hold an empty scene and then a visit.
STALE_S = 3.0  # After an outage this long, no frame from before it is chosen.
MIN_STEP_S = 1e-3  # Frames that share a timestamp are taken to be this far apart.
HELD_BYTES = 40 * 2**20  # This holds three 4K frames, or the crops of 20 large things in them.
HELD_BYTES_FOR_FRAMES = 100 * 2**20  # Four cameras that hold this much each still fit in 1 GB.


@dataclass(frozen=True)
class GateSettings:
    objects: bool = False  # Each thing is cut out. Otherwise the model sees the whole region.
    region: Region = field(default_factory=Region)
    min_area: float = DEFAULT_MIN_AREA  # A thing's box must cover this share of the region.
    max_area: float = 1.0
    ignore: Sequence[Polygon] = ()  # The corners are in fractions of the whole picture.
    aspect: float = 1.0  # This is the model's width ÷ its height.
    keeps_frames: bool = False  # An output wants whole frames, so more of them are held.


class Gate:
    """Turns one camera's frames into sightings.

    `settings` may be replaced from any thread. The region, the polygons and the areas then apply
    from the next frame on, and the visits in view go on. The other settings are fixed.
    """

    def __init__(self, settings: GateSettings, finder: Finder) -> None:
        self.settings = settings
        self.boxes: dict[str, Region] = {}  # These are the visits in view, by their ids.
        self.fault: str | None = None  # This says why the view is unusable.
        self._finder = finder
        self._steps_s = deque[float](maxlen=3)
        self._frames, self._watched_s, self._unseen_s = 0, 0.0, 0.0
        self._last_s: float | None = None
        self._follower = Follower()
        self._chooser = self._new_chooser()

    def update(self, frame: Frame) -> list[Sighting]:
        """The visits that are now due their events. Their frames may be earlier ones."""
        step_s = self._step(frame)
        self._frames += 1
        self._watched_s += step_s
        self._unseen_s += step_s
        if 0 < self._unseen_s < LOOK_S and not any(map(_needs_each_frame, self._follower.tracks)):
            return []
        step_s, self._unseen_s = self._unseen_s, 0.0
        return self._look(frame, self.settings, step_s)

    @property
    def saw_too_little(self) -> bool:
        """Whether the input so far was too short to hold an empty scene and then a visit."""
        return 0 < self._frames < MIN_FRAMES or 0 < self._watched_s < MIN_WATCH_S

    def flush(self) -> list[Sighting]:
        """The visits that have had no event, for the end of the input."""
        return self._chooser.flush()

    def _look(self, frame: Frame, settings: GateSettings, step_s: float) -> list[Sighting]:
        search = Search(settings.region, settings.ignore, settings.min_area)
        grid, detections, is_new_view, self.fault = self._finder.find(frame, search, step_s)
        if is_new_view or self.fault:
            self._follower, self._chooser, self.boxes = Follower(), self._new_chooser(), {}
            return []
        self._follower.move_to(grid)
        largest = settings.max_area * grid.whole.area
        detections = [each for each in detections if each.box.area <= largest]
        tracks = self._follower.update(frame, detections, step_s)
        self.boxes = {x.visit.id: x.place for x in tracks if x.confirmed and not x.lost_s}
        return self._chooser.update(frame, tracks, step_s)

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

    def _new_chooser(self) -> Chooser:
        max_bytes = HELD_BYTES_FOR_FRAMES if self.settings.keeps_frames else HELD_BYTES
        if self.settings.objects:
            return ObjectChooser(max_bytes, self.settings.aspect)
        return RegionChooser(max_bytes)


def _needs_each_frame(track: Track) -> bool:
    """Whether the thing is fast, or may be, since it is too new for its speed to be known."""
    if not track.visible:
        return False
    return track.velocity is None or abs(track.velocity) * LOOK_S > FAST_SHARE * track.box.size
