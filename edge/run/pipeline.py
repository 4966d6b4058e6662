"""The loop.

source ─► find, follow, choose ─► sighting ─► ENGINE: model ► + correction ► + log prior ─► event
                                                        │            ▲             ▲          │
                                                        ▼            │             │          ▼
                                              Decider ┬ learner ─────┘             │       history
                                                      └ ring buffer ─► OSQP ─► prior          │
                                                        ▲                                     │
                                                        └────────── a person names an event ◄─┘
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from edge.core.commands import Commands
from edge.core.protocols import Backend, Sink, Viewer
from edge.core.records import Event
from edge.run import events
from edge.run.camera import Camera, Job
from edge.run.feed import Feed
from edge.run.prefetch import Prefetcher

IDLE_TURN_S = 0.2  # the longest that a stop, a chore or a timed solve waits on a quiet scene


@dataclass
class Pipeline:
    """Takes sightings from the cameras to the engine, and its decisions to the sinks."""

    cameras: Sequence[Camera]
    backend: Backend
    sinks: list[Sink] = field(default_factory=list)
    chores: list[Callable[[], None]] = field(default_factory=list)  # each keeps its own schedule
    history: Sink | None = None  # takes each event first, and also those of no interest
    take_lessons: Callable[[], None] = lambda: None
    commands: Commands = field(default_factory=Commands)
    stopping: bool = False
    _advanced_s: float = 0.0

    def run(self) -> None:
        """Run until every source has ended, or until `stop`."""
        viewers = [sink for sink in self.sinks if isinstance(sink, Viewer)]
        with Feed(self.cameras, viewers) as feed:  # decodes, gates and resizes on other threads
            engine = Prefetcher(
                self.backend, lambda wait_s: None if self.stopping else feed.take(wait_s)
            )
            while engine.jobs or not (self.stopping or feed.finished):
                job = engine.next_job(IDLE_TURN_S)
                self.take_lessons()
                self.commands.run_waiting()
                if job:
                    self._decide(job, engine)
                self._let_time_pass()
                for chore in self.chores:
                    chore()

    def stop(self) -> None:
        """Ask `run` to return. Safe from another thread and from a signal handler."""
        self.stopping = True

    def _decide(self, job: Job, engine: Prefetcher) -> None:
        camera, sighting = job.camera, job.sighting
        fusion = camera.decider.fusion(sighting.views[0].frame.time_s)  # all that has been learnt
        scored = [(view, engine.score(fusion)) for view in sighting.views]
        if usable := [(view, scores) for view, scores in scored if scores.are_finite]:
            view, scores = events.vote(usable, camera.labels)
            decision = camera.decider.decide(scores)
            self._announce(events.make_event(job, view, scores, decision))
            camera.decider.learn(decision, view.frame.time_s)  # last, so that no event waits for it
        else:
            events.skip(camera, sighting)

    def _announce(self, event: Event) -> None:
        if self.history:
            self.history.send(event)
        for sink in () if event.is_ignored else self.sinks:
            sink.send(event)

    def _let_time_pass(self) -> None:
        """Lets the windows of quiet cameras expire, however busy the others keep the loop."""
        if (now_s := time.monotonic()) - self._advanced_s >= IDLE_TURN_S:
            self._advanced_s = now_s
            for camera in self.cameras:
                if camera.source.live:
                    camera.decider.fusion(now_s)  # which also fits new lessons while there is time
