"""Runs the loops in turn, round after round, so that a drifting machine slows them all alike."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from edge.bench.baselines import open_bare
from edge.bench.timing import Excerpt, Stopwatch, Timing
from edge.config.schema import CameraConfig, RunConfig
from edge.core.errors import InputError
from edge.core.progress import track
from edge.core.protocols import Backend
from edge.core.records import Event
from edge.run.assembly import make_decider
from edge.run.camera import Camera
from edge.run.classifier import Classifier
from edge.run.pipeline import Pipeline
from edge.video.sources import open_source

ALONE, PLAIN, UNADAPTED, OURS = "model alone", "plain loop", "edge, adaptation off", "edge"
REST_S = 0.2  # lets the last loop's worker threads stop spinning


@dataclass
class Latencies:
    """A sink that notes how long after its frame's capture each event came."""

    name: str = "latencies"
    lost: int = 0
    each_s: list[float] = field(default_factory=list)

    def send(self, event: Event) -> None:
        self.each_s.append(time.perf_counter() - event.frame.captured_s)

    def close(self) -> None:
        """There is nothing to release."""


@dataclass
class Setup:
    """What every timing shares."""

    config: RunConfig
    classifier: Classifier
    backend: Backend
    frames: int
    realtime: bool

    def __post_init__(self) -> None:
        self.settings = _first_camera(self.config)

    def excerpt(self, frames: int | None = None) -> Excerpt:
        source = open_source(self.settings.source.get_secret_value())
        if self.realtime and source.photos:
            raise InputError("--realtime plays a video at its own pace, and photos have none.")
        return Excerpt(source, frames or self.frames, self.realtime)

    def ours(
        self, source: Excerpt, adapt: bool = True, stopwatch: Stopwatch | None = None
    ) -> Timing:
        preprocessing = self.classifier.folder.preprocessing
        settings = self.config.tracker.model_copy(update={} if adapt else {"method": "none"})
        latencies, backend = Latencies(), self.backend
        with ThreadPoolExecutor(1) as solver:
            decider = make_decider(settings, self.classifier, solver if source.live else None)
            camera = Camera.watching("bench", source, decider, preprocessing, self.settings)
            if stopwatch:
                backend = _watch_stages(stopwatch, camera, backend)
            Pipeline([camera], backend, [latencies]).run()
            return source.timing(latencies.each_s, camera.counts.dropped)

    def plain(self, loop: Callable[[Excerpt], Timing]) -> Timing:
        with closing(self.excerpt()) as source:
            return loop(source)


def _first_camera(config: RunConfig) -> CameraConfig:
    return next(iter(config.all_cameras.values()))


def _watch_stages(stopwatch: Stopwatch, camera: Camera, backend: Backend) -> Any:
    stopwatch.watch_frames("read", camera.source)
    if camera.gate:
        stopwatch.watch("gate", camera.gate, "update")
    stopwatch.watch("crop and resize", camera, "picture")
    stopwatch.watch("tracker", camera.tracker, "advance", "observe")
    return SimpleNamespace(  # later timings use the backend unwatched
        loads_ahead=backend.loads_ahead,
        **{
            x: stopwatch.timed("engine", getattr(backend, x)) for x in ("load", "launch", "collect")
        },
    )


def compare(
    config: RunConfig, frames: int, rounds: int, realtime: bool, started_s: float
) -> dict[str, Any]:
    """The figures of `edge bench`. `started_s` is the `perf_counter` before our imports."""
    classifier = Classifier.open(config.model)
    with closing(open_source(_first_camera(config).source.get_secret_value())) as source:
        recorded = not (source.live or realtime)
    with closing(classifier.open_backend(config.backend, config.threads, recorded)) as backend:
        setup = Setup(config, classifier, backend, frames, realtime)
        setup.ours(setup.excerpt(1))
        startup_s = time.perf_counter() - started_s
        stopwatch = Stopwatch()
        watched = setup.ours(setup.excerpt(), stopwatch=stopwatch)  # and warms everything up
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # before any baseline
        with open_bare(classifier.folder, backend.name, config.threads) as bare:
            bare.alone(1)
            loops: dict[str, Callable[[], Timing]] = {
                ALONE: lambda: bare.alone(watched.frames),
                PLAIN: lambda: setup.plain(bare.plain_loop),
                UNADAPTED: lambda: setup.ours(setup.excerpt(), adapt=False),
                OURS: lambda: setup.ours(setup.excerpt()),
            }
            timings = _interleave(loops, rounds)
            trtexec = bare.trtexec()
    size = classifier.folder.preprocessing
    return {
        "version": 1,
        "backend": backend.name,
        "precision": classifier.folder.precision,
        "size": [size.width, size.height],
        "gate": "gate" in stopwatch.totals_s,
        "method": config.tracker.method,
        "frames": watched.frames,
        "rounds": rounds,
        "loops": {name: _figures(timings[name], timings[OURS]) for name in timings}
        | ({"trtexec": asdict(trtexec)} if trtexec else {}),
        "stage_ms_per_frame": {
            stage: 1000 * total_s / watched.frames for stage, total_s in stopwatch.totals_s.items()
        },
        "peak_memory_mb": peak_mb,
        "startup_s": startup_s,
    }


def _interleave(loops: dict[str, Callable[[], Timing]], rounds: int) -> dict[str, list[Timing]]:
    timings: dict[str, list[Timing]] = {name: [] for name in loops}
    order = [name for turn in range(rounds) for name in list(loops)[:: -1 if turn % 2 else 1]]
    for name in track(order, "Timing"):
        time.sleep(REST_S)
        timings[name].append(loops[name]())
    return timings


def _figures(timings: list[Timing], ours: list[Timing]) -> dict[str, float | None]:
    """Medians over the rounds. Our speed is compared with this loop's within each round."""
    rates, our_rates = (np.array([x.frames / x.elapsed_s for x in of]) for of in (timings, ours))
    latencies_ms = 1000 * np.concatenate([timing.latencies_s for timing in timings])
    p50, p99 = np.percentile(latencies_ms, [50, 99]) if len(latencies_ms) else (None, None)
    return {
        "frames_per_s": float(np.median(rates)),
        "p50_ms": p50,
        "p99_ms": p99,
        "edge_speed_ratio": float(np.median(our_rates / rates)),
    }
