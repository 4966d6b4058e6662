"""Builds the loop that a config describes, and takes it apart in the right order."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from edge.classifier import Classifier
from edge.config.schema import RunConfig
from edge.core.errors import InputError
from edge.core.heap import HeapTrimmer
from edge.core.protocols import Sink, Source
from edge.core.records import Pixels
from edge.decide.learner import Learner
from edge.outputs.console import Console
from edge.outputs.threaded import ThreadedSink
from edge.recorder import Recorder
from edge.run import preflight
from edge.run.areas import DrawnAreas, Regions
from edge.run.camera import Camera, open_camera_source
from edge.run.deciders import check_rules, make_decider
from edge.run.monitor import Monitor
from edge.run.outputs import RunFacts, open_outputs, pixels_needed
from edge.run.pipeline import Pipeline
from edge.run.requests import Requests
from edge.store.state import StateFolder
from edge.video.folder import IsStored, NothingToReadError

log = logging.getLogger(__name__)


@contextmanager
def open_pipeline(config: RunConfig, console: bool = False) -> Iterator[tuple[Pipeline, Monitor]]:
    """The loop, ready to run, and its monitor, whose status is final once the block has ended.

    Whatever is quick to check comes before the engine, which may take minutes to build.
    """
    heap = HeapTrimmer()
    history: Recorder | None = None

    def is_stored(event_id: str) -> bool:
        """These outputs describe this run, so with any of them all is decided again."""
        if history is None or config.output or config.record or config.snapshots or config.video:
            return False
        return history.holds(event_id)

    with ExitStack() as resources:
        solver = resources.enter_context(ThreadPoolExecutor(1, "solver"))
        try:
            classifier = Classifier.open(config.model)
            learner = classifier.new_learner()
            cameras = list(_cameras(config, classifier, learner, solver, is_stored, resources))
        except PermissionError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not cameras:
            raise InputError("None of the folders holds a photo or a video.")
        for _, check in preflight.checks(config):
            check()
        preflight.check_model(config, classifier)
        folder, recorded = classifier.folder, _all_recorded(cameras)
        state = _open_state(config, folder.manifest.identity, resources)
        backend = classifier.open_backend(config.backend, config.threads, recorded)
        pipeline = Pipeline(cameras, resources.enter_context(closing(backend)))
        pipeline.history = history = _open_history(config, classifier, pipeline, resources)
        settings = {camera.name: camera.settings for camera in cameras}
        areas = DrawnAreas(history.history, cameras, settings) if history else None
        check_rules(cameras[0].decider)
        monitor = Monitor(cameras, backend.name, _start(config, classifier, solver, cameras, state))
        monitor.history, monitor.state = history, state
        requests = Requests(cameras, pipeline.feed, history)
        run = classifier, config.tracker, Regions(cameras), monitor.status, recorded
        facts = RunFacts(*run, history, areas, requests.classify)
        for sink in _sinks(config, facts, cameras, console):
            pipeline.sinks.append(resources.enter_context(closing(sink)))
        resources.callback(requests.close)  # Those who wait get an answer while that can be sent.
        pipeline.chores += [monitor.turn, heap.trim_if_due]
        stores = history, state
        monitor.outputs = [*pipeline.sinks, *(store for store in stores if store)]
        if state:
            pipeline.chores.append(state.save_if_due)
            resources.callback(state.save)  # at once, since a sink may be slow to close
        yield pipeline, monitor


def _cameras(
    config: RunConfig,
    classifier: Classifier,
    learner: Learner,
    solver: Executor,
    is_stored: IsStored,
    resources: ExitStack,
) -> Iterator[Camera]:
    preprocessing, pixels = classifier.folder.preprocessing, pixels_needed(config)
    for name, settings in config.all_cameras.items():
        try:
            source = open_camera_source(settings, preprocessing, name, is_stored)
        except NothingToReadError as error:
            if not config.camera_folders:
                raise
            log.warning("%s It is left out.", error)  # One station's card may be empty.
            continue
        resources.callback(source.close)
        # A live solve runs beside the loop. A recorded one runs in line, so that two runs agree.
        executor = solver if source.live else None
        decider = make_decider(config.tracker, classifier, executor, learner=learner)
        yield Camera(name, source, decider, preprocessing, settings, pixels, is_stored)


def _open_state(config: RunConfig, identity: str, resources: ExitStack) -> StateFolder | None:
    """The state lies in the history's folder, unless the config says otherwise."""
    folder = config.state
    if config.history and "state" not in config.model_fields_set:
        folder = config.history.folder / "state"
    try:
        state = folder and StateFolder(folder, identity, config.save_every_s)
    except InputError as error:
        if config.state:
            raise
        log.warning("The prior will not be saved. %s", error)  # Two runs may share one history.
        return None
    return resources.enter_context(closing(state)) if state else None


def _open_history(
    config: RunConfig, classifier: Classifier, pipeline: Pipeline, resources: ExitStack
) -> Recorder | None:
    if not config.history:
        return None
    cameras = pipeline.cameras
    loop = cameras[0].decider.learner, pipeline.backend, pipeline.commands
    is_live = not _all_recorded(cameras)
    recorder = Recorder.for_run(config.history, config.tracker, classifier, *loop, is_live)
    return resources.enter_context(closing(recorder))


def _start(
    config: RunConfig,
    classifier: Classifier,
    solver: Executor,
    cameras: Sequence[Camera],
    state: StateFolder | None,
) -> int:
    """Resume each camera, or start it from its group. Returns the fleet messages ignored."""
    ignored = Counter[str]()
    cold = [
        camera
        for camera in cameras
        if not (state and state.load(camera.name, camera.decider, _first_time_s(camera.source)))
    ]
    if cold and config.mqtt and classifier.folder.labels and config.tracker.start_prior is None:
        from edge.mqtt import group_prior

        start = group_prior(config.mqtt, classifier.folder.labels, ignored)
        for camera in cold if start is not None else ():
            executor = solver if camera.source.live else None
            learner = camera.decider.learner
            camera.decider = make_decider(config.tracker, classifier, executor, start, learner)
    if state:
        for camera in cameras:
            state.keep(camera.name, camera.decider)
    return ignored.total()


def _all_recorded(cameras: Sequence[Camera]) -> bool:
    return not any(camera.source.live for camera in cameras)


def _first_time_s(source: Source) -> float | None:
    """Where the source's clock starts. Photos bring dates of their own."""
    if source.photos:
        return None
    return time.monotonic() if source.live else 0.0


def _sinks(
    config: RunConfig, facts: RunFacts, cameras: Sequence[Camera], console: bool
) -> Iterator[Sink]:
    yield from open_outputs(config, facts)
    if console:
        # An event a frame would scroll past unread, and a log already holds them.
        listed = [
            c.name for c in cameras if not config.output and (c.settings.gate or c.source.photos)
        ]
        in_place = sys.stderr.isatty() and not config.events_on_stdout
        yield ThreadedSink(Console(facts.status, listed, in_place), facts.lossless, Pixels.NONE)
