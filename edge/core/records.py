"""The plain data that passes between the parts of the package."""

import uuid
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from edge.core.classes import Classes
from edge.core.errors import InputError
from edge.core.lessons import Observation, is_nothing
from edge.core.pictures import WHOLE, LazyPicture, Planes, Region

Precision = Literal["fp32", "fp16", "int8"]
Interpolation = Literal["bilinear", "bicubic", "nearest", "lanczos"]
Fit = Literal["crop", "stretch", "pad"]  # how a picture of another shape is brought to the model's
Direction = Literal["left", "right", "up", "down"]  # in the picture
Polygon = tuple[tuple[float, float], ...]  # corners, in fractions of the width and the height

NEVER = -1e30  # stands for log 0, which is not finite: no score in float32 use makes up for it
UNKNOWN_FROM = 0.98  # the novelty that 1 in 50 pictures of a known class reaches
DEFAULT_MIN_AREA = 0.002  # of the region, for a thing's box. A classifier sees little in less
CROP_PX = 288  # The short side of an event's picture suits a later model of 224 to 288 px.

_NO_PIXELS = np.zeros((0, 0, 3), np.uint8)


class Pixels(IntEnum):
    """How much of the picture an output needs with each event."""

    NONE = 0
    CROP = 1
    FRAME = 2


