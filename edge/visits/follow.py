"""Follows each thing from frame to frame: through crossings, behind posts, and while it stays.

It is tracking by detection, as in SORT (Bewley et al. 2016): predict each box at a constant
velocity, and pair tracks with detections by the Hungarian method. A background model's patches also
merge, split and break up, and the rest of this file keeps a thing's identity through that.
"""

import math
from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.visits.appearance import is_another
from edge.visits.boxes import Box
from edge.visits.detection import Detection
from edge.visits.track import SETTLE_S, SLOW_STEP_S, Track, Visit

MAX_TRACKS = 64  # the largest are followed
MAX_SPEED = 2.0  # in sides of the region a second, for a thing whose speed is not yet known
UNPAIRED_COST = 4.0  # more than any possible pair's
PART_GAP = 0.2  # of a thing's size: a patch that is nearer may be a part of it
PART_FILL = 0.7  # of the box around both. Parts line up, and neighbours seldom do
INSIDE_SHARE = 0.5  # of one box lies in another, when the first is hidden in the second
PART_S = 0.6  # parts of one thing join again within this time. Two things stay apart for longer
SAME_COLOURS = 0.75  # a likeness by which a thing is known again


class Follower:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, detections: list[Detection], step_s: float, timestamp: float) -> list[Track]:
        """The tracks that go on. A visit is over when none of them has it."""
        for track in self.tracks:
            track.predict(step_s)
        detections = sorted(detections, key=lambda each: -each.cells)[:MAX_TRACKS]
        owned = _assign(self.tracks, detections, step_s)
        spare = [each for each in detections if each not in owned.values()]
        self._share_merged(owned, step_s)
        owned = {track: _with_parts(detection, spare) for track, detection in owned.items()}
        born = []
        while spare:
            born.append(self._begin(_with_parts(spare.pop(0), spare), step_s, timestamp))
        for track, detection in owned.items():
            _correct(track, detection, step_s, timestamp)
        self.tracks += born
        self._stitch()
        self._separate(step_s, timestamp)
        self.tracks = [track for track in self.tracks if not track.is_over(step_s)]
        return self.tracks

    def _share_merged(self, owned: dict[Track, Detection], step_s: float) -> None:
        """Things that cross show as one patch. Each keeps its course within it until they part."""
        patches = dict(owned)
        for track in [track for track in self.tracks if track not in patches]:
            was_merged = track.hidden_s > track.lost_s == step_s
            hosts = [host for host, patch in patches.items() if was_merged or not patch.parked]
            host = max(hosts, key=lambda host: track.box.share_in(patches[host].box), default=None)
            if host is None or track.box.share_in(patches[host].box) <= INSIDE_SHARE:
                continue
            if _is_part(track, host) or _is_part(host, track):
                self._fuse(host, track)
            else:
                owned.pop(host, None)
                host.hide_in(patches[host].box)
                track.hide_in(patches[host].box)

    def _begin(self, detection: Detection, step_s: float, timestamp: float) -> Track:
        """What splits off a thing that has been reported is that thing, unless it looks unlike."""
        track = Track(Visit(timestamp), detection, detection.box)
        if step_s >= SLOW_STEP_S:
            track.confirmed, track.known = True, detection
        near = [other for other in self.tracks if _are_close(other.box, detection.box)]
        if parent := max(
            near, key=lambda x: (not x.detection.parked, x.box.iou(track.box)), default=None
        ):
            track.parent = parent.visit
            parent.split |= detection.box.share_in(parent.box) > INSIDE_SHARE
            if parent.visit.reported and not is_another(
                detection, parent.known or parent.detection
            ):
                track.visit, track.known = parent.visit, parent.known
        return track

    def _stitch(self) -> None:
        """A thing that vanished in mid-picture goes on as one that appeared there, past a post."""
        for lost in [
            x for x in self.tracks if x.lost_s and x.confirmed and not x.detection.borders
        ]:
            likeness = {
                track: track.detection.likeness(lost.largest)
                for track in self.tracks
                if _may_continue(track, lost)
            }
            heir = max(likeness, key=likeness.__getitem__, default=None)
            if heir and likeness[heir] > SAME_COLOURS:
                self._fuse(heir, lost)

    def _separate(self, step_s: float, timestamp: float) -> None:
        """What came as one, and goes on as two, is two things."""
        moving = [x for x in self.tracks if x.visit.reported and x.visible and not x.settled]
        apart = {
            younger
            for younger, older in permutations(moving, 2)
            if younger.visit is older.visit
            and younger.age_s < older.age_s
            and younger.box.gap(older.box) > max(younger.box.size, older.box.size)
        }
        for track in self.tracks:
            track.apart_s = track.apart_s + step_s if track in apart else 0.0
            if track.apart_s > PART_S:
                track.visit, track.known = Visit(timestamp - track.age_s), None

    def _fuse(self, kept: Track, other: Track) -> None:
        kept.absorb(other)
        self.tracks.remove(other)


def _assign(
    tracks: list[Track], detections: list[Detection], step_s: float
) -> dict[Track, Detection]:
    """The pairing with the least cost in all."""
    costs = np.array([[_cost(t, d, step_s) for d in detections] for t in tracks], ndmin=2)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {tracks[t]: detections[d] for t, d in pairs if costs[t, d] < UNPAIRED_COST}


def _cost(track: Track, detection: Detection, step_s: float) -> float:
    size = max(track.box.size, detection.box.size)
    reach = size / 2
    if track.velocity is None or step_s >= SLOW_STEP_S:
        reach = MAX_SPEED * math.sqrt(detection.mask.size) * step_s
    if track.box.gap(detection.box) > (0 if detection.parked else reach):
        return UNPAIRED_COST
    distance = min(abs(track.box.centre - detection.box.centre) / (size + reach), 1)
    doubt = (not track.confirmed) + (track.lost_s > step_s)
    misfit = 1 - track.box.iou(detection.box) + 1 - detection.likeness(track.detection)
    return misfit + (distance + doubt) / 2


def _correct(track: Track, detection: Detection, step_s: float, timestamp: float) -> None:
    """Each time that a thing comes to rest, see whether another has taken its place."""
    was_settled = track.detection.still_s >= SETTLE_S
    track.correct(detection, step_s)
    if detection.parked:
        track.known = detection
    elif (track.settled and not was_settled) or step_s >= SLOW_STEP_S:
        if track.known and is_another(detection, track.known):
            track.visit, track.known = Visit(timestamp), None
        track.known = track.known or detection


def _are_close(one: Box, other: Box) -> bool:
    return one.gap(other) < PART_GAP * max(one.size, other.size)


def _with_parts(main: Detection, spare: list[Detection]) -> Detection:
    """`main` joined with its other parts, which are taken out of `spare`."""
    for part in list(spare):
        lined_up = main.box.area + part.box.area > PART_FILL * Box.around([main.box, part.box]).area
        if lined_up and _are_close(main.box, part.box) and not (main.parked or part.parked):
            main = main.joined(part)
            spare.remove(part)
    return main


def _is_part(track: Track, whole: Track) -> bool:
    born_of_it = track.parent is whole.visit and track.age_s < PART_S
    return born_of_it or not track.confirmed or track.visit is whole.visit


def _may_continue(track: Track, lost: Track) -> bool:
    if not (track.visible and track.confirmed) or track.first.borders or track.age_s >= lost.age_s:
        return False
    path = Box.around([lost.detection.box, lost.box])
    return track.first.box.gap(path) < lost.largest.box.size
