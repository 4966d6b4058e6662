"""The loop.

                       camera's thread                 the loop                     one writer
source ► decode ► find, follow, choose ► crop ► ENGINE ► Decider ► event ► history ► page, exports
              a request for a decision ──┘      ▲   ▲       │        └───► other outputs    │
                                                └───┴───────┘                               │
                                               prior, lessons ◄── one queue of commands ◄───┘
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from operator import attrgetter

from edge.core.commands import Commands
from edge.core.protocols import Sink, Viewer
from edge.core.records import Event
from edge.run import events
from edge.run.camera import Camera, Job
from edge.run.feed import Feed
from edge.runtime.driver import Backend, Driver, Ticket

IDLE_TURN_S = 0.2  # A stop, a command or a timed solve waits at most this long on a quiet scene.


@dataclass
class Pipeline:
    """Takes sightings from the cameras to the engine, and its decisions to the sinks."""

    cameras: Sequence[Camera]
    backend: Backend
    sinks: list[Sink] = field(default_factory=list)
    chores: list[Callable[[], None]] = field(default_factory=list)  # Each keeps its own schedule.
    history: Sink | None = None  # It takes each event first, and also those of no interest.
    commands: Commands = field(default_factory=Commands)
    stopping: bool = False

    def __post_init__(self) -> None:
        self.feed = Feed(self.cameras)
        self._advanced_s = 0.0

    def run(self) -> None:
        """Run until every source has ended, or until `stop`."""
        engine = Driver(self.backend, self._take, attrgetter("pictures"))
        with closing(self.feed):
            self.feed.start([sink for sink in self.sinks if isinstance(sink, Viewer)])
            while engine.busy or not (self.stopping or self.feed.finished):
                ready = engine.next(IDLE_TURN_S)
                self.commands.run_waiting()
                if ready:
                    self._decide(*ready)
                self._let_time_pass()
                for chore in self.chores:
                    chore()

    def stop(self) -> None:
        """Ask `run` to return. Safe from another thread and from a signal handler."""
        self.stopping = True

    def _take(self, timeout_s: float) -> Job | None:
        return None if self.stopping else self.feed.take(timeout_s)

    def _decide(self, job: Job, tickets: Sequence[Ticket]) -> None:
        decider = job.camera.decider
        fusion = decider.fusion(job.sighting.views[0].frame.time_s)  # It holds all that is learnt.
        scores = [ticket(fusion) for ticket in tickets]
        usable = [view for view, each in enumerate(scores) if each.are_finite]
        if not usable:
            events.skip(job)
            return
        decision = decider.decide(*(scores[view] for view in usable), gated=job.is_gated)
        view = usable[decision.view]
        event = events.make_event(job, view, scores[view], decision)
        self._announce(event)
        if job.answer:
            job.answer.set_result(event)
        decider.learn(decision, event.frame.time_s)  # This is last, so that no event waits for it.

    def _announce(self, event: Event) -> None:
        if self.history:
            self.history.send(event)
        for sink in () if event.is_ignored else self.sinks:
            sink.send(event)

    def _let_time_pass(self) -> None:
        """Let the windows of quiet cameras expire, however busy the others keep the loop."""
        if (now_s := time.monotonic()) - self._advanced_s >= IDLE_TURN_S:
            self._advanced_s = now_s
            for camera in self.cameras:
                if camera.source.live:
                    camera.decider.fusion(now_s)  # This also fits new lessons while there is time.
