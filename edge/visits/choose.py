"""Chooses the frames that show each visit best, and when to stop waiting for better ones."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2

from edge.core.records import Frame, Region, Sighting, View
from edge.visits.boxes import Box
from edge.visits.find.thumbnail import sample
from edge.visits.track import SETTLE_S, Track, Visit

PATIENCE_S = 2.0  # for a better frame of what keeps moving: a hand takes over 1 s to let go
CLEARLY_BETTER = 1.03  # less is noise, and no reason to wait longer
STILL_BONUS = 1.5  # a frame in which it stood still has no motion blur, however it measures
SHARPNESS_PX = 96  # the side at which sharpness is measured
CRUMB_SHARE = 0.05  # what stays of a thing, if it is this much smaller, is not that thing

MARGIN = 0.1  # of an object's box, added to its crop
CUT_OFF = 0.6  # a frame counts this much for each side of the region that the object touches
MAX_VIEWS = 3
VIEW_GAP_S = 0.2  # frames that are closer together show the same
GOOD_VIEW = 0.6  # of the best view's merit

CENTRE_SPREAD = 0.3  # of the region's side: the model sees the centre, and the rest is cropped
MINOR_SHARE = 0.25  # a thing this much smaller than another is its shadow, or lost beside it


class Shot(NamedTuple):
    merit: float
    view: View
    cells: int


@dataclass
class Shortlist:
    """The best frames of one visit so far."""

    shots: list[Shot] = field(default_factory=list)  # best first
    unimproved_s: float = 0.0
    last_seen: float = 0.0
    split_at: float = -math.inf  # when another thing last parted from it
    confirmed: bool = False
    moved: bool = False  # since its best frame

    def offer(self, shot: Shot, room: int) -> None:
        if not self.shots or shot.merit > CLEARLY_BETTER * self.shots[0].merit:
            self.unimproved_s, self.moved = 0.0, False
        kept: list[Shot] = []
        for each in sorted([*self.shots, shot], key=lambda each: -each.merit):
            time_s = each.view.frame.time_s
            if all(abs(time_s - other.view.frame.time_s) >= VIEW_GAP_S for other in kept):
                kept.append(each)
        self.shots = [each for each in kept[:room] if each.merit >= GOOD_VIEW * kept[0].merit]


class Chooser(ABC):
    """What the two modes share. `locate` gives a box's place in the whole of the latest frame."""

    views: int
    settled_patience_s: float

    def __init__(self) -> None:
        self._lists: dict[Visit, Shortlist] = {}

    def update(
        self, frame: Frame, tracks: list[Track], locate: Callable[[Box], Region], step_s: float
    ) -> list[Sighting]:
        present = {track.visit for track in tracks}
        due = [visit for visit in self._lists if visit not in present]
        for shortlist in self._lists.values():
            shortlist.unimproved_s += step_s
        for track in self._candidates(tracks):
            shortlist = self._lists.setdefault(track.visit, Shortlist())
            shortlist.last_seen, shortlist.confirmed = frame.timestamp, track.confirmed
            if track.split:
                shortlist.split_at = frame.timestamp
            if track.split or _outlived(track, shortlist):
                shortlist.shots = []
            shortlist.moved |= not track.detection.still_s
            box = locate(track.box)
            merit = self._presence(track) * _sharpness(frame, box)
            merit *= STILL_BONUS if track.detection.still_s else 1
            view = View(frame, box, self._crop(frame, box))
            shortlist.offer(Shot(merit, view, track.detection.cells), self.views)
        for track in tracks:
            if track.confirmed and not track.lost_s and track.visit in self._lists:
                patience_s = self.settled_patience_s if track.settled else PATIENCE_S
                if max(self._lists[track.visit].unimproved_s, step_s - SETTLE_S) >= patience_s:
                    due.append(track.visit)
        return self._report(due, tracks)

    def flush(self) -> list[Sighting]:
        """At the end of the input: the visits that are still open."""
        return self._report(list(self._lists), [])

    def _candidates(self, tracks: list[Track]) -> list[Track]:
        return [track for track in tracks if track.visible and not track.visit.reported]

    @abstractmethod
    def _presence(self, track: Track) -> float:
        """How much of the thing the model would see."""

    @abstractmethod
    def _crop(self, frame: Frame, box: Region) -> Region:
        """What the model is shown of a thing in that box."""

    def _report(self, due: list[Visit], tracks: list[Track]) -> list[Sighting]:
        sightings = []
        for visit in due:
            shortlist = self._lists.pop(visit, None)
            if shortlist and shortlist.confirmed and not visit.reported:
                visit.reported = True
                views = tuple(shot.view for shot in shortlist.shots)
                sightings.append(Sighting(views, visit.began, shortlist.last_seen, visit.id))
        return sorted(sightings, key=lambda sighting: sighting.views[0].frame.index)


