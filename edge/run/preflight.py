"""Checks of a config's outputs that write nothing, for `edge doctor` and before an engine build."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from edge.classifier import Classifier
from edge.config.schema import RunConfig
from edge.core.address import is_path
from edge.core.errors import InputError
from edge.run.outputs import OUTPUTS, OutputKind, configured

log = logging.getLogger(__name__)

FILE_KEYS = {kind.key for kind in OUTPUTS if kind.is_file}  # the other places are folders


def places(config: RunConfig) -> dict[str, Path]:
    """Where the run would write, by key."""
    stores = {"state": config.state, "history": config.history and config.history.folder}
    paths = stores | {kind.key: kind.path(x) for kind, x in configured(config)}
    return {key: path for key, path in paths.items() if path}


def checks(config: RunConfig) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each key with a check of it, which raises InputError."""
    for key in ("state", "history"):
        if getattr(config, key):
            yield key, partial(_check_place, config, key)
    for kind, settings in configured(config):
        if not (kind.key == "output" and settings.descriptor):
            yield kind.key, partial(_check_output, config, kind, settings)


def check_model(config: RunConfig, classifier: Classifier) -> None:
    """Refuse what this model cannot do, and warn of what it cannot do yet."""
    folder = classifier.folder
    if config.record and not folder.labels:
        raise InputError(f"{folder.path} has no classes of its own, so it has no scores to record.")
    if config.tracker.reject_unknown and not folder.has_embedding:
        raise InputError(f"--reject-unknown needs an embedding. Export {folder.path} again.")
    if config.tracker.reject_unknown and classifier.examples is None:
        log.warning(
            "Nothing is unknown until there are examples to compare with. Run `edge calibrate`, "
            "or name some events."
        )


def nearest_existing(path: Path) -> Path:
    # Unlike Path's, this test does not raise on a folder that is closed to us.
    return next(p for p in (path, *path.absolute().parents) if os.path.exists(p))  # noqa: PTH110


def check_place(path: Path, is_file: bool) -> None:
    """Refuse a path that could not be made or written."""
    nearest = nearest_existing(path)
    wants_folder = nearest != path or not is_file
    if nearest.is_dir() != wants_folder:
        raise InputError(f"Cannot write {path}: {nearest} is {'not ' * wants_folder}a folder.")
    needs = {nearest: os.W_OK | (os.X_OK if wants_folder else 0)}
    if nearest.is_file():  # it is rotated or replaced, which changes its folder
        needs[nearest.resolve().parent] = os.W_OK
    for needed, mode in needs.items():
        if not os.access(needed, mode):
            raise InputError(f"Cannot write {path}: {needed} is read-only to this user.")


def _check_output(config: RunConfig, kind: OutputKind, settings: object) -> None:
    if kind.path(settings):
        _check_place(config, kind.key)
    kind.check(settings)


def _check_place(config: RunConfig, key: str) -> None:
    check_place(places(config)[key], key in FILE_KEYS)
    _check_apart(config, key)


def _check_apart(config: RunConfig, key: str) -> None:
    real = {name: _real(path) for name, path in places(config).items()}
    for other, path in real.items():
        if key in FILE_KEYS and other != key and path.is_relative_to(real[key]):
            raise InputError(f"{key} and {other} both use {real[key]}. Give each its own path.")
    if key == "record" and real[key] == _real(config.model / "calibration.npz"):
        raise InputError(f"The recording would replace {real[key]}, the model's calibration.")
    for camera in config.all_cameras.values():
        source = camera.source.get_secret_value()
        if key == "snapshots" and is_path(source) and _overlap(real[key], _real(Path(source))):
            raise InputError(
                f"The snapshots in {real[key]} would mix with the photos in {source}. "
                "Keep the two folders apart."
            )


def _overlap(snapshots: Path, source: Path) -> bool:
    """The source holds the snapshots, or is one of their classes' folders."""
    is_a_class = source.parent == snapshots and any(source.glob("edge_*.jpg"))
    return is_a_class or snapshots.is_relative_to(source)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # which, unlike `resolve`, bears a loop of links
