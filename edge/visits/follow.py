"""Follows each thing from frame to frame: through crossings, behind posts, and while it stays.

It is tracking by detection, as in SORT (Bewley et al. 2016): predict each box at a constant
velocity, and pair tracks with detections by the Hungarian method. A background model's patches also
merge, split and break up, and the rest of this file keeps a thing's identity through that.
"""

from collections.abc import Callable, Sequence
from itertools import count, permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.core.ids import derived_id
from edge.core.records import Frame
from edge.visits.appearance import is_another
from edge.visits.boxes import Box
from edge.visits.detection import Detection
from edge.visits.grid import Grid
from edge.visits.track import SETTLE_S, SLOW_STEP_S, Track, Visit

MAX_TRACKS = 64  # Only this many of the largest things are followed, which bounds a frame's cost.
MAX_SPEED = 2.0  # A new thing is taken to cross the region no more than this many times a second.
UNPAIRED_COST = 4.0  # This is more than any possible pair costs.
PART_GAP = 0.2  # A patch that is nearer to a thing than this share of its size may be a part of it.
PART_FILL = 0.7  # Parts line up, and fill this much of the box around them. Neighbours seldom do.
INSIDE_SHARE = 0.5  # A thing is hidden in a patch if most of its box lies in that patch's.
SPECK_SHARE = 0.1  # A thing this much smaller than another hardly changes their common patch.
PART_S = 0.6  # Parts of one thing join again within this time. Two things stay apart for longer.
PARTING_SPEED = 0.25  # A box's jitter does not keep up this many of its sizes a second.
SAME_COLOURS = 0.75  # A thing keeps this likeness to itself while it is behind a post.

NewVisit = Callable[[float], Visit]  # It is given how many seconds ago the visit began.


class Follower:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, frame: Frame, detections: Sequence[Detection], step_s: float) -> list[Track]:
        """The tracks that go on. A visit is over when none of them has it."""
        numbers = count()

        def new_visit(age_s: float) -> Visit:
            return Visit(derived_id(frame.id, next(numbers)), frame.timestamp - age_s)

        for track in self.tracks:
            track.predict(step_s)
        detections = sorted(detections, key=lambda each: -each.cells)[:MAX_TRACKS]
        owned = _assign(self.tracks, detections, step_s)
        spare = [each for each in detections if each not in owned.values()]
        self._share_merged(owned, step_s)
        owned = {track: _with_parts(detection, spare) for track, detection in owned.items()}
        born = []
        while spare:
            born.append(self._begin(_with_parts(spare.pop(0), spare), step_s, new_visit))
        for track, detection in owned.items():
            _correct(track, detection, step_s, new_visit)
        self.tracks += born
        self._stitch()
        self._separate(step_s, new_visit)
        self.tracks = [track for track in self.tracks if not track.is_over(step_s)]
        return self.tracks

    def move_to(self, grid: Grid) -> None:
        for track in self.tracks:
            if track.detection.grid != grid:
                track.move_to(grid)

    def _share_merged(self, owned: dict[Track, Detection], step_s: float) -> None:
        """Things that cross show as one patch. Each keeps its course within it until they part."""
        patches = dict(owned)
        for track in [track for track in self.tracks if track not in patches]:
            was_merged = track.hidden_s > track.lost_s == step_s
            hosts = [host for host, patch in patches.items() if was_merged or not patch.parked]
            host = max(hosts, key=lambda host: track.box.share_in(patches[host].box), default=None)
            if host is None or track.box.share_in(patches[host].box) <= INSIDE_SHARE:
                continue
            is_speck = track.box.area < SPECK_SHARE * host.box.area
            if _is_part(track, host) or (_is_part(host, track) and not is_speck):
                self._fuse(host, track)
            elif is_speck:
                track.hide_in(patches[host].box)
            else:
                owned.pop(host, None)
                host.hide_in(patches[host].box)
                track.hide_in(patches[host].box)

    def _begin(self, detection: Detection, step_s: float, new_visit: NewVisit) -> Track:
        """What splits off a thing that has been reported is that thing, unless it looks unlike."""
        track = Track(new_visit(0), detection, detection.box)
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
        for lost in [x for x in self.tracks if x.lost_s and x.confirmed and not x.detection.is_cut]:
            likeness = {
                track: track.detection.likeness(lost.largest)
                for track in self.tracks
                if _may_continue(track, lost)
            }
            heir = max(likeness, key=likeness.__getitem__, default=None)
            if heir and likeness[heir] > SAME_COLOURS:
                self._fuse(heir, lost)

    def _separate(self, step_s: float, new_visit: NewVisit) -> None:
        """What came as one, and goes on as two, is two things."""
        moving = [x for x in self.tracks if x.visit.reported and x.visible and not x.settled]
        apart = {
            younger
            for younger, older in permutations(moving, 2)
            if younger.visit is older.visit
            and younger.age_s < older.age_s
            and _are_parting(younger, older)
        }
        for track in self.tracks:
            track.apart_s = track.apart_s + step_s if track in apart else 0.0
            if track.apart_s > PART_S:
                track.visit, track.known = new_visit(track.age_s), None

    def _fuse(self, kept: Track, other: Track) -> None:
        kept.absorb(other)
        self.tracks.remove(other)


