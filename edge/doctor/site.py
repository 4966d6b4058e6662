"""Checks of what a config names: the model, the cameras and the outputs. They change nothing."""

import logging
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from edge.classifier import Classifier
from edge.config.mqtt import MqttConfig
from edge.config.schema import CameraConfig, RunConfig
from edge.core.address import redact
from edge.core.errors import EdgeError, InputError
from edge.core.protocols import Source
from edge.core.records import Frame, Fusion
from edge.doctor.finding import Finding
from edge.model.folder import ModelFolder
from edge.mqtt.connection import BrokerConnection, BrokerError, tls_context
from edge.run import preflight
from edge.run.camera import open_camera_source
from edge.run.deciders import check_rules, make_decider
from edge.runtime.cpu import OnnxRuntimeBackend
from edge.runtime.device import GpuUnavailableError, find_gpu
from edge.runtime.driver import infer
from edge.runtime.engine_cache import EngineCache

CAMERA_WAIT_S = 30  # longer than a camera takes to give up and say why
POLL_S = 0.05
LOW_DISK_MB = 100
PATH_FIX = "Choose another path or, if it is read-only, `chown` it to the user who runs edge."
FIXES = {
    "web": "Stop any `edge run` that is serving it, or change `web`.",
    "mqtt": "Start the broker, or correct the `mqtt` section.",
}


def check_site(config: RunConfig) -> Iterator[Finding]:
    yield from _model(config)
    for name, camera in config.all_cameras.items():
        if camera.source.get_secret_value():
            yield _camera(name, camera)
    places = preflight.places(config)
    for key, check in preflight.checks(config):
        subject = "MQTT" if key == "mqtt" else key.capitalize()
        try:
            check()
        except InputError as error:
            yield Finding("FAIL", subject, str(error), FIXES.get(key, PATH_FIX))
            continue
        if key in places:
            yield _room(subject, places[key])
        elif key == "mqtt" and config.mqtt:
            yield _broker(config.mqtt)
        elif key == "web":
            yield Finding("ok", subject, "its address is free")
        else:
            yield Finding("note", subject, "it is not called, since that would post an event")


def _model(config: RunConfig) -> Iterator[Finding]:
    try:
        classifier = Classifier.open(config.model)
        folder, size = classifier.folder, classifier.folder.preprocessing
        reference = OnnxRuntimeBackend(folder.graph_path)
        grey = np.full(reference.picture_shape, 128, np.uint8)
        scores = infer(reference, grey, Fusion(np.zeros(len(folder.labels), np.float32)))
        if not scores.are_finite:
            raise InputError(f"{folder.path} gives scores that are not finite.")
    except (EdgeError, OSError) as error:
        fix = "Point `model` at a folder that `edge export` wrote."
        yield Finding("FAIL", "Model", str(error), fix, bad_input=True)
        return
    facts = f"{len(folder.labels)} classes, {size.width}×{size.height}, {folder.precision.upper()}"
    calibrated = "calibrated" if classifier.calibration else "not calibrated"
    yield Finding("ok", "Model", f"{folder.path}: {facts}, {calibrated}")
    try:
        decider = make_decider(config.tracker, classifier)
        if not config.history:  # With one, the rules may name classes that were taught.
            check_rules(decider)
    except InputError as error:
        yield Finding("FAIL", "Tracker", str(error), "Edit the `tracker` section.", bad_input=True)
    if config.backend != "onnxruntime":
        yield from _engine(folder)


def _engine(folder: ModelFolder) -> Iterator[Finding]:
    try:
        gpu = find_gpu()
    except GpuUnavailableError:
        return  # already reported
    try:
        path = EngineCache(gpu, folder.graph_path, folder.engines_path).check()
    except (EdgeError, OSError) as error:
        fix = f"Delete {folder.engines_path}, and the next run builds it again."
        yield Finding("FAIL", "Engine", str(error), fix)
        return
    if path is None:
        yield Finding(
            "note", "Engine", "none yet for this GPU; the first run builds it, in minutes"
        )
        try:
            preflight.check_place(folder.engines_path, is_file=False)
        except InputError as error:
            yield Finding("FAIL", "Engines", str(error), PATH_FIX)
        else:
            yield _room("Engines", folder.engines_path)
    else:
        yield Finding("ok", "Engine", f"{path.name} runs, and matches the ONNX graph")


def _camera(name: str, config: CameraConfig) -> Finding:
    shown = f"{name}, {redact(config.source.get_secret_value())}"
    try:
        with _quiet("edge.video"), closing(open_camera_source(config)) as source:
            frame = _first_frame(source)
    except (EdgeError, OSError) as error:
        fix = "Correct its `source` in the config."
        return Finding("FAIL", "Camera", f"{name}: {error}", fix, bad_input=True)
    if frame is None:
        fault = source.fault or "it gives no picture"
        fix = "Check its power, cable and address, and stop any `edge run` that is using it."
        return Finding("FAIL", "Camera", f"{shown}: {fault}", fix if source.live else "Replace it.")
    height, width = frame.shape
    return Finding("ok", "Camera", f"{shown}: {width}×{height}")


def _first_frame(source: Source) -> Frame | None:
    """A live source would try for ever, so it is closed at its first fault."""
    deadline_s = time.monotonic() + CAMERA_WAIT_S
    with ThreadPoolExecutor(1) as reader, closing(source):
        first = reader.submit(next, source.frames(), None)
        while not (source.fault or time.monotonic() > deadline_s):
            if wait([first], POLL_S).done:
                break
    return first.result()


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """The finding says what the log would, and without its promise to try again."""
    log = logging.getLogger(name)
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


def _room(subject: str, path: Path) -> Finding:
    nearest = preflight.nearest_existing(path)
    if not (nearest.is_dir() or nearest.is_file()):
        return Finding("ok", subject, f"{path} is a pipe or a device")
    free_mb = shutil.disk_usage(nearest).free // 10**6
    if free_mb < LOW_DISK_MB:
        detail = f"{path} has only {free_mb} MB free"
        return Finding("FAIL", subject, detail, "Free some space, or choose another disk.")
    return Finding("ok", subject, f"{path} is writable, with {free_mb:,} MB free")


def _broker(config: MqttConfig) -> Finding:
    """Logs in under no name and with no will, so that a running device is not disturbed."""
    broker = f"{config.host}:{config.broker_port}"
    try:
        BrokerConnection(config, tls_context(config)).close()
    except BrokerError as error:
        return Finding("FAIL", "MQTT", f"{broker}: {error}", FIXES["mqtt"])
    return Finding("ok", "MQTT", f"{broker} accepts the login")
