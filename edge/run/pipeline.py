"""The loop.

camera ─► gate ─► crop, resize ─► ENGINE: normalise ► classifier ► + log prior ► top-k ─► events
                                              │ unadapted scores         ▲
                                              ▼                          │
                              ring buffer + histogram ─► OSQP, on a schedule ─► prior
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from edge.core.protocols import Backend, Sink, Viewer
from edge.run.camera import Camera
from edge.run.feed import Feed, Job

IDLE_TURN_S = 0.2  # the longest that a stop, a chore or a timed solve waits on a quiet scene


@dataclass
class Pipeline:
    """Takes pictures from the cameras to the engine, and its decisions to the sinks."""

    cameras: Sequence[Camera]
    backend: Backend
    sinks: list[Sink] = field(default_factory=list)
    chores: list[Callable[[], None]] = field(default_factory=list)  # each keeps its own schedule
    stopping: bool = False

    def run(self) -> None:
        """Run until every source has ended, or until `stop`."""
        viewers = [sink for sink in self.sinks if isinstance(sink, Viewer)]
        loaded = deque[Job]()
        with Feed(self.cameras, viewers) as feed:  # decodes, gates and resizes on other threads
            while loaded or not (self.stopping or feed.finished):
                if loaded or self._load(feed, loaded, IDLE_TURN_S):
                    self._decide(loaded.popleft(), feed, loaded)
                else:
                    self._let_time_pass()
                for chore in self.chores:
                    chore()

    def stop(self) -> None:
        """Ask `run` to return. Safe from another thread and from a signal handler."""
        self.stopping = True

    def _decide(self, job: Job, feed: Feed, loaded: deque[Job]) -> None:
        camera = job.camera
        camera.tracker.advance(job.frame.time_s)
        self.backend.launch(camera.fusion)  # under all that has been learnt so far
        while len(loaded) < self.backend.loads_ahead and self._load(feed, loaded, 0):
            pass  # the next pictures go in while this one runs
        if event := camera.event(job.frame, self.backend.collect()):
            for sink in self.sinks:
                sink.send(event)
            camera.tracker.observe(event.logits, job.frame.time_s)  # last, so no event waits for it

    def _load(self, feed: Feed, loaded: deque[Job], timeout_s: float) -> bool:
        if self.stopping or not (job := feed.take(timeout_s)):
            return False
        self.backend.load(job.picture)
        loaded.append(job)
        return True

    def _let_time_pass(self) -> None:
        for camera in self.cameras:
            if camera.source.live:
                camera.tracker.advance(time.monotonic())
