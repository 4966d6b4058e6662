"""Builds the loop that a config describes, and takes it apart in the right order."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np

from edge.classifier import Classifier
from edge.config.schema import RunConfig, TrackerConfig
from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.protocols import Sink, Source
from edge.core.records import Pixels, Region
from edge.decide.decider import Decider
from edge.decide.learner import Learner
from edge.outputs.console import Console
from edge.outputs.history import HistorySink
from edge.outputs.threaded import ThreadedSink
from edge.priors.rules import ClassRules
from edge.run import preflight
from edge.run.areas import DrawnAreas
from edge.run.camera import Camera, open_camera_source
from edge.run.monitor import Monitor
from edge.run.outputs import RunFacts, open_outputs, pixels_needed
from edge.run.pipeline import Pipeline
from edge.run.teaching import Teaching
from edge.store.history import History, Model
from edge.store.prior_file import distribution, read_prior
from edge.store.state import StateFolder

LONG = 1_000  # frames or photos


@contextmanager
def open_pipeline(config: RunConfig, console: bool = False) -> Iterator[tuple[Pipeline, Monitor]]:
    """The loop, ready to run, and its monitor, whose status is final once the block has ended.

    Whatever is quick to check comes before the engine, which may take minutes to build.
    """
    with ExitStack() as resources:
        solver = resources.enter_context(ThreadPoolExecutor(1, "solver"))
        try:
            classifier = Classifier.open(config.model)
            learner = classifier.new_learner()
            cameras = list(_cameras(config, classifier, learner, solver, resources))
        except PermissionError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
        for _, check in preflight.checks(config):
            check()
        preflight.check_model(config, classifier)
        folder, state, recorded = classifier.folder, None, _all_recorded(cameras)
        if config.state:
            state = StateFolder(config.state, folder.manifest.identity, config.save_every_s)
            resources.enter_context(closing(state))
        history = _open_history(config, classifier, resources)
        several = several_can_wait([camera.source for camera in cameras], config)
        backend = classifier.open_backend(config.backend, config.threads, recorded, several)
        pipeline = Pipeline(cameras, resources.enter_context(closing(backend)))
        areas = _attach(history, pipeline, config, classifier, resources) if history else None
        monitor = Monitor(cameras, backend.name, _start(config, classifier, solver, cameras, state))
        monitor.history, monitor.state = history, state
        facts = RunFacts(
            folder.labels,
            _Regions(cameras),
            monitor.status,
            recorded,
            classifier.calibration.to_arrays() if classifier.calibration else None,
            _prior(config.tracker.training_prior, folder.labels, classifier.training_prior),
            config.tracker.replayable,
            history,
            areas,
        )
        for sink in _sinks(config, facts, cameras, console):
            pipeline.sinks.append(resources.enter_context(closing(sink)))
        pipeline.chores.append(monitor.turn)
        stores = pipeline.history if config.history else None, state
        monitor.outputs = [*pipeline.sinks, *(store for store in stores if store)]
        if state:
            pipeline.chores.append(state.save_if_due)
            resources.callback(state.save)  # at once, since a sink may be slow to close
        yield pipeline, monitor


def make_decider(
    config: TrackerConfig,
    classifier: Classifier,
    executor: Executor | None = None,
    fallback_start: np.ndarray | None = None,
    learner: Learner | None = None,
) -> Decider:
    """A decider for the model, with the config's class names and prior files resolved."""
    labels = classifier.folder.labels
    names = ClassNames(labels)
    with _blame("training_prior"):
        training = _prior(config.training_prior, labels, classifier.training_prior)
        if training is not None and not training.all():
            raise InputError(
                f"Every class needs a count, and {labels[training.argmin()]!r} has none."
            )
    with _blame("start_prior"):
        start = _prior(config.start_prior, labels, fallback_start)
    with _blame("impossible"):
        impossible = tuple(map(names.find, config.impossible))
    with _blame("protected"):
        protected = tuple(map(names.find, config.protected))
        if both := set(impossible) & set(protected):
            raise InputError(f"{labels[min(both)]!r} is also listed as impossible.")
    with _blame("thresholds"):
        thresholds = {names.find(name): least for name, least in config.thresholds.items()}
    return Decider(
        labels,
        classifier.calibration,
        learner=classifier.new_learner() if learner is None else learner,
        reject_unknown=config.reject_unknown,
        method=config.method,
        window=config.window,
        solve_every=config.solve_every,
        capacity=config.capacity,
        floor=config.floor,
        training_prior=training,
        rules=ClassRules(start, impossible, protected, thresholds, config.goal),
        reject_below=config.reject_below,
        executor=executor,
    )


