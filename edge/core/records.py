"""The plain data that passes between the parts of the package."""

import copy
import uuid
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np

from edge.core.errors import InputError
from edge.core.lessons import Observation, is_nothing

Precision = Literal["fp32", "fp16", "int8"]
Interpolation = Literal["bilinear", "bicubic"]
Fit = Literal["crop", "stretch", "pad"]  # how a picture of another shape is brought to the model's
Direction = Literal["left", "right", "up", "down"]  # in the picture
Polygon = tuple[tuple[float, float], ...]  # corners, in fractions of the width and the height

NEVER = -1e30  # stands for log 0, which is not finite: no score in float32 use makes up for it
UNKNOWN_FROM = 0.98  # the novelty that 1 in 50 pictures of a known class reaches
DEFAULT_MIN_AREA = 0.002  # of the region, for a thing's box. A classifier sees little in less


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


@dataclass(frozen=True)
class Region:
    """A rectangle, in fractions of the picture's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def shorter_side(self) -> float:
        return max(min(self.right - self.left, self.bottom - self.top), 1e-6)

    def pixels(self, height: int, width: int) -> tuple[slice, slice]:
        """The rows and columns that the region covers, at least one of each."""
        top, left = int(self.top * height), int(self.left * width)
        bottom, right = round(self.bottom * height), round(self.right * width)
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))


class Planes(NamedTuple):
    """A picture as brightness and two smaller planes of colour."""

    yuv: tuple[np.ndarray, ...]
    to_bgr: np.ndarray  # 3 × 4, with the offsets in the last column


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture from a source. Nobody writes to `picture` while the frame is held."""

    index: int  # from 0, counting dropped frames too
    picture: np.ndarray  # height × width × 3, uint8, BGR
    time_s: float  # for windows and the gate: the file's time, or the monotonic clock if live
    timestamp: float  # for people: the file's time, or Unix time if live
    captured_s: float  # time.perf_counter() when it was read, for latency
    file: str | None = None
    boxes: Mapping[str, Region] = field(default_factory=dict)  # the visits in view, by their ids
    taken_at: datetime | None = None  # with no offset if the camera gave none
    files: tuple[str, ...] = ()  # the burst or clip of a memory card that it belongs to

    @property
    def shape(self) -> tuple[int, int]:
        return self.picture.shape[0], self.picture.shape[1]

    @property
    def nbytes(self) -> int:
        return self.picture.nbytes

    @property
    def planes(self) -> Planes | None:
        """As a video decoder left them, where a small copy is quicker to make from those."""
        return None

    def cut(self, region: Region, min_side_px: int | None = None) -> np.ndarray:
        """A part of the picture, which is not a copy. It may be reduced as far as `min_side_px`."""
        return self.picture[region.pixels(*self.shape)]

    def changed(self, **fields: Any) -> "Frame":
        """As `dataclasses.replace`, but it leaves a `LazyFrame` lazy."""
        twin = copy.copy(self)
        vars(twin).update(fields)
        return twin


@dataclass(frozen=True, eq=False)
class View:
    """One frame of a sighting."""

    frame: Frame
    box: Region  # around what was seen
    crop: Region  # what the model is shown


@dataclass(frozen=True, eq=False)
class Sighting:
    """Something to classify and to count once: a visit, a photo or an ungated frame."""

    views: tuple[View, ...]  # best first
    began: float  # when it was first and last seen, as `Frame.timestamp`. It may still be there
    ended: float
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    direction: Direction | None = None  # None if it hardly moved, or was not followed

    @classmethod
    def of_frame(cls, frame: Frame, region: Region) -> "Sighting":
        return cls((View(frame, region, region),), frame.timestamp, frame.timestamp)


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
    box: Region = Region()
    crop: Region = Region()
    began: float | None = None  # None stands for the frame's own timestamp
    novelty: float | None = None
    is_unknown: bool = False  # why it was rejected, if it was not for being unsure
    observation: Observation | None = None  # what a later lesson on it needs
    direction: Direction | None = None

    @property
    def reason(self) -> str | None:
        return None if self.index is not None else "unknown" if self.is_unknown else "unsure"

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
    prior: np.ndarray
    view_fault: str | None = None  # why the gate can give no events for now
    fault: str | None = None  # why it is not connected
    ignored: int = 0  # sightings of "nothing of interest", which are not events
    taught: tuple[str, ...] = ()  # the classes that follow the model's own in `prior`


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
    notices: tuple[str, ...] = ()  # recent faults that have been mended
