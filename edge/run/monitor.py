"""Watches a run, and describes it to any thread that asks."""

import logging
import time
from collections import deque
from collections.abc import Sequence

from edge.core.protocols import Output
from edge.core.records import CameraStatus, RunStatus
from edge.recorder import Recorder
from edge.run.camera import Camera
from edge.store.state import StateFolder

log = logging.getLogger(__name__)

RATE_OVER_S = 5
STALLED_AFTER_S = 30  # the loop comes round several times a second even with no frames


class Monitor:
    """`turn` is a chore of the loop; `status` is safe from anywhere."""

    def __init__(self, cameras: Sequence[Camera], backend: str, fleet_ignored: int = 0) -> None:
        self.outputs: Sequence[Output] = ()
        self.history: Recorder | None = None
        self.state: StateFolder | None = None
        self._cameras, self._backend, self._fleet_ignored = cameras, backend, fleet_ignored
        self._started_s = self._turned_s = time.monotonic()
        self._warned = False
        self._samples = deque([self._sample()], maxlen=RATE_OVER_S)

    def turn(self) -> None:
        self._turned_s = time.monotonic()
        if self._turned_s - self._samples[-1][0] >= 1:
            self._samples.append(self._sample())
            self._warn_of_uneven_training()

    def status(self) -> RunStatus:
        (then_s, frames_then), (now_s, frames_now) = self._samples[0], self._sample()
        elapsed_s = max(now_s - then_s, 1e-3)
        stores = {"history": self.history, "state": self.state}
        notices = (getattr(output, "notice", None) for output in self.outputs)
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
            notices=tuple(filter(None, notices)),
        )

    def _warn_of_uneven_training(self) -> None:
        if not self._warned and any(
            x.decider.tracker.status.uneven_training for x in self._cameras
        ):
            self._warned = True
            log.warning(
                "The model seems to favour this site's common classes already, as after training "
                "on uneven data, so the prior is held back. To use it in full, run `edge "
                "calibrate`, or give the training set's counts as tracker.training_prior."
            )

    def _sample(self) -> tuple[float, list[int]]:
        return time.monotonic(), [_frames_used(camera) for camera in self._cameras]


def _frames_used(camera: Camera) -> int:
    return camera.counts.frames - camera.counts.dropped


def _describe(camera: Camera, frames_per_s: float) -> CameraStatus:
    source, counts = camera.source, camera.counts
    classes, prior = camera.decider.published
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
        tracker=camera.decider.tracker.status,
        classes=classes,
        prior=prior,
        view_fault=camera.view_fault,
        fault=source.fault,
        ignored=counts.ignored,
        total=source.total,
    )