class ObjectChooser(Chooser):
    """`--gate objects`: each thing is cut out by itself. `aspect` is the model's width ÷ height."""

    views, settled_patience_s = MAX_VIEWS, 2 * VIEW_GAP_S

    def __init__(self, aspect: float = 1.0) -> None:
        super().__init__()
        self._aspect = aspect

    def _presence(self, track: Track) -> float:
        # A box that leaps from where it was expected has caught a raindrop or a neighbour.
        return track.detection.cells * CUT_OFF**track.detection.borders * track.fit**2

    def _crop(self, frame: Frame, box: Region) -> Region:
        """The box with a margin, widened to the model's shape so that none of it is cropped."""
        height, width = frame.shape
        thing = Box(box.left * width, box.top * height, box.right * width, box.bottom * height)
        down = (1 + MARGIN) * max(thing.height, thing.width / self._aspect) / 2
        crop = Box(-down * self._aspect, -down, down * self._aspect, down).moved(thing.centre)
        left, top, right, bottom = crop.pushed_into(Box(0, 0, width, height))
        return Region(left / width, top / height, right / width, bottom / height)


class RegionChooser(Chooser):
    """`--gate on`: the model sees the whole region, so things that rest together share an event."""

    views, settled_patience_s = 1, SETTLE_S / 3

    def __init__(self, region: Region) -> None:
        super().__init__()
        self._region = region
        self._last_s = -math.inf  # the time of the last event's frame

    def _candidates(self, tracks: list[Track]) -> list[Track]:
        moving = [x.detection.cells for x in tracks if x.visible and not x.detection.parked]
        least = MINOR_SHARE * max(moving, default=0)
        return [track for track in super()._candidates(tracks) if track.detection.cells >= least]

    def _presence(self, track: Track) -> float:
        rows, columns = track.detection.mask.shape
        centre = track.box.centre
        off_centre = math.hypot(centre.real / columns - 0.5, centre.imag / rows - 0.5)
        return track.detection.cells * math.exp(-((off_centre / CENTRE_SPREAD) ** 2) / 2)

    def _crop(self, frame: Frame, box: Region) -> Region:
        return self._region

    def _report(self, due: list[Visit], tracks: list[Track]) -> list[Sighting]:
        """Events are in the order of their frames, and a frame gives one at most."""
        hands = {x.parent for x in tracks if not x.visit.reported and self._fled(x.parent, tracks)}
        if not (due := [visit for visit in due if visit not in hands]):
            return []
        latest_s = max(map(self._best_time_s, due))
        overtaken = [x for x in self._lists if self._best_time_s(x) < latest_s and x not in due]
        due += [x for x in overtaken if self._lists[x].unimproved_s >= SETTLE_S and x not in hands]
        sightings = []
        for sighting in super()._report(due, tracks):
            if (time_s := sighting.views[0].frame.time_s) > self._last_s:
                self._last_s = time_s
                sightings.append(sighting)
        if sightings and any(track.settled and track.visit in due for track in tracks):
            for track in tracks:  # all that is still is in this picture
                track.visit.reported |= track.visible and track.detection.still_s > 0
        for visit in list(self._lists):
            if self._best_time_s(visit) <= self._last_s:
                del self._lists[visit]  # it must find a later frame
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
    small = sample(frame, box, (SHARPNESS_PX, SHARPNESS_PX))
    detail = cv2.Laplacian(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), cv2.CV_16S)
    # The root keeps a sliver with a hard edge from beating the whole thing.
    return math.sqrt(1 + cv2.meanStdDev(detail)[1].item())
