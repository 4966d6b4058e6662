"""One vote a visit: of all the frames in which a thing is seen, pass on the best, once.

thumbnail ─► background ─► blobs ─► visits ─► settled, gone or past its best? ─► one frame
"""

from collections import deque

from edge.core.records import Frame, Region
from edge.visits.looks import Look
from edge.visits.sampling import Sampler
from edge.visits.scene import Scene
from edge.visits.shots import Shot
from edge.visits.thumbnail import Thumbnail
from edge.visits.visit import Visit

MAX_STEP_S = 0.25  # a gap between frames is no evidence that anything held still
GAP_S = 3.0  # after a gap this long, a frame from before it is stale
MINOR_SHARE = 0.25  # a visit this much smaller than another is its shadow, or lost beside it
MIN_FRAMES = 2  # what shows in one frame only is a glitch, a flash or an insect


class Gate:
    """Reads no clock: its times are the frames' own, so a recording always gives the same."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._scene: Scene | None = None
        self._sampler = Sampler()
        self._chosen: deque[Frame] = deque()
        self._last_chosen = -1
        self._last_s = 0.0

    def update(self, frame: Frame) -> Frame | None:
        """The best frame of a visit that is now due its event. It may be an earlier frame."""
        thumbnail = Thumbnail.of(frame, self._region)
        passed_s, self._last_s = frame.time_s - self._last_s, frame.time_s
        scene = self._scene
        if scene is None or scene.background.cells.shape != thumbnail.cells.shape:
            self._scene, self._sampler = Scene(thumbnail.cells), Sampler()
            return None
        if passed_s > GAP_S:
            for visit in scene.visits:
                visit.best = None
        step_s = min(max(passed_s, 0.0), MAX_STEP_S)
        left = scene.update(thumbnail.cells, step_s)
        if self._sampler.update(scene, step_s):
            self._choose(frame)
        if not self._sampler.active:
            for visit in _oldest_first(left):
                self._report(scene, visit)
            self._watch(scene, thumbnail)
        return self._chosen.popleft() if self._chosen else None

    def flush(self) -> Frame | None:
        """At the end of a file: the best frame of each visit that has had no event, then None."""
        if self._scene is not None and not self._sampler.active:
            for visit in self._scene.visits:
                self._report(self._scene, visit)
        return self._chosen.popleft() if self._chosen else None

    def _watch(self, scene: Scene, thumbnail: Thumbnail) -> None:
        view = scene.background.view
        largest = max((visit.blob.size for visit in scene.visits), default=0)
        for visit in scene.visits:
            look = Look(view, visit.blob.mask)
            if swapped := visit.just_settled and visit.known and look.replaces(visit.known):
                visit.known = None
            if visit.known is None and visit.blob.size >= MINOR_SHARE * largest:
                visit.consider(Shot.of(thumbnail, view, visit.blob, still=visit.still_s > 0))
                if swapped or visit.due:
                    self._report(scene, visit)

    def _report(self, scene: Scene, visit: Visit) -> None:
        shot, visit.best = visit.best, None
        if shot is None or visit.frames < MIN_FRAMES or scene.is_illusion(shot.blob, shot.view):
            return
        visit.mark_known(Look(shot.view, shot.blob.mask))
        for other in _oldest_first(scene.visits):
            if other.known is None and other.still_s > 0 and visit.settled:
                # Parts of one thing may be separate blobs. All that is still is in this picture.
                other.mark_known(Look(scene.background.view, other.blob.mask))
            elif other.best and other.best.frame.index < shot.frame.index:
                # Events are in order, so it goes first, or it finds a later frame.
                if other.past_its_best:
                    self._report(scene, other)
                other.best = None
        self._choose(shot.frame)

    def _choose(self, frame: Frame) -> None:
        if frame.index > self._last_chosen:  # events are in order, and a frame gives one at most
            self._last_chosen = frame.index
            self._chosen.append(frame)


def _oldest_first(visits: list[Visit]) -> list[Visit]:
    return sorted(visits, key=lambda visit: visit.best.frame.index if visit.best else 0)
