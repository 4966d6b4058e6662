"""The plain data that passes between the parts of the package."""

import uuid
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any, Literal

import numpy as np

Precision = Literal["fp32", "fp16", "int8"]
Interpolation = Literal["bilinear", "bicubic"]
Polygon = tuple[tuple[float, float], ...]  # corners, in fractions of the width and the height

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


@dataclass(frozen=True)
class Region:
    """A rectangle, in fractions of the picture's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    def pixels(self, height: int, width: int) -> tuple[slice, slice]:
        """The rows and columns that the region covers, at least one of each."""
        top, left = int(self.top * height), int(self.left * width)
        bottom, right = round(self.bottom * height), round(self.right * width)
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))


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

    def cut(self, region: Region) -> np.ndarray:
        """A part of the picture, which is not a copy."""
        return self.picture[region.pixels(*self.picture.shape[:2])]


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

    @classmethod
    def of_frame(cls, frame: Frame, region: Region) -> "Sighting":
        return cls((View(frame, region, region),), frame.timestamp, frame.timestamp)


@dataclass(frozen=True, eq=False)
class Fusion:
    """What the engine ranks by: logits × inverse_temperature + log_prior.

    `log_prior` is never changed in place, so a backend uploads it only when it is another array.
    """

    log_prior: np.ndarray  # K, float32
    inverse_temperature: float = 1.0


@dataclass(frozen=True, eq=False)
class Scores:
    """The engine's outputs for one picture. The arrays belong to the receiver."""

    logits: np.ndarray  # K, float32, before calibration and prior
    top_indices: np.ndarray  # the fused ranking, best first
    top_probabilities: np.ndarray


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
    raw_index: int
    raw_label: str
    top: tuple[Candidate, ...]
    tracker_state: str
    logits: np.ndarray
    box: Region = Region()
    crop: Region = Region()
    began: float | None = None  # None stands for the frame's own timestamp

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
        }
        if self.frame.file is not None:
            fields["file"] = self.frame.file
        if self.index is None:
            fields["reason"] = "unsure"
        return fields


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
    changed: int  # decisions that the prior changed
    rejected: int
    tracker: TrackerStatus
    prior: np.ndarray
    view_fault: str | None = None  # why the gate can give no events for now


@dataclass(frozen=True, eq=False)
class RunStatus:
    """A snapshot of the whole run, for the console, the page, metrics and MQTT."""

    backend: str
    uptime_s: float
    stalled: bool  # the loop has not come round for a long time
    cameras: tuple[CameraStatus, ...]
    lost: dict[str, int] = field(default_factory=dict)  # what each output could not deliver
    fleet_ignored: int = 0  # the group's messages that could not be used at the start
