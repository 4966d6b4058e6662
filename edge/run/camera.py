"""One camera's part of the loop: its frames on the way in, and its decisions on the way out."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.core.protocols import Source, Viewer
from edge.core.records import Candidate, Event, Frame, Fusion, Preprocessing, Region, Scores
from edge.priors.tracker import PriorTracker
from edge.video.gate import Gate
from edge.video.preprocess import prepare

log = logging.getLogger(__name__)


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
    """A source with its own gate and its own prior. All cameras share one engine."""

    name: str
    source: Source
    tracker: PriorTracker
    labels: Sequence[str]
    preprocessing: Preprocessing
    region: Region = field(default_factory=Region)
    gate: Gate | None = None
    counts: Counts = field(default_factory=Counts)

    def chosen_frames(self, viewers: Sequence[Viewer] = ()) -> Iterator[Frame]:
        """The frames to classify: each visit's best, or all of them if there is no gate."""
        for frame in self.source.frames():
            self.counts.frames += 1
            for viewer in viewers:
                viewer.show(self.name, frame)
            if chosen := self.gate.update(frame) if self.gate else frame:
                yield chosen
        while self.gate and (last := self.gate.flush()):  # visits still open at the end
            yield last

    def picture(self, frame: Frame) -> np.ndarray:
        """The frame's region of interest, at the model's size."""
        region = frame.picture[self.region.pixels(*frame.picture.shape[:2])]
        return prepare(region, self.preprocessing)

    @property
    def fusion(self) -> Fusion:
        return Fusion(self.tracker.log_prior, self.tracker.inverse_temperature)

    def event(self, frame: Frame, scores: Scores) -> Event | None:
        """The engine's decision, or None if its scores are not finite."""
        if not (np.isfinite(scores.logits).all() and np.isfinite(scores.top_probabilities).all()):
            self._skip(frame)
            return None
        raw_index = self.tracker.raw_index(scores.logits)
        ranking = zip(scores.top_indices.tolist(), scores.top_probabilities.tolist(), strict=True)
        top = tuple(Candidate(k, self.labels[k], round(share, 6)) for k, share in ranking)
        rejected = scores.top_probabilities[0] < (self.tracker.reject_below or 0)
        self.counts.events += 1
        self.counts.changed += top[0].index != raw_index
        self.counts.rejected += bool(rejected)
        return Event(
            id=str(uuid.uuid4()),
            camera=self.name,
            frame=frame,
            index=None if rejected else top[0].index,
            label=None if rejected else top[0].label,
            confidence=top[0].confidence,
            raw_index=raw_index,
            raw_label=self.labels[raw_index],
            top=top,
            tracker_state=self.tracker.status.state,
            logits=scores.logits,
        )

    def _skip(self, frame: Frame) -> None:
        self.counts.not_finite += 1
        if self.counts.not_finite.bit_count() == 1:  # the 1st, 2nd, 4th, 8th...
            log.warning(
                "%s: the scores of frame %d are not finite, so it is skipped (%d so far). "
                "If the model is FP16, export it as FP32.",
                *(self.name, frame.index, self.counts.not_finite),
            )