@dataclass(frozen=True)
class Preprocessing:
    """How a model wants its pictures. The host crops and resizes; the graph normalises."""

    height: int
    width: int
    crop: float  # the share of the largest centred crop that is kept
    mean: tuple[float, float, float]  # RGB, for pixel values from 0 to 1
    std: tuple[float, float, float]
    interpolation: Interpolation = "bilinear"
    fit: Fit = "crop"


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture from a source. Nobody writes to its pixels while the frame is held."""

    index: int  # Frames are counted from 0, dropped ones too.
    pixels: np.ndarray | LazyPicture  # An array is height × width × 3, uint8, BGR.
    time_s: float  # For windows and the gate: the file's time, or the monotonic clock if live.
    timestamp: float  # For people: the file's time, or Unix time if live.
    captured_s: float  # For latency: time.perf_counter() when the frame was read.
    file: str | None = None
    boxes: Mapping[str, Region] = field(default_factory=dict)  # The visits in view, by their ids.
    taken_at: datetime | None = None  # It has no offset if the camera gave none.
    files: tuple[str, ...] = ()  # The burst or clip of a memory card that the frame belongs to.
    id: str | None = None  # Recorded input gives its event this id at every reading.
    is_photo: bool = False  # A photo, or a view of a burst or clip, is never gated.

    @property
    def picture(self) -> np.ndarray:
        """The whole frame in BGR, which is slow to make. `part` is quick."""
        return self.pixels.full() if isinstance(self.pixels, LazyPicture) else self.pixels

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes

    @property
    def planes(self) -> Planes | None:
        """The planes of brightness and colour, if a video decoder left such."""
        return self.pixels.planes if isinstance(self.pixels, LazyPicture) else None

    def part(self, region: Region = WHOLE, min_side_px: int | None = None) -> Planes:
        """A view of the region. A photo may have been reduced as far as `min_side_px` allows."""
        if planes := self.planes:
            return planes.cut(region)
        if min_side_px and isinstance(self.pixels, LazyPicture):
            return Planes.of(self.pixels.reduced(min_side_px / region.shorter_side)).cut(region)
        return Planes.of(self.picture).cut(region)

    def without_pixels(self) -> "Frame":
        return replace(self, pixels=_NO_PIXELS) if self.nbytes else self


@dataclass(frozen=True, eq=False)
class View:
    """One frame of a sighting."""

    frame: Frame
    box: Region  # It surrounds what was seen.
    crop: Region  # The model is shown this part.
    patch: Planes | None = None  # The crop's own pixels, once those of the frame have been let go.

    def pixels(self, min_side_px: int | None = None) -> Planes:
        """The crop, at its full size or else with at least `min_side_px` on its short side."""
        return self.patch or self.frame.part(self.crop, min_side_px)

    def cut_out(self) -> "View":
        """The view with a copy of its crop, and no more, so that the frame can be freed."""
        return View(self.frame.without_pixels(), self.box, self.crop, self.pixels().copy())


@dataclass(frozen=True, eq=False)
class Sighting:
    """Something to classify and to count once: a visit, a photo or an ungated frame."""

    views: tuple[View, ...]  # best first
    began: float  # when it was first and last seen, as `Frame.timestamp`. It may still be there
    ended: float
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    direction: Direction | None = None  # None if it hardly moved, or was not followed

    @classmethod
    def of_frame(cls, frame: Frame, region: Region, event_id: str | None = None) -> "Sighting":
        views = (View(frame, region, region),)
        return cls(views, frame.timestamp, frame.timestamp, event_id or str(uuid.uuid4()))


@dataclass(frozen=True, eq=False)
class Correction:
    """What lessons add to the score of class k: weights[rows[k]] · the unit-length embedding."""

    weights: np.ndarray  # R × D, float32. Row 0 is zeros, for the classes with no correction
    rows: np.ndarray  # int32: one for each of the model's classes, and then for each taught one
    model_weight: float = 1.0  # how far the model's own scores are believed
    limits: np.ndarray | None = None  # float32: the least, and the most, to add to each class


@dataclass(frozen=True, eq=False)
class Fusion:
    """What the engine ranks by: logits × inverse_temperature + correction + log_prior.

    With a correction, the logits become log-probabilities, beside which a taught class has 0.
    No array is changed in place, so a backend uploads one only when it is another array.
    """

    log_prior: np.ndarray  # float32: one for each of the model's classes, then each taught one
    inverse_temperature: float = 1.0
    correction: Correction | None = None

    def apply(self, logits: np.ndarray, embedding: np.ndarray | None) -> np.ndarray:
        """In NumPy, the scores that the engine ranks by, but for a constant."""
        tempered = logits * self.inverse_temperature
        if self.correction is None:
            return tempered + self.log_prior
        if embedding is None:
            raise InputError("Once there are lessons, each picture needs its embedding.")
        by_row = np.einsum("rd,d->r", self.correction.weights, unit(embedding))
        added = by_row[self.correction.rows]
        if self.correction.limits is not None:
            added = np.minimum(
                np.maximum(added, self.correction.limits[0]), self.correction.limits[1]
            )
        scores = added + self.log_prior.astype(float)
        if len(logits):
            scores[: len(logits)] += self.correction.model_weight * log_softmax(tempered)
        return scores


def log_softmax(scores: np.ndarray) -> np.ndarray:
    scores = scores - scores.max()
    return scores - np.log(np.exp(scores).sum())


def unit(embeddings: np.ndarray) -> np.ndarray:
    """Each embedding at length 1, as the engine scales it."""
    embeddings = np.asarray(embeddings, np.float32)
    return embeddings / np.sqrt(np.square(embeddings).sum(axis=-1, keepdims=True) + 1e-12)


@dataclass(frozen=True, eq=False)
class Scores:
    """The engine's outputs for one picture. The arrays belong to the receiver."""

    logits: np.ndarray  # K, float32, before calibration, correction and prior
    top_indices: np.ndarray  # the fused ranking, best first
    top_probabilities: np.ndarray
    embedding: np.ndarray | None = None  # D, float32. A version 1 model folder gives none

    @property
    def are_finite(self) -> bool:
        parts = self.logits, self.top_probabilities, self.embedding
        return all(np.isfinite(part).all() for part in parts if part is not None)


@dataclass(frozen=True)
class TrackerStatus:
    """What a tracker is doing, in terms that a user can act on."""

    state: Literal["off", "warming up", "adapting", "backed off"]
    memory: float  # how many recent decisions the prior effectively rests on
    trust: float  # from 0, where the prior is ignored, to 1, where it is applied in full
    decisions: int  # observed in all, over restarts too
    solves: int
    failed_solves: int
    uneven_training: bool = False  # the model seems to favour the site's classes already
    estimate: str = "training prior"  # This estimate of the mix leads.


@dataclass(frozen=True)
class Candidate:
    """One of the top few classes of a decision."""

    index: int
    label: str
    confidence: float


