"""Runs the loops in turn, round after round, so that a drifting machine slows them all alike."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from edge.bench.baselines import BareModel, OpenCvVideo, open_bare
from edge.bench.lessons import taught_learner
from edge.bench.mog2 import Mog2Loop
from edge.bench.timing import Excerpt, Stopwatch, Timing
from edge.classifier import Classifier
from edge.config.schema import CameraConfig, RunConfig
from edge.core.errors import InputError
from edge.core.progress import track
from edge.core.records import Event, Fusion
from edge.decide.learner import Learner
from edge.run.camera import Camera, open_camera_source
from edge.run.deciders import make_decider
from edge.run.pipeline import Pipeline
from edge.runtime.driver import Backend, infer
from edge.video.recorded import VideoFile

ALONE, PLAIN, UNADAPTED, OURS = "model alone", "plain loop", "edge, adaptation off", "edge"
EACH_FRAME, ONCE, TAUGHT = (
    "MOG2, each object in each frame",
    "MOG2, each object once",
    "edge, taught",
)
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
    """What every timing shares. Our loop has `cameras` copies of the config's first camera."""

    config: RunConfig
    classifier: Classifier
    backend: Backend
    frames: int
    realtime: bool
    cameras: int = 1

    def __post_init__(self) -> None:
        self.settings = _first_camera(self.config)

    def excerpt(self, frames: int | None = None) -> Excerpt:
        source = open_camera_source(self.settings, self.classifier.folder.preprocessing)
        if self.realtime and source.photos:
            raise InputError("--realtime plays a video at its own pace, and photos have none.")
        return Excerpt(source, frames or self.frames, self.realtime)

    def ours(
        self,
        frames: int | None = None,
        adapt: bool = True,
        stopwatch: Stopwatch | None = None,
        learner: Learner | None = None,
    ) -> Timing:
        model = self.classifier.folder.preprocessing
        tracker = self.config.tracker.model_copy(update={} if adapt else {"method": "none"})
        sources = [self.excerpt(frames) for _ in range(self.cameras)]
        latencies, backend, cameras = Latencies(), self.backend, []
        with ThreadPoolExecutor(1) as solver:
            for source in sources:
                executor = solver if source.live else None
                decider = make_decider(tracker, self.classifier, executor, learner=learner)
                cameras.append(Camera("bench", source, decider, model, self.settings))
            if stopwatch:
                backend = _watch_stages(stopwatch, cameras, backend)
            Pipeline(cameras, backend, [latencies]).run()
            parts = [x.timing([], y.counts.dropped) for x, y in zip(sources, cameras, strict=True)]
        elapsed_s = max(part.elapsed_s for part in parts)
        return Timing(sum(part.frames for part in parts), elapsed_s, latencies.each_s)

    def first_frame(self) -> None:
        """Classify one frame, which a gate would hold back."""
        ungated = replace(self)
        ungated.settings = self.settings.model_copy(update={"gate": False})
        ungated.ours(1)

    def baselines(self, bare: BareModel) -> dict[str, Callable[[], Timing]]:
        with closing(self.excerpt()) as source:
            if source.photos:
                paths = [Path(str(frame.file)) for frame in islice(source.frames(), self.frames)]
                return {PLAIN: partial(bare.photo_loop, paths)}
        if self.settings.gate != "objects":
            return {PLAIN: lambda: self._plain(bare)}
        return {
            EACH_FRAME: lambda: self._plain(bare, Mog2Loop(bare.classify, once=False)),
            ONCE: lambda: self._plain(bare, Mog2Loop(bare.classify, once=True)),
        }

    def _plain(self, bare: BareModel, each: Mog2Loop | None = None) -> Timing:
        with closing(open_camera_source(self.settings)) as source:
            path = Path(self.settings.source.get_secret_value()).expanduser().absolute()
            theirs = OpenCvVideo(str(path)) if isinstance(source, VideoFile) else source
            return bare.plain_loop(Excerpt(theirs, self.frames, self.realtime), each)


