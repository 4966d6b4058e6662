"""Chooses the frames that show each visit best, and when to stop waiting for better ones."""

import math
from abc import ABC, abstractmethod

import cv2

from edge.core.pictures import Region
from edge.core.records import Direction, Frame, Sighting, View
from edge.visits.boxes import Box
from edge.visits.direction import Traffic
from edge.visits.shortlist import VIEW_GAP_S, Shortlist, Shot, fit_into
from edge.visits.track import SETTLE_S, Track, Visit

PATIENCE_S = 2.0  # A moving thing's best frame waits this long, as a hand takes over 1 s to let go.
STILL_BONUS = 1.5  # A frame in which the thing stood still has no motion blur, however it measures.
SHARPNESS_PX = 96  # Sharpness is measured at about the size at which a small model sees the thing.
CRUMB_SHARE = 0.05  # What stays of a thing is not that thing, if it is this much smaller.

MARGIN = 0.1  # A crop is this much larger than its box, as in the photos that models learn from.
CUT_OFF = 0.25  # A whole view beats one that an edge cuts, unless it is under half as wide.
OFF_CENTRE = 0.5  # A view counts for this much if an edge leaves no room for its crop's margin.
MAX_VIEWS = 3  # This is the fewest that can outvote one bad view.

CENTRE_SPREAD = 0.3  # The model's centre crop reaches about this share of the region each way.
MINOR_SHARE = 0.25  # A thing this much smaller than another is its shadow, or lost beside it.


class Chooser(ABC):
    """What the two modes share. The views that it holds take at most `max_bytes`."""

    views: int
    settled_patience_s: float

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._lists: dict[Visit, Shortlist] = {}

    def update(self, frame: Frame, tracks: list[Track], step_s: float) -> list[Sighting]:
        present = {track.visit for track in tracks}
        due = [visit for visit in self._lists if visit not in present]
        for shortlist in self._lists.values():
            shortlist.unimproved_s += step_s
        for track in self._candidates(tracks):
            self._consider(frame, track)
        for track in tracks:
            if track.confirmed and not track.lost_s and track.visit in self._lists:
                waited_s = max(self._lists[track.visit].unimproved_s, step_s - SETTLE_S)
                if waited_s >= self._patience_s(track):
                    due.append(track.visit)
        sightings = self._report(due, tracks)
        fit_into(self._max_bytes, self._lists.values())
        return sightings

    def flush(self) -> list[Sighting]:
        """The visits that are still open, for the end of the input."""
        return self._report(list(self._lists), [])

    def _candidates(self, tracks: list[Track]) -> list[Track]:
        return [track for track in tracks if track.visible and not track.visit.reported]

    def _consider(self, frame: Frame, track: Track) -> None:
        shortlist = self._lists.setdefault(track.visit, Shortlist())
        shortlist.last_seen, shortlist.confirmed = frame.timestamp, track.confirmed
        shortlist.heading = track.heading or shortlist.heading
        if track.split:
            shortlist.split_at = frame.timestamp
        if track.split or _outlived(track, shortlist):
            shortlist.shots = []
        shortlist.moved |= not track.detection.still_s
        box = track.place
        merit = self._presence(track) * _sharpness(frame, box)
        if track.detection.still_s:
            merit *= STILL_BONUS
        view = View(frame, box, self._crop(frame, track))
        shortlist.offer(Shot(merit, view, track.detection.cells), self.views)

    def _patience_s(self, track: Track) -> float:
        """How long to wait for a better frame than the best so far."""
        return self.settled_patience_s if track.settled else PATIENCE_S

    def _direction(self, heading: complex | None) -> Direction | None:
        return None

    @abstractmethod
    def _presence(self, track: Track) -> float:
        """How much of the thing the model would see."""

    @abstractmethod
    def _crop(self, frame: Frame, track: Track) -> Region:
        """What the model is shown of the thing."""

    def _report(self, due: list[Visit], tracks: list[Track]) -> list[Sighting]:
        sightings = []
        for visit in due:
            shortlist = self._lists.pop(visit, None)
            if shortlist and shortlist.confirmed and not visit.reported:
                visit.reported = True
                views = tuple(shot.view for shot in shortlist.shots)
                times = visit.began, shortlist.last_seen
                direction = self._direction(shortlist.heading)
                sightings.append(Sighting(views, *times, visit.id, direction))
        return sorted(sightings, key=lambda sighting: sighting.views[0].frame.index)


class ObjectChooser(Chooser):
    """`--gate objects`: each thing is cut out by itself. `aspect` is the model's width ÷ height."""

    views, settled_patience_s = MAX_VIEWS, (MAX_VIEWS - 1) * VIEW_GAP_S

    def __init__(self, max_bytes: int, aspect: float = 1.0) -> None:
        super().__init__(max_bytes)
        self._aspect, self._traffic = aspect, Traffic()

    def _direction(self, heading: complex | None) -> Direction | None:
        return self._traffic.direction(heading) if heading else None

    def _presence(self, track: Track) -> float:
        # A box that leaps from where it was expected has caught a raindrop or a neighbour.
        merit = track.detection.cells * track.fit**2 * CUT_OFF ** sum(track.detection.cut_sides)
        whole = track.detection.grid.whole
        is_centred = Box.around([self._framed(track.box), whole]) == whole
        return merit if is_centred else OFF_CENTRE * merit

    def _crop(self, frame: Frame, track: Track) -> Region:
        """The box with a margin, widened to the model's shape so that none of it is cropped."""
        (height, width), box = frame.shape, track.place
        thing = Box(box.left * width, box.top * height, box.right * width, box.bottom * height)
        left, top, right, bottom = self._framed(thing).pushed_into(Box(0, 0, width, height))
        return Region(left / width, top / height, right / width, bottom / height)

    def _framed(self, box: Box) -> Box:
        down = (1 + MARGIN) * max(box.height, box.width / self._aspect) / 2
        return Box(-down * self._aspect, -down, down * self._aspect, down).moved(box.centre)