@contextmanager
def _blame(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"tracker.{key}: {error}") from error


def _prior(
    given: Mapping[str, float] | Path | None, labels: Sequence[str], default: np.ndarray | None
) -> np.ndarray | None:
    if given is None:
        return default
    return (
        read_prior(given, labels)
        if isinstance(given, Path)
        else distribution(given.items(), labels)
    )


def _cameras(
    config: RunConfig,
    classifier: Classifier,
    learner: Learner,
    solver: Executor,
    resources: ExitStack,
) -> Iterator[Camera]:
    preprocessing = classifier.folder.preprocessing
    for name, settings in config.all_cameras.items():
        source = resources.enter_context(closing(open_camera_source(settings, preprocessing)))
        # A live solve runs beside the loop. A recorded one runs in line, so that two runs agree.
        executor = solver if source.live else None
        decider = make_decider(config.tracker, classifier, executor, learner=learner)
        yield Camera.watching(name, source, decider, preprocessing, settings, pixels_needed(config))


def _open_history(
    config: RunConfig, classifier: Classifier, resources: ExitStack
) -> History | None:
    """On the disk if one is asked for, and else in memory if there is any way to be taught."""
    if not (config.history or config.web or (config.mqtt and config.mqtt.teach)):
        return None
    folder, calibration = classifier.folder, classifier.calibration
    arrays = calibration.to_arrays() if calibration else {}
    model = Model(folder.manifest.identity, folder.labels, config.tracker.replayable, arrays)
    if kept := config.history:
        history = History(kept.folder, model, kept.max_mb * 1e6, kept.max_age_s)
    else:
        history = History(None, model)
    resources.enter_context(closing(history)).commit()
    return history


def _attach(
    history: History,
    pipeline: Pipeline,
    config: RunConfig,
    classifier: Classifier,
    resources: ExitStack,
) -> DrawnAreas:
    """Send the loop's events to the history, and bring back its lessons and drawn areas."""
    teaching = Teaching(history, classifier, pipeline.cameras[0].decider.learner)
    teaching.start(pipeline.backend)
    sink = ThreadedSink(HistorySink(history), _all_recorded(pipeline.cameras), Pixels.FRAME)
    pipeline.history, pipeline.take_lessons = resources.enter_context(closing(sink)), teaching.apply
    history.catch_up, history.on_teaching = sink.catch_up, teaching.fetch
    areas = DrawnAreas(history, pipeline.cameras, config.all_cameras)
    areas.restore()
    return areas


class _Regions(Mapping[str, Region]):
    """Each camera's present region, which can be drawn anew during a run."""

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._cameras = {camera.name: camera for camera in cameras}

    def __getitem__(self, name: str) -> Region:
        return self._cameras[name].region

    def __iter__(self) -> Iterator[str]:
        return iter(self._cameras)

    def __len__(self) -> int:
        return len(self._cameras)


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


def several_can_wait(sources: Sequence[Source], config: RunConfig) -> bool:
    """Whether batches are worth setting up: for many cameras, many objects or a long file."""
    gate, first = next(iter(config.all_cameras.values())).gate, sources[0]
    is_long = not first.live and (first.photos or not gate) and (first.total or LONG) >= LONG
    return len(sources) > 1 or (gate == "objects" and not first.photos) or is_long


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
        listed = [c.name for c in cameras if not config.output and (c.gate or c.source.photos)]
        totals = {camera.name: camera.source.total for camera in cameras}
        in_place = sys.stderr.isatty() and not config.events_on_stdout
        yield ThreadedSink(
            Console(facts.status, listed, totals, in_place), facts.lossless, Pixels.NONE
        )
