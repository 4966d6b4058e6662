"""One camera's way in: from its frames to sightings, and from those to the model's pictures."""

import logging
import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from edge.config.schema import LONE_CAMERA, CameraConfig
from edge.config.watching import Watching
from edge.core.protocols import Source, Viewer
from edge.core.records import Event, Frame, Pixels, Polygon, Preprocessing, Sighting, View
from edge.decide.decider import Decider
from edge.video import crops
from edge.video.folder import IsStored
from edge.video.no_camera import NoCamera
from edge.video.preprocess import needed_side_px
from edge.video.sources import open_source
from edge.visits.find import BackgroundFinder
from edge.visits.gate import Gate, GateSettings

log = logging.getLogger(__name__)

QUIET_S = 600.0  # An unusable view is told of again only after it has been usable this long.


@dataclass
class Counts:
    frames: int = 0
    dropped: int = 0
    not_finite: int = 0
    events: int = 0
    changed: int = 0
    rejected: int = 0
    ignored: int = 0
    stored: int = 0


class Request(NamedTuple):
    """Someone waits for the event of the first frame that is read after `asked_s`."""

    id: str
    asked_s: float
    answer: Future[Event]


@dataclass(frozen=True, eq=False)
class Job:
    """A sighting that is ready for the engine. Each list has an item for each of its views."""

    camera: "Camera"
    sighting: Sighting
    pictures: list[np.ndarray]  # These are at the model's size.
    crops: list[np.ndarray | None]  # These are for the outputs.
    answer: Future[Event] | None = None

    @property
    def is_gated(self) -> bool:
        """Whether a gate chose its views, so that each of them shows the thing."""
        return self.camera.settings.is_gated and not self.sighting.views[0].frame.is_photo