class RegionChooser(Chooser):
    """`--gate on`: the model sees the whole region, so things that rest together share an event."""

    views, settled_patience_s = 1, SETTLE_S / 3

    def __init__(self, max_bytes: int) -> None:
        super().__init__(max_bytes)
        self._last_s = -math.inf  # This is the time of the last event's frame.
        self._fetching: set[Visit] = set()
        self._hands: list[Track] = []

    def update(self, frame: Frame, tracks: list[Track], step_s: float) -> list[Sighting]:
        """A hand that comes for a thing that has had its event is no new visit."""
        self._fetching = {x.visit for x in tracks if self._is_fetching(x, tracks)}
        for visit in self._fetching:
            self._lists.pop(visit, None)
        self._hands = [x for x in tracks if x.visible and x.detection.reaches_in]
        return super().update(frame, tracks, step_s)

    def _is_fetching(self, track: Track, tracks: list[Track]) -> bool:
        """A hand stays joined to the edge. What it leaves behind does not, or lies still."""
        seen = track.detection
        if track.visit.reported or seen.parked:
            return False
        if track.visit in self._fetching:
            return seen.reaches_in or (seen.is_cut and not track.settled)
        lying = (x for x in tracks if x.visit.reported and x.known and not x.lost_s)
        return seen.reaches_in and any(track.box.overlap(x.box) for x in lying)

    def _patience_s(self, track: Track) -> float:
        """A hand that pauses will soon let go, and leave a better view."""
        return PATIENCE_S if track.detection.reaches_in else super()._patience_s(track)

    def _candidates(self, tracks: list[Track]) -> list[Track]:
        tracks = [track for track in tracks if track.visit not in self._fetching]
        moving = [x.detection.cells for x in tracks if x.visible and not x.detection.parked]
        least = MINOR_SHARE * max(moving, default=0)
        return [track for track in super()._candidates(tracks) if track.detection.cells >= least]

    def _presence(self, track: Track) -> float:
        grid, centre = track.detection.grid, track.box.centre
        off_centre = math.hypot(centre.real / grid.columns - 0.5, centre.imag / grid.rows - 0.5)
        centred = math.exp(-((off_centre / CENTRE_SPREAD) ** 2) / 2)
        cells = track.detection.cells
        with_hands = cells + sum(x.detection.cells for x in self._hands if x is not track)
        return cells * track.fit * centred * cells / with_hands

    def _crop(self, frame: Frame, track: Track) -> Region:
        return track.detection.grid.region

    def _report(self, due: list[Visit], tracks: list[Track]) -> list[Sighting]:
        """Events are in the order of their frames, and a frame gives one at most."""
        fled = {x.parent for x in tracks if not x.visit.reported and self._fled(x.parent, tracks)}
        if not (due := [visit for visit in due if visit not in fled]):
            return []
        latest_s = max(map(self._best_time_s, due))
        overtaken = [x for x in self._lists if self._best_time_s(x) < latest_s and x not in due]
        due += [x for x in overtaken if self._lists[x].unimproved_s >= SETTLE_S and x not in fled]
        still = [x.visit for x in tracks if x.visible and x.detection.still_s and x.visit in due]
        if still:  # The last of their best frames shows them all.
            last = max(still, key=self._best_time_s)
            due = [visit for visit in due if visit is last or visit not in still]
        sightings = []
        for sighting in super()._report(due, tracks):
            if (time_s := sighting.views[0].frame.time_s) > self._last_s:
                self._last_s = time_s
                sightings.append(sighting)
        if sightings and any(track.settled and track.visit in still for track in tracks):
            for track in tracks:  # All that is still is in this picture.
                track.visit.reported |= track.visible and track.detection.still_s > 0
        for visit in list(self._lists):
            if self._best_time_s(visit) <= self._last_s:
                del self._lists[visit]  # This visit must find a later frame.
        return sightings

    def _fled(self, visit: Visit | None, tracks: list[Track]) -> bool:
        """Whether it left as soon as it had let go of something, which then takes its event."""
        shortlist = self._lists.get(visit) if visit else None
        if shortlist is None or any(track.visit is visit for track in tracks):
            return False
        return shortlist.last_seen - shortlist.split_at < SETTLE_S

    def _best_time_s(self, visit: Visit) -> float:
        return self._lists[visit].shots[0].view.frame.time_s


def _outlived(track: Track, shortlist: Shortlist) -> bool:
    """What stays when a hand lets go is smaller, yet it is what the user wants named."""
    return (
        track.settled
        and shortlist.moved
        and track.detection.cells > CRUMB_SHARE * shortlist.shots[0].cells
    )


def _sharpness(frame: Frame, box: Region) -> float:
    small = cv2.resize(frame.part(box).arrays[0], (SHARPNESS_PX, SHARPNESS_PX))
    brightness = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small
    detail = cv2.Laplacian(brightness, cv2.CV_16S)
    # The root keeps a sliver with a hard edge from beating the whole thing.
    return math.sqrt(1 + cv2.meanStdDev(detail)[1].item())