def _assign(
    tracks: list[Track], detections: list[Detection], step_s: float
) -> dict[Track, Detection]:
    """The pairing with the least cost in all."""
    if not (tracks and detections):
        return {}
    costs = np.array([[_cost(t, d, step_s) for d in detections] for t in tracks])
    possible = costs < UNPAIRED_COST
    # Colours are slow to compare. They add at most 1, so they matter only between close rivals.
    close = possible & (costs < np.maximum(costs.min(axis=0), costs.min(axis=1, keepdims=True)) + 1)
    has_rival = close.sum(axis=0) + close.sum(axis=1, keepdims=True) > 2
    for t, d in np.argwhere(close & has_rival):
        costs[t, d] += 1 - detections[d].likeness(tracks[t].detection)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {tracks[t]: detections[d] for t, d in pairs if possible[t, d]}


def _cost(track: Track, detection: Detection, step_s: float) -> float:
    """How badly the detection's box fits the track's."""
    size = max(track.box.size, detection.box.size)
    reach = size / 2
    if track.velocity is None or step_s >= SLOW_STEP_S:
        reach = MAX_SPEED * detection.grid.whole.size * step_s
    if track.box.gap(detection.box) > (0 if detection.parked else reach):
        return UNPAIRED_COST
    distance = min(abs(track.box.centre - detection.box.centre) / (size + reach), 1)
    doubts = [not track.confirmed, track.lost_s > step_s].count(True)
    return 1 - track.box.iou(detection.box) + (distance + doubts) / 2


def _correct(track: Track, detection: Detection, step_s: float, new_visit: NewVisit) -> None:
    """Each time that a thing comes to rest, see whether another has taken its place."""
    was_settled = track.detection.still_s >= SETTLE_S
    track.correct(detection, step_s)
    if detection.parked:
        track.known = detection
    elif (track.settled and not was_settled) or step_s >= SLOW_STEP_S:
        if track.known is None or _holds(track.known, detection):
            track.known = detection
        elif not _holds(detection, track.known) and is_another(detection, track.known):
            track.visit = new_visit(0)
            track.known = track.first = track.farthest = detection


def _holds(hand: Detection, thing: Detection) -> bool:
    """Whether the first shows the second together with a hand, which hides what it looks like."""
    return hand.reaches_in and not thing.is_cut and thing.box.share_in(hand.box) > INSIDE_SHARE


def _are_close(one: Box, other: Box) -> bool:
    return one.gap(other) < PART_GAP * max(one.size, other.size)


def _are_parting(one: Track, other: Track) -> bool:
    """Whether the two are far apart, or drawing apart as the parts of one thing do not."""
    sizes, between = (one.box.size, other.box.size), one.box.centre - other.box.centre
    if one.box.gap(other.box) > max(sizes):
        return True
    relative = (one.velocity or 0) - (other.velocity or 0)
    return _along(relative, between) > PARTING_SPEED * min(sizes)


def _along(vector: complex, way: complex) -> float:
    """How far the vector reaches in the direction of `way`."""
    return (vector * way.conjugate()).real / abs(way) if way else 0.0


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
    if not (track.visible and track.confirmed) or track.first.is_cut or track.age_s >= lost.age_s:
        return False
    course = lost.box.centre - lost.first.box.centre
    way = track.first.box.centre - lost.detection.box.centre
    is_behind = _along(way, course) < 0 and track.first.box.gap(lost.detection.box) > 0
    if is_behind and abs(course) > lost.largest.box.size:  # It is following the one that vanished.
        return False
    path = Box.around([lost.detection.box, lost.box])
    return track.first.box.gap(path) < lost.largest.box.size
