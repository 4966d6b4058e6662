"""Every output that a config can ask for. To add one, give it a config key and a row here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.classifier import Classifier
from edge.config.mqtt import MqttConfig
from edge.config.outputs import WebConfig
from edge.config.schema import RunConfig, TrackerConfig
from edge.config.webhook import WebhookConfig
from edge.core.pictures import Region
from edge.core.protocols import Areas, Classify, Sink
from edge.core.records import Pixels, RunStatus
from edge.outputs.drawing import load_font
from edge.outputs.jsonl import JsonLines, check_holds_events
from edge.outputs.recording import ScoreRecorder, check_replaceable
from edge.outputs.snapshots import Snapshots
from edge.outputs.threaded import ThreadedSink
from edge.outputs.video import AnnotatedVideo
from edge.recorder import Recorder
from edge.recorder.backlog import HistoryBacklog
from edge.run.deciders import training_prior
from edge.store.scores import model_arrays


@dataclass(frozen=True, eq=False)
class RunFacts:
    """What an output may know of the run."""

    classifier: Classifier
    tracker: TrackerConfig
    regions: Mapping[str, Region]  # The key is a camera's name.
    status: Callable[[], RunStatus]
    lossless: bool  # Every source is recorded, so the loop may wait for an output.
    history: Recorder | None
    areas: Areas | None
    classify: Classify

    @property
    def labels(self) -> Sequence[str]:
        return self.classifier.folder.labels


@dataclass(frozen=True)
class OutputKind:
    """Each function takes the value of the config's `key`."""

    key: str
    open: Callable[[Any, RunFacts], Sink]
    check: Callable[[Any], object] = lambda _: None  # writes nothing, and raises InputError
    path: Callable[[Any], Path | None] = lambda _: None  # where it writes
    is_file: bool = False  # or else that path is a folder
    blocks: bool = True  # so it is given a thread
    pixels: Callable[[Any], Pixels] = lambda _: Pixels.NONE  # what it needs with each event


# aiohttp, httpx and paho are slow to import, so these load them only for a run that needs them.
def _open_web(config: WebConfig, run: RunFacts) -> Sink:
    from edge.web.server import WebServer

    return WebServer(
        config, run.labels, run.regions, run.status, run.history, run.areas, run.classify
    )


def _check_web(config: WebConfig) -> None:
    from edge.web.server import listen

    listen(config).close()


def _open_webhook(config: WebhookConfig, run: RunFacts) -> Sink:
    from edge.outputs.webhook import Webhook

    backlog = HistoryBacklog(run.history, Webhook.name) if run.history else None
    return Webhook(config, lambda: run.status().cameras[0].classes, run.lossless, backlog)


def _open_recording(path: Path, run: RunFacts) -> Sink:
    model = run.classifier
    calibration = model.calibration.to_arrays() if model.calibration else {}
    training = training_prior(run.tracker, model)
    seen = model.training_photos, model.calibration_photos
    return ScoreRecorder(
        path, model_arrays(run.labels, calibration, training, run.tracker.replayable, *seen)
    )


def _open_mqtt(config: MqttConfig, run: RunFacts) -> Sink:
    from edge.mqtt import Mqtt

    cameras = list(run.regions)
    return Mqtt(config, run.labels, cameras, run.status, run.lossless, run.history, run.classify)


def _check_mqtt(config: MqttConfig) -> None:
    from edge.mqtt.connection import tls_context

    tls_context(config)


OUTPUTS = (
    OutputKind(
        "output",
        lambda config, _: JsonLines(config),
        check_holds_events,
        path=lambda config: None if config.descriptor else config.path,
        is_file=True,
    ),
    OutputKind(
        "record",
        _open_recording,
        check_replaceable,
        path=lambda path: path,
        is_file=True,
    ),
    OutputKind(
        "snapshots",
        lambda config, run: Snapshots(config, run.labels),
        path=lambda config: config.folder,
        pixels=lambda _: Pixels.FRAME,
    ),
    OutputKind(
        "video",
        lambda config, run: AnnotatedVideo(config, run.regions),
        lambda config: load_font(config.font),
        path=lambda config: config.folder,
    ),
    OutputKind("web", _open_web, _check_web, blocks=False, pixels=lambda _: Pixels.CROP),
    OutputKind(
        "webhook",
        _open_webhook,
        pixels=lambda config: Pixels.NONE if config.picture == "off" else Pixels.CROP,
    ),
    OutputKind(
        "mqtt",
        _open_mqtt,
        _check_mqtt,
        blocks=False,
        pixels=lambda config: Pixels.CROP if config.pictures else Pixels.NONE,
    ),
)


def configured(config: RunConfig) -> list[tuple[OutputKind, Any]]:
    """The outputs that are on, each with its settings."""
    return [(kind, settings) for kind in OUTPUTS if (settings := getattr(config, kind.key))]


def open_outputs(config: RunConfig, run: RunFacts) -> Iterator[Sink]:
    for kind, settings in configured(config):
        sink = kind.open(settings, run)
        yield ThreadedSink(sink, run.lossless, kind.pixels(settings)) if kind.blocks else sink


def pixels_needed(config: RunConfig) -> Pixels:
    """The most that the history or any output needs."""
    for_history = Pixels.CROP if config.history else Pixels.NONE
    return max([for_history, *(kind.pixels(settings) for kind, settings in configured(config))])


def only_prints(config: RunConfig) -> bool:
    """Whether the decisions go nowhere but to standard output."""
    return not config.history and all(
        kind.key == "output" and config.events_on_stdout for kind, _ in configured(config)
    )
