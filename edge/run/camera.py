"""One camera's way in: from its frames to sightings, and from those to the model's pictures."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edge.config.schema import CameraConfig
from edge.config.watching import Watching
from edge.core.protocols import Source, Viewer
from edge.core.records import CROP_PX, Frame, Pixels, Preprocessing, Region, Sighting, View
from edge.decide.decider import Decider
from edge.priors.tracker import PriorTracker
from edge.video.card import event_id
from edge.video.preprocess import needed_side_px, prepare
from edge.video.scaling import reduce
from edge.video.sources import open_source
from edge.visits.gate import Gate, GateSettings

log = logging.getLogger(__name__)

QUIET_S = 600.0  # an unusable view is told of again only after it has been usable this long


@dataclass
class Counts:
    frames: int = 0
    dropped: int = 0
    not_finite: int = 0
    events: int = 0
    changed: int = 0
    rejected: int = 0
    ignored: int = 0


@dataclass(eq=False)
class Camera:
    """A source with its own gate and its own decider. All cameras share one engine."""

    name: str
    source: Source
    decider: Decider
    preprocessing: Preprocessing
    pixels: Pixels = Pixels.NONE  # The most that an output needs with each event.
    region: Region = field(default_factory=Region)
    gate: Gate | None = None
    counts: Counts = field(default_factory=Counts)
    warned_of_training: bool = False
    _unusable_s: float = -math.inf

    @classmethod
    def watching(
        cls,
        name: str,
        source: Source,
        decider: Decider,
        model: Preprocessing,
        config: Watching,
        pixels: Pixels = Pixels.NONE,
    ) -> "Camera":
        camera = cls(name, source, decider, model, pixels)
        camera.watch(config)
        return camera

    def watch(self, config: Watching) -> None:
        """From the next frame on. Safe from any thread, since the gate is replaced whole."""
        settings = GateSettings(
            objects=config.gate == "objects",
            region=config.region,
            min_area=config.min_area,
            max_area=config.max_area,
            ignore=config.ignore,
            aspect=self.preprocessing.width / self.preprocessing.height,
        )
        self.region = config.region
        self.gate = Gate(settings) if config.gate and not self.source.photos else None

    @property
    def view_fault(self) -> str | None:
        return self.gate.health.fault if self.gate else None

    @property
    def tracker(self) -> PriorTracker:
        return self.decider.tracker

    @property
    def labels(self) -> Sequence[str]:
        return self.decider.labels

    def sightings(self, viewers: Sequence[Viewer] = ()) -> Iterator[Sighting]:
        """One for each visit, each burst or clip of a card or, with no gate, each frame."""
        found, burst = 0, list[Frame]()
        for frame in self.source.frames():
            self.counts.frames += 1
            if burst and frame.files != burst[0].files:
                yield self._of_burst(burst)
                burst = []
            if frame.files:
                burst.append(frame)
                sightings = []
            elif gate := self.gate:
                sightings = gate.update(frame)
                frame = replace(frame, boxes=gate.boxes) if viewers else frame
                self._tell_of_view(frame.time_s)
            else:
                sightings = [Sighting.of_frame(frame, self.region)]
            for viewer in viewers:
                viewer.show(self.name, frame)
            found += len(sightings)
            yield from sightings
        if burst:
            yield self._of_burst(burst)
        yield from self._last_visits(found)

    def job(self, sighting: Sighting) -> "Job":
        """Cut and resize each view, and let go of its frame unless an output wants that."""
        pictures, crops = [], list[np.ndarray | None]()
        side_px = needed_side_px(self.preprocessing)
        for view in sighting.views:
            pictures.append(prepare(view.pixels(side_px), self.preprocessing))
            crop = view.pixels(CROP_PX) if self.pixels else None
            crops.append(crop and reduce(crop, CROP_PX / min(crop.shape)))
        if self.pixels < Pixels.FRAME:
            views = (View(x.frame.without_pixels(), x.box, x.crop) for x in sighting.views)
            sighting = replace(sighting, views=tuple(views))
        return Job(self, sighting, pictures, crops)

    def _of_burst(self, frames: list[Frame]) -> Sighting:
        views = tuple(View(frame, self.region, self.region) for frame in frames)
        moment = frames[0].timestamp
        return Sighting(views, moment, moment, event_id(self.name, frames[0]))

    def _tell_of_view(self, time_s: float) -> None:
        if fault := self.view_fault:
            if time_s - self._unusable_s > QUIET_S:
                log.warning(
                    "%s: the view is unusable, so there are no events: %s.", self.name, fault
                )
            self._unusable_s = time_s

    def _last_visits(self, found: int) -> list[Sighting]:
        if not (gate := self.gate):
            return []
        last = gate.flush()
        if not (found or last or self.source.live) and gate.saw_too_little:
            log.warning(
                "%s: the source is too short to gate, which takes an empty scene and then a visit. "
                "Use --gate off to classify every frame, or --card for a triggered clip.",
                self.name,
            )
        return last


@dataclass(frozen=True, eq=False)
class Job:
    """A sighting that is ready for the engine. Each list has an item for each of its views."""

    camera: Camera
    sighting: Sighting
    pictures: list[np.ndarray]  # These are at the model's size.
    crops: list[np.ndarray | None]  # These are for the outputs.


def open_camera_source(config: CameraConfig, model: Preprocessing | None = None) -> Source:
    side_px = math.ceil(needed_side_px(model) / config.region.shorter_side) if model else None
    uri = config.source.get_secret_value()
    return open_source(uri, config.card, config.verify_tls, side_px)
