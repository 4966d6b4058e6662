"""One camera's way in: from its frames to sightings, and from those to the model's pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.core.protocols import Source, Viewer
from edge.core.records import Preprocessing, Region, Sighting, View
from edge.decide.decider import Decider
from edge.priors.tracker import PriorTracker
from edge.video.preprocess import prepare
from edge.visits import Gate


@dataclass
class Counts:
    frames: int = 0
    dropped: int = 0
    not_finite: int = 0
    events: int = 0
    changed: int = 0
    rejected: int = 0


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

    @property
    def tracker(self) -> PriorTracker:
        return self.decider.tracker

    @property
    def labels(self) -> Sequence[str]:
        return self.decider.labels

    def sightings(self, viewers: Sequence[Viewer] = ()) -> Iterator[Sighting]:
        """One for each visit or, if there is no gate, for each frame."""
        for frame in self.source.frames():
            self.counts.frames += 1
            for viewer in viewers:
                viewer.show(self.name, frame)
            if chosen := self.gate.update(frame) if self.gate else frame:
                yield Sighting.of_frame(chosen, self.region)
        while self.gate and (last := self.gate.flush()):  # visits still open at the end
            yield Sighting.of_frame(last, self.region)

    def picture(self, view: View) -> np.ndarray:
        """The view's crop, at the model's size."""
        return prepare(view.frame.cut(view.crop), self.preprocessing)
