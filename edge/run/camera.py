"""One camera's way in: from its frames to sightings, and from those to the model's pictures."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edge.config.watching import Watching
from edge.core.protocols import Source, Viewer
from edge.core.records import Preprocessing, Region, Sighting, View
from edge.decide.decider import Decider
from edge.priors.tracker import PriorTracker
from edge.video.preprocess import prepare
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
    region: Region = field(default_factory=Region)
    gate: Gate | None = None
    counts: Counts = field(default_factory=Counts)
    warned_of_training: bool = False

    @classmethod
    def watching(
        cls, name: str, source: Source, decider: Decider, model: Preprocessing, config: Watching
    ) -> "Camera":
        camera = cls(name, source, decider, model)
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
        """One for each visit or, if there is no gate, for each frame."""
        found, told_s = 0, -math.inf
        for frame in self.source.frames():
            self.counts.frames += 1
            sightings = (
                self.gate.update(frame) if self.gate else [Sighting.of_frame(frame, self.region)]
            )
            for viewer in viewers:
                viewer.show(
                    self.name, replace(frame, boxes=self.gate.boxes) if self.gate else frame
                )
            if self.view_fault:
                if frame.time_s - told_s > QUIET_S:
                    log.warning(
                        "%s: the view is unusable, so there are no events: %s.",
                        self.name,
                        self.view_fault,
                    )
                told_s = frame.time_s
            found += len(sightings)
            yield from sightings
        if self.gate:
            yield from (last := self.gate.flush())
            if not (found or last or self.source.live) and self.gate.saw_too_little:
                log.warning(
                    "%s: the source is too short to gate, which takes an empty scene and then "
                    "a visit. Use --gate off to classify every frame.",
                    self.name,
                )

    def picture(self, view: View) -> np.ndarray:
        """The view's crop, at the model's size."""
        return prepare(view.frame.cut(view.crop), self.preprocessing)
