"""Watches a run, and describes it to any thread that asks."""

import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from edge.core.protocols import Output
from edge.core.records import CameraStatus, RunStatus
from edge.run.camera import Camera
from edge.store.history import History
from edge.store.state import StateFolder

RATE_OVER_S = 5
STALLED_AFTER_S = 30  # the loop comes round several times a second even with no frames


class Monitor:
    """`turn` is a chore of the loop; `status` is safe from anywhere."""

    def __init__(self, cameras: Sequence[Camera], backend: str, fleet_ignored: int = 0) -> None:
        self.outputs: Sequence[Output] = ()
        self.history: History | None = None
        self.state: StateFolder | None = None
        self._cameras, self._backend, self._fleet_ignored = cameras, backend, fleet_ignored
        self._started_s = self._turned_s = time.monotonic()
        self._samples = deque([self._sample()], maxlen=RATE_OVER_S)

    def turn(self) -> None:
        self._turned_s = time.monotonic()
        if self._turned_s - self._samples[-1][0] >= 1:
            self._samples.append(self._sample())

    def status(self) -> RunStatus:
        (then_s, frames_then), (now_s, frames_now) = self._samples[0], self._sample()
        elapsed_s = max(now_s - then_s, 1e-3)
        stores = {"history": self.history, "state": self.state}
        notice = self.history and self.history.database.notice
        return RunStatus(
            backend=self._backend,
            uptime_s=now_s - self._started_s,
            stalled=now_s - self._turned_s > STALLED_AFTER_S,
            cameras=tuple(
                _describe(camera, (now - then) / elapsed_s)
                for camera, then, now in zip(self._cameras, frames_then, frames_now, strict=True)
            ),
            lost={output.name: output.lost for output in self.outputs},
            fleet_ignored=self._fleet_ignored,
            faults={name: store.fault for name, store in stores.items() if store and store.fault},
            notices=(notice,) if notice else (),
        )

    def _sample(self) -> tuple[float, list[int]]:
        return time.monotonic(), [_frames_used(camera) for camera in self._cameras]


def _frames_used(camera: Camera) -> int:
    """Frames that reached the gate or, where there is none, the engine."""
    counts = camera.counts
    return counts.frames if camera.gate else counts.events + counts.ignored + counts.not_finite


def _describe(camera: Camera, frames_per_s: float) -> CameraStatus:
    source, counts = camera.source, camera.counts
    labels, prior = camera.labels, camera.tracker.prior
    if len(prior) != len(labels):  # there are under two classes, or one is just being added
        prior = np.ones(len(labels)) / len(labels)
    return CameraStatus(
        name=camera.name,
        connected=source.connected,
        frames=_frames_used(camera),
        dropped=source.dropped + counts.dropped,
        skipped=source.skipped + counts.not_finite,
        reconnects=source.reconnects,
        frames_per_s=frames_per_s,
        events=counts.events,
        changed=counts.changed,
        rejected=counts.rejected,
        tracker=camera.tracker.status,
        prior=prior,
        view_fault=camera.view_fault,
        fault=source.fault,
        ignored=counts.ignored,
        taught=tuple(labels[camera.decider.learner.known :]),
    )