@dataclass(eq=False)
class Camera:
    """A source with its own gate and its own decider. All cameras share one engine.

    Any thread may `ask`, `close`, or replace `settings`, which holds from the next frame.
    """

    name: str
    source: Source
    decider: Decider
    preprocessing: Preprocessing
    settings: Watching = field(default_factory=lambda: Watching(gate=False))
    pixels: Pixels = Pixels.NONE  # The outputs need this much with each event.
    is_stored: IsStored | None = None  # A sighting with such an id is passed over.
    counts: Counts = field(default_factory=Counts)
    gate: Gate | None = None
    time_s: float = 0.0  # This is the time of the latest frame.
    _gate_settings: Watching | None = None
    _requests: deque[Request] = field(default_factory=deque)
    _asked: threading.Condition = field(default_factory=threading.Condition)
    _closed: bool = False
    _unusable_s: float = -math.inf

    @property
    def view_fault(self) -> str | None:
        gate = self.gate
        return gate.fault if gate else None

    def ask(self, request: Request) -> None:
        with self._asked:
            self._requests.append(request)
            self._asked.notify()

    def close(self) -> None:
        self.source.close()
        with self._asked:
            self._closed = True
            self._asked.notify()

    def jobs(self, viewers: Sequence[Viewer] = ()) -> Iterator[Job]:
        """One for each visit, request, photo, burst or clip or, with no gate, each frame."""
        burst, last = list[Frame](), None
        for frame in self.source.frames():
            if last and (frame.files or frame.file) != (last.files or last.file):
                yield from self._jobs(self._end_file(burst, last))
                burst = []
            last = frame
            self.counts.frames, self.time_s = self.counts.frames + 1, frame.time_s
            asked, sightings = self._answer_with(frame), []
            if self.settings.is_gated and not (frame.is_photo or self.source.photos):
                sightings = self.watch(frame)
                frame = replace(frame, boxes=self.gate.boxes) if self.gate and viewers else frame
            elif self.settings.gate != "request" and frame.files:
                burst.append(frame)
            elif self.settings.gate != "request" and not asked:
                sightings = [Sighting.of_frame(frame, self.settings.region, frame.id)]
            for viewer in viewers:
                viewer.show(self.name, frame)
            yield from asked
            yield from self._jobs(sightings)
        yield from self._jobs(self._end_file(burst, last) if last else [])
        if self.counts.stored:
            log.info(
                "%s: events that the history already holds: %d.", self.name, self.counts.stored
            )

    def job(
        self, sighting: Sighting, hidden: Sequence[Polygon], answer: Future[Event] | None = None
    ) -> Job:
        """Cut and resize each view, and let go of its frame unless an output wants that."""
        views = sighting.views
        pictures = [crops.for_model(view, self.preprocessing, hidden) for view in views]
        shown = [crops.for_people(view, hidden) if self.pixels else None for view in views]
        if self.pixels < Pixels.FRAME:
            bare = tuple(View(view.frame.without_pixels(), view.box, view.crop) for view in views)
            sighting = replace(sighting, views=bare)
        return Job(self, sighting, pictures, shown, answer)

    def _jobs(self, sightings: list[Sighting]) -> Iterator[Job]:
        # A gate passes over what moves in an ignored area. Without one, the area is painted out.
        hidden = () if self.gate else self.settings.ignore
        for sighting in sightings:
            if self.is_stored and not self.source.live and self.is_stored(sighting.id):
                self.counts.stored += 1
            else:
                yield self.job(sighting, hidden)

    def _answer_with(self, frame: Frame) -> list[Job]:
        """Under `--gate request`, recorded input waits here, and gives a frame to each request."""
        if self.settings.gate == "request" and not self.source.live:
            with self._asked:
                self._asked.wait_for(lambda: self._requests or self._closed)
            frame = replace(frame, captured_s=math.inf)
        jobs = []
        while self._requests and self._requests[0].asked_s <= frame.captured_s:
            request = self._requests.popleft()
            if request.answer.set_running_or_notify_cancel():
                sighting = Sighting.of_frame(frame, self.settings.region, request.id)
                jobs.append(self.job(sighting, self.settings.ignore, request.answer))
        return jobs

    def watch(self, frame: Frame) -> list[Sighting]:
        if self.gate is None or self._gate_settings is not self.settings:
            self._gate_settings = config = self.settings
            settings = gate_settings(config, self.preprocessing, self.pixels == Pixels.FRAME)
            self.gate = self.gate or Gate(settings, BackgroundFinder())
            self.gate.settings = settings
        sightings = self.gate.update(frame)
        if fault := self.view_fault:
            if frame.time_s - self._unusable_s > QUIET_S:
                log.warning(
                    "%s: the view is unusable, so there are no events: %s.", self.name, fault
                )
            self._unusable_s = frame.time_s
        return sightings

    def _end_file(self, burst: list[Frame], last: Frame) -> list[Sighting]:
        """The burst's sighting, or the visits that are still open. Each video has its own gate."""
        region, gate, self.gate = self.settings.region, self.gate, None
        if burst:
            views = tuple(View(frame, region, region) for frame in burst)
            return [replace(Sighting.of_frame(burst[0], region, burst[0].id), views=views)]
        visits = gate.flush() if gate else []
        if visits or self.source.live or not (gate and gate.saw_too_little):
            return visits
        if last.file:  # So short a clip in a folder was triggered by what it shows.
            return [Sighting.of_frame(last, region, last.id)]
        log.warning(
            "%s: the source is too short to gate, which takes an empty scene and then a visit. "
            "Use --gate off to classify every frame, or --card for a triggered clip.",
            self.name,
        )
        return []


def gate_settings(config: Watching, model: Preprocessing, keeps_frames: bool) -> GateSettings:
    return GateSettings(
        objects=config.gate == "objects",
        region=config.region,
        min_area=config.min_area,
        max_area=config.max_area,
        ignore=config.ignore,
        aspect=model.width / model.height,
        keeps_frames=keeps_frames,
    )


def open_camera_source(
    config: CameraConfig,
    model: Preprocessing | None = None,
    name: str = LONE_CAMERA,
    is_stored: IsStored | None = None,
) -> Source:
    side_px = math.ceil(needed_side_px(model) / config.region.shorter_side) if model else None
    if not (uri := config.source.get_secret_value()):
        return NoCamera()
    return open_source(uri, config.card, config.verify_tls, side_px, name, is_stored)