@dataclass(frozen=True, eq=False)
class Event:
    """One decision. `index` and `label` are None if it was rejected."""

    id: str
    camera: str
    frame: Frame
    index: int | None
    label: str | None
    confidence: float
    raw_index: int | None  # None only while a bare backbone has no class
    raw_label: str | None
    top: tuple[Candidate, ...]
    tracker_state: str
    logits: np.ndarray
    box: Region = WHOLE
    crop: Region = WHOLE
    began: float | None = None  # None stands for the frame's own timestamp
    novelty: float | None = None
    reason: str | None = None  # A rejected event is "unsure", "unknown" or "retired".
    needs_review: bool = False
    observation: Observation | None = None  # what a later lesson on it needs
    direction: Direction | None = None
    picture: np.ndarray | None = None  # The crop in BGR, if an output needs it. See `CROP_PX`.

    @property
    def nbytes(self) -> int:
        picture_bytes = 0 if self.picture is None else self.picture.nbytes
        return self.frame.nbytes + picture_bytes + self.logits.nbytes

    def keeping(self, pixels: Pixels) -> "Event":
        """The event with no more pixels than these, so that many can wait in a queue."""
        if self.frame.nbytes and pixels < Pixels.FRAME:
            return replace(self, frame=self.frame.without_pixels()).keeping(pixels)
        if self.picture is not None and pixels < Pixels.CROP:
            return replace(self, picture=None)
        return self

    @property
    def is_unknown(self) -> bool:
        return self.reason == "unknown"

    @property
    def is_changed(self) -> bool:
        """Whether it has a label, and the prior made that another than the raw one."""
        return self.index not in (None, self.raw_index)

    @property
    def is_ignored(self) -> bool:
        return is_nothing(self.label)

    def to_dict(self) -> dict[str, Any]:
        """The event as users' programs receive it."""
        fields = {
            "id": self.id,
            "time": round(self.frame.timestamp, 3),
            "camera": self.camera,
            "frame": self.frame.index,
            "index": self.index,
            "label": self.label,
            "confidence": self.confidence,
            "raw_index": self.raw_index,
            "raw_label": self.raw_label,
            "top": [vars(candidate) for candidate in self.top],
            "tracker": self.tracker_state,
            "box": [round(side, 4) for side in astuple(self.box)],
            "began": round(self.frame.timestamp if self.began is None else self.began, 3),
            "direction": self.direction,
        }
        optional = {
            "taken_at": self.frame.taken_at and iso_time(self.frame.taken_at),
            "file": self.frame.file,
            "files": list(self.frame.files) or None,
            "novelty": self.novelty and round(self.novelty, 4),
            "reason": self.reason,
        }
        return fields | {name: value for name, value in optional.items() if value is not None}


def iso_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


@dataclass(frozen=True, eq=False)
class CameraStatus:
    """One camera's counters since the run began, and its present prior."""

    name: str
    connected: bool
    frames: int
    dropped: int  # live frames that a newer one replaced
    skipped: int  # photos that could not be read, and scores that were not finite
    reconnects: int
    frames_per_s: float  # over the last few seconds
    events: int
    changed: int  # events whose label the prior changed
    rejected: int
    tracker: TrackerStatus
    classes: Classes
    prior: np.ndarray  # It has a share for each of the classes.
    view_fault: str | None = None  # why the gate can give no events for now
    fault: str | None = None  # why it is not connected
    ignored: int = 0  # sightings of "nothing of interest", which are not events
    total: int | None = None  # Recorded input is expected to have this many frames.

    def likeliest(self, count: int) -> list[tuple[int, str, float]]:
        """The index, label and share of the commonest classes that can be decided."""
        live = np.array(self.classes.live, int)
        top = live[np.argsort(-self.prior[live], kind="stable")[:count]].tolist()
        return [(k, self.classes.labels[k], float(self.prior[k])) for k in top]


@dataclass(frozen=True, eq=False)
class RunStatus:
    """A snapshot of the whole run, for the console, the page, metrics and MQTT."""

    backend: str
    uptime_s: float
    stalled: bool  # the loop has not come round for a long time
    cameras: tuple[CameraStatus, ...]
    lost: dict[str, int] = field(default_factory=dict)  # what each output could not deliver
    fleet_ignored: int = 0  # the group's messages that could not be used at the start
    faults: dict[str, str] = field(default_factory=dict)  # why the history or state is not stored
    notices: tuple[str, ...] = ()  # These faults are mended, or cost no stored event.
