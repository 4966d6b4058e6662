"""Every key of a config file, with its type and its default."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from edge.config.fields import AnyCase, ClassList, ConfigPath, OrOff, Secret, Section, beside_config
from edge.config.mqtt import MqttConfig
from edge.config.outputs import HistoryConfig, OutputConfig, SnapshotsConfig, VideoConfig, WebConfig
from edge.config.watching import Share, Watching
from edge.config.webhook import WebhookConfig
from edge.core.address import is_path
from edge.core.errors import suggest
from edge.core.limits import MAX_CAMERAS, MAX_WINDOW_DECISIONS
from edge.core.span import Span
from edge.priors import METHODS

LONE_CAMERA = "camera"
MAX_NAME_LETTERS = 48
NO_SOURCE = SecretStr("")


def _source(source: SecretStr, info: ValidationInfo) -> SecretStr:
    text = source.get_secret_value()
    if not text.strip():
        raise ValueError("it is empty")
    if not is_path(text):
        return source
    path = str(beside_config(Path(text), info))
    return SecretStr(path if is_path(path) else f"./{path}")  # the folder ./2026 is no USB camera


def _span(span: int | str) -> int | str:
    Span.parse(span)
    return span


def _camera_name(name: str) -> str:
    """Names become parts of files' names and of topics, so they are kept plain."""
    if not name.replace("-", "").replace("_", "").replace(" ", "").isalnum():
        raise ValueError("a camera's name may hold only letters, digits, spaces, - and _")
    return name


SourceText = Annotated[Secret, AfterValidator(_source)]
SpanText = Annotated[int | str, AfterValidator(_span)]
Prior = Annotated[dict[str, float] | ConfigPath | None, OrOff]
CameraName = Annotated[str, Field(max_length=MAX_NAME_LETTERS), AfterValidator(_camera_name)]


class CameraConfig(Watching):
    shorthand = "source"

    source: SourceText


class TrackerConfig(Section):
    method: Annotated[str, AnyCase] = "auto"
    window: SpanText = 1000
    solve_every: SpanText = 20
    capacity: Annotated[int, Field(ge=1, le=MAX_WINDOW_DECISIONS)] = 100_000
    floor: Share = 0.02
    training_prior: Prior = None
    start_prior: Prior = None
    impossible: ClassList = ()
    protected: ClassList = ()
    reject_below: Annotated[Share | None, OrOff] = None
    reject_unknown: bool = False
    thresholds: dict[str, Share] = Field(default_factory=dict)
    goal: Annotated[Literal["guarded", "accuracy", "balanced"], AnyCase] = "guarded"

    @property
    def replayable(self) -> dict[str, int | str]:
        """The keys that are stored with scores, so that a replay can judge what really ran."""
        return {"method": self.method, "window": self.window, "solve_every": self.solve_every}

    @field_validator("method")
    @classmethod
    def _known(cls, method: str) -> str:
        if method not in METHODS:
            raise ValueError(
                f"{method!r} is none of {', '.join(METHODS)}.{suggest(method, METHODS)}"
            )
        return method


class RunConfig(Watching):
    model: ConfigPath
    backend: Annotated[Literal["auto", "tensorrt", "onnxruntime"], AnyCase] = "auto"
    threads: Annotated[int, Field(ge=1, le=256)] | None = None

    source: SourceText | None = None
    cameras: dict[CameraName, CameraConfig] = Field(default_factory=dict, max_length=MAX_CAMERAS)
    camera_folders: bool = False

    tracker: TrackerConfig = TrackerConfig()
    state: Annotated[ConfigPath | None, OrOff] = None
    history: Annotated[HistoryConfig | None, OrOff] = None
    save_every_s: Annotated[float, Field(gt=0)] = 600  # 144 writes a day spare an SD card

    output: Annotated[OutputConfig | None, OrOff] = None
    record: Annotated[ConfigPath | None, OrOff] = None
    snapshots: Annotated[SnapshotsConfig | None, OrOff] = None
    video: Annotated[VideoConfig | None, OrOff] = None
    web: Annotated[WebConfig | None, OrOff] = None
    webhook: Annotated[WebhookConfig | None, OrOff] = None
    mqtt: Annotated[MqttConfig | None, OrOff] = None

    @model_validator(mode="after")
    def _one_way_to_name_cameras(self) -> "RunConfig":
        if self.camera_folders and self.source is None:
            raise ValueError("--camera-folders takes one source, the folder that holds them")
        if self.source is None and not self.cameras and self.gate != "request":
            raise ValueError("there is no camera. Give --source, or the key 'source' or 'cameras'")
        if self.source is not None and self.cameras:
            raise ValueError("give the key 'source' or 'cameras', not both")
        return self

    @model_validator(mode="after")
    def _someone_can_ask(self) -> "RunConfig":
        mqtt = self.mqtt
        by_mqtt = mqtt and (mqtt.classify or "classify" not in mqtt.model_fields_set)
        if self.waits_for_requests and not (self.web or by_mqtt):
            way = "turn mqtt.classify on" if mqtt else "the key 'mqtt'"
            raise ValueError(f"--gate request needs a way to be asked. Give --web, or {way}")
        return self

    @model_validator(mode="after")
    def _areas_in_order(self) -> "RunConfig":
        for name, camera in self.all_cameras.items():
            if camera.min_area >= camera.max_area:
                raise ValueError(
                    f"min_area ({camera.min_area:g}) must be less than max_area "
                    f"({camera.max_area:g})" + (f" for the camera {name!r}" if self.cameras else "")
                )
        return self

    @property
    def waits_for_requests(self) -> bool:
        return any(camera.gate == "request" for camera in self.all_cameras.values())

    @property
    def can_be_taught(self) -> bool:
        return bool(self.web or (self.mqtt and (self.mqtt.teach or self.mqtt.classify)))

    @property
    def events_on_stdout(self) -> bool:
        return self.output is not None and self.output.descriptor == 1

    @property
    def all_cameras(self) -> dict[str, CameraConfig]:
        """Each camera by name. The top-level keys of `Watching` serve where it has none."""
        common = {key: getattr(self, key) for key in Watching.model_fields}
        cameras = self.cameras
        if not cameras:  # With no source at all, each request brings its own picture.
            cameras = {LONE_CAMERA: CameraConfig.model_construct(source=self.source or NO_SOURCE)}
        return {
            name: camera.model_copy(
                update={key: common[key] for key in common.keys() - camera.model_fields_set}
            )
            for name, camera in cameras.items()
        }
