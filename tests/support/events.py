"""Frames, events and statuses made to order, for testing outputs without a model."""

import uuid
from dataclasses import replace

import numpy as np

from edge.core.classes import Classes
from edge.core.records import CameraStatus, Candidate, Event, Frame, RunStatus, TrackerStatus

HOSTILE_LABELS = (
    "<script>alert(1)</script>",
    "a/b#",
    "../x",
    "=1+1",
    '"><img src=x onerror=alert(2)>',
    'say "hi" \\ {x="y"}',
    "mésange 鳥",
    "long " * 80 + "name",
)


def make_frame(index=0, picture=None, frames_per_s=15, file=None):
    picture = np.full((48, 64, 3), 128, np.uint8) if picture is None else picture
    return Frame(
        index, picture, index / frames_per_s, index / frames_per_s, 0.0, file, is_photo=bool(file)
    )


def make_event(index=0, raw_index=None, labels=HOSTILE_LABELS, frame=None, camera="camera"):
    """A decision for class `index`, or a rejected one if that is None."""
    raw_index = (index or 0) if raw_index is None else raw_index
    best = raw_index if index is None else index
    frame = frame or make_frame()
    return Event(
        id=str(uuid.uuid4()),
        camera=camera,
        frame=frame,
        index=index,
        label=None if index is None else labels[index],
        confidence=0.75,
        raw_index=raw_index,
        raw_label=labels[raw_index],
        top=(Candidate(best, labels[best], 0.75),),
        tracker_state="adapting",
        logits=np.zeros(len(labels), np.float32),
        reason="unsure" if index is None else None,
        picture=frame.picture,
    )


def make_camera(prior, name="camera", labels=HOSTILE_LABELS, **changes):
    tracker = TrackerStatus("adapting", 120.0, 0.8, decisions=300, solves=15, failed_solves=0)
    counts = {"frames": 900, "dropped": 7, "skipped": 0, "reconnects": 1, "frames_per_s": 29.5}
    decisions = {"events": 300, "changed": 40, "rejected": 3}
    camera = CameraStatus(
        name, True, **counts, **decisions, tracker=tracker, classes=Classes.of(labels), prior=prior
    )
    return replace(camera, **changes)


def make_status(*cameras, stalled=False, lost=None):
    return RunStatus("onnxruntime", 30.0, stalled, cameras, lost or {})
