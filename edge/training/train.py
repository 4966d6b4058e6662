"""From photos, histories and names to a model folder: a new head on a frozen backbone."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from edge import runtime
from edge.classifier import save_calibration
from edge.core.errors import InputError
from edge.core.name_scores import NameScores
from edge.core.records import Precision
from edge.decide.calibrating import assign_folds, helpful_calibration
from edge.decide.examples import Examples
from edge.model.folder import ModelFolder, check_destination, digest_of, writing
from edge.model.labels import checked
from edge.model.new_head import Linear, MixedHead
from edge.model.text import TextTower
from edge.priors.calibration import Calibration
from edge.store.training import Training, save_training
from edge.training import backbone as backbones
from edge.training.calibrate import distinct
from edge.training.classes import announce_dropped, gather
from edge.training.fitting import Embedded, Fitted, fit_head
from edge.training.layouts import Level
from edge.training.names_file import read_names
from edge.training.occasions import find_groups
from edge.video.dates import seconds, taken_at

MAX_TRAINED_CLASSES = 5_000


@dataclass(frozen=True, eq=False)
class Validation:
    """What was decided for each photo when its group was held out."""

    truth: np.ndarray
    held_out: np.ndarray  # It is −1 where the class had no other group to be learnt from.
    groups: np.ndarray
    mirrored: np.ndarray  # These classes were learnt from their mirror images too.


class Trained(NamedTuple):
    folder: ModelFolder
    validation: Validation | None  # There is none without photos.


class _Photos(NamedTuple):
    """The different photos that could be read, with a row for each."""

    labels: list[str]
    embeddings: np.ndarray
    mirror_images: np.ndarray
    times_s: np.ndarray
    digests: frozenset[str]  # Copies and photos that are filed under two classes count here too.


class _Learnt(NamedTuple):
    head: Linear | MixedHead
    calibration: Calibration
    examples: Examples
    validation: Validation


def train(
    sources: Sequence[Path],
    out_dir: Path,
    backbone: str | None = None,
    *,
    names_file: Path | None = None,
    level: Level | None = None,
    precision: Precision | None = None,
    force: bool = False,
    backend: str = "auto",
    threads: int | None = None,
    **preprocessing: Any,
) -> Trained:
    """Each source is a folder of photos or a history. With none and no names, there is no head."""
    check_destination(out_dir, force)
    names = read_names(names_file) if names_file else {}
    backbone = backbone or (backbones.NAMES_BACKBONE if names else backbones.PHOTO_BACKBONE)
    with TemporaryDirectory() as scratch:
        named, earlier = gather(sources, names, level, Path(scratch))
        offered = _labels(names, named.values()) if names or sources else ()
        phrases = {label: (label, *names.get(label, ())) for label in offered}
        tower = _text_tower(backbone, phrases.values()) if names else None
        for_photos_alone = bool(named) and not names
        bare = backbones.bare_backbone(backbone, Path(scratch), preprocessing, for_photos_alone)
        backbones.check_precision(bare, precision)

        photos = _read(named, bare, backend, threads) if named else None
        labels = _labels(names, photos.labels) if photos else offered
        text, match_bias = tower.weights([phrases[x] for x in labels]) if tower else (None, None)
        learnt = _learn(photos, labels, text) if photos else None
        by_names = None if text is None else Linear(text, np.zeros(len(labels)))
        built = backbones.build(bare, labels, learnt.head if learnt else by_names)

    announce_dropped(earlier | _classes_of(out_dir), labels)
    if precision not in (None, bare.precision):
        built = backbones.halved(built)
    check_destination(out_dir, force)  # Another training may have finished in the meantime.
    with writing(out_dir, *built) as folder:
        runtime.prepare_engine(folder.graph_path, folder.engines_path)
    digests = photos.digests if photos else frozenset()
    name_scores = None if text is None or match_bias is None else NameScores(text, match_bias)
    save_training(folder, Training(digests, name_scores))
    if not learnt:
        folder.calibration_path.unlink(missing_ok=True)  # It was the replaced model's.
        return Trained(folder, None)
    save_calibration(folder, learnt.calibration, digests, learnt.examples)
    return Trained(folder, learnt.validation)


def _labels(names: Collection[str], others: Collection[str]) -> tuple[str, ...]:
    """The names in their file's order, and then the other classes in alphabetical order."""
    labels = [*names, *sorted({*others} - {*names}, key=str.casefold)]
    if len(labels) < 2:
        raise InputError(
            f"Training takes two classes or more, not only {min(labels, default='')!r}. Add a "
            "class for other things, or one called 'nothing of interest' for the empty scene."
        )
    if len(labels) > MAX_TRAINED_CLASSES:
        raise InputError(f"{len(labels):,} classes are over the limit of {MAX_TRAINED_CLASSES:,}.")
    return checked(labels, "The new model")


def _text_tower(backbone: str, phrases: Collection[Sequence[str]]) -> TextTower:
    """A model folder holds no text tower, so that comes from where its backbone came from."""
    is_folder = backbones.is_model_folder(backbone)
    tower = TextTower(ModelFolder.open(backbone).manifest.source if is_folder else backbone)
    for phrase in (phrase for each in phrases for phrase in each):
        tower.check_length(phrase)
    return tower


def _read(
    named: Mapping[Path, str], bare: ModelFolder, backend: str, threads: int | None
) -> _Photos:
    paths, embeddings, mirror_images = backbones.embed(bare, [*named], backend, threads)
    labels = np.array([named[path] for path in paths])
    digests = np.array([digest_of(path.read_bytes()) for path in paths])
    rows = distinct(digests, labels, np.array([*map(str, paths)]))
    if len(missing := np.setdiff1d(labels, labels[rows])):
        raise InputError(f"Every photo of {str(missing[0])!r} is in another class too.")
    moments = (taken_at(paths[row]) for row in rows)
    times_s = np.array([seconds(moment) if moment else np.nan for moment in moments])
    return _Photos(
        labels[rows].tolist(),
        embeddings[rows],
        mirror_images[rows],
        times_s,
        frozenset(digests.tolist()),
    )


def _learn(photos: _Photos, labels: Sequence[str], text: np.ndarray | None) -> _Learnt:
    numbers = {label: index for index, label in enumerate(labels)}
    truth = np.array([numbers[label] for label in photos.labels])
    groups = find_groups(photos.embeddings, truth, photos.times_s)
    folds = assign_folds(truth, groups)
    embedded = Embedded(photos.embeddings, photos.mirror_images, truth, folds)
    fitted = fit_head(embedded, len(labels), text)
    held_out = np.where(fitted.tested, fitted.logits.argmax(axis=1), -1)
    return _Learnt(
        fitted.head,
        _calibration(fitted, truth),
        Examples.of(photos.embeddings, truth),
        Validation(truth, held_out, groups, fitted.mirrored),
    )


def _calibration(fitted: Fitted, truth: np.ndarray) -> Calibration:
    """A head is nearly always right on its own photos, so the held-out scores are used."""
    rows = np.flatnonzero(fitted.tested) if fitted.tested.any() else None
    if isinstance(fitted.head, MixedHead):  # Biases would favour the classes that have photos.
        scaling = 1.0, np.zeros(len(fitted.head))
        return Calibration.fit(fitted.logits, truth, rows=rows, scaling=scaling)
    return helpful_calibration(fitted.logits, truth, rows=rows).calibration


def _classes_of(path: Path) -> set[str]:
    """Those of the model that is about to be replaced, if there is one and it can be read."""
    with suppress(InputError):
        return {*ModelFolder.open(path).labels}
    return set()