def _first_camera(config: RunConfig) -> CameraConfig:
    return next(iter(config.all_cameras.values()))


def _watch_stages(stopwatch: Stopwatch, cameras: list[Camera], backend: Backend) -> Any:
    for camera in cameras:
        stopwatch.watch_frames("read", camera.source)
        if camera.settings.is_gated and not camera.source.photos:
            stopwatch.watch("gate", camera, "watch")
        stopwatch.watch("crop and resize", camera, "job")
        stopwatch.watch("tracker", camera.decider, "fusion", "decide", "learn")
    submit = stopwatch.timed("engine", backend.submit)
    return SimpleNamespace(
        batch=backend.batch,
        ahead=backend.ahead,
        submit=lambda pictures: [stopwatch.timed("engine", ticket) for ticket in submit(pictures)],
    )


def compare(
    config: RunConfig,
    frames: int,
    rounds: int,
    realtime: bool,
    started_s: float,
    lessons: int = 0,
    cameras: int = 1,
) -> dict[str, Any]:
    """The figures of `edge bench`. `started_s` is the `perf_counter` before our imports."""
    classifier, more = Classifier.open(config.model), dict[str, float]()
    with closing(open_camera_source(_first_camera(config))) as source:
        recorded = not (source.live or realtime)
    engine = classifier.open_backend(config.backend, config.threads, recorded)
    with closing(engine) as backend:
        setup = Setup(config, classifier, backend, frames, realtime, cameras)
        setup.first_frame()
        startup_s = time.perf_counter() - started_s
        watched = setup.ours(stopwatch=(stopwatch := Stopwatch()))  # and warms everything up
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # before any baseline
        ours: dict[str, Callable[[], Timing]] = {UNADAPTED: partial(setup.ours, adapt=False)}
        if lessons:
            learner, more = _teach(setup, lessons)
            ours[TAUGHT] = partial(setup.ours, learner=learner)
        with open_bare(classifier.folder, backend.name, config.threads) as bare:
            bare.alone(1)
            alone = partial(bare.alone, min(watched.frames, frames))
            timings = _interleave(
                {ALONE: alone, **setup.baselines(bare), **ours, OURS: setup.ours}, rounds
            )
            trtexec = bare.trtexec()
    size = classifier.folder.preprocessing
    return {
        "version": 1,
        "backend": backend.name,
        "precision": classifier.folder.precision,
        "size": [size.width, size.height],
        "gate": "gate" in stopwatch.totals_s,
        "objects": setup.settings.gate == "objects",
        "method": config.tracker.method,
        "cameras": cameras,
        "frames": watched.frames,
        "rounds": rounds,
        "loops": {name: _figures(timings[name], timings[OURS]) for name in timings}
        | ({"trtexec": asdict(trtexec)} if trtexec else {}),
        "stage_ms_per_frame": {
            stage: 1000 * total_s / watched.frames for stage, total_s in stopwatch.totals_s.items()
        },
        "peak_memory_mb": peak_mb,
        "startup_s": startup_s,
        **more,
    }


def _teach(setup: Setup, lessons: int) -> tuple[Learner, dict[str, float]]:
    folder = setup.classifier.folder
    blank = np.zeros((folder.preprocessing.height, folder.preprocessing.width, 3), np.uint8)
    scores = infer(setup.backend, blank, Fusion(np.zeros(len(folder.labels), np.float32)))
    learner, lesson_s = taught_learner(setup.classifier, scores, lessons)
    return learner, {"lessons": len(learner), "lesson_ms": 1000 * lesson_s}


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
    low, ratio, high = np.percentile(our_rates / rates, [25, 50, 75]).tolist()
    return {
        "frames_per_s": float(np.median(rates)),
        "p50_ms": p50,
        "p99_ms": p99,
        "edge_speed_ratio": ratio,
        "ratio_lower_quartile": low,
        "ratio_upper_quartile": high,
    }
