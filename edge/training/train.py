"""From a folder of photos to a calibrated model folder: a linear head on a frozen backbone."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from edge import runtime
from edge.classifier import Classifier, save_calibration
from edge.core.errors import InputError
from edge.core.progress import track
from edge.core.records import unit
from edge.decide.novelty import Examples
from edge.model.folder import FORMAT, ModelFolder, check_destination, digest_of, writing
from edge.model.labels import checked
from edge.model.new_head import with_head
from edge.priors.calibration import Calibration
from edge.store.history import is_history
from edge.store.history.samples import write_named_crops
from edge.training.calibrate import distinct
from edge.training.discriminant import SHRINKAGES, Discriminant, fit_each
from edge.training.export import export
from edge.training.folds import assign_folds, find_groups
from edge.video.photo_sets import named_photos, pictures
from edge.video.photos import taken_at

log = logging.getLogger(__name__)

DEFAULT_BACKBONE = "facebook/dinov2-small"
MAX_TRAINED_CLASSES = 5_000
USUAL_LEAD = 5.0  # of the best logit over the next, for a head that could not be tested


@dataclass(frozen=True, eq=False)
class Trained:
    """The new folder, and what was decided for each photo when its group was held out."""

    folder: ModelFolder
    truth: np.ndarray
    held_out: np.ndarray  # −1 where the class had no other group to be learnt from
    groups: np.ndarray


def train(
    photos_dir: str | Path | None,
    out_dir: str | Path,
    backbone: str | Path = DEFAULT_BACKBONE,
    *,
    backend: str = "auto",
    threads: int | None = None,
    **preprocessing: Any,
) -> Trained:
    """`photos_dir` may be a history. With no photos, the folder holds the bare backbone."""
    check_destination(out_dir := Path(out_dir))
    with TemporaryDirectory() as scratch, TemporaryDirectory() as crops:
        named: dict[Path, str] = {}
        if photos_dir:
            place = Path(photos_dir)
            named = (
                write_named_crops(place, Path(crops)) if is_history(place) else named_photos(place)
            )
            _check_classes({*named.values()})
        bare = _bare_backbone(backbone, Path(scratch), preprocessing)
        if not named:
            return Trained(_write(bare, out_dir), *np.zeros((3, 0), int))
        paths, views = _embed(bare, [*named], backend, threads)
        labels = _check_classes({named[path] for path in paths})
        numbers = {label: index for index, label in enumerate(labels)}
        truth = np.array([numbers[named[path]] for path in paths])
        digests = np.array([digest_of(path.read_bytes()) for path in paths])
        rows = distinct(digests, truth, np.array([*map(str, paths)]))
        if len(missing := np.setdiff1d(truth, truth[rows])):
            raise InputError(f"Every photo of {labels[missing[0]]!r} is in another class too.")
        times_s = np.array(
            [x.timestamp() if (x := taken_at(paths[row])) else np.nan for row in rows]
        )
        views, truth = views[rows], truth[rows]
        groups = find_groups(views[:, 0], truth, times_s)
        head, logits, tested = _fit(views, truth, assign_folds(truth, groups), len(labels))
        folder = _write(bare, out_dir, checked(labels, str(photos_dir)), head)
    # The head's own photos would show it to be nearly always right, so the held-out scores serve.
    calibration = Calibration.fit(
        logits, truth, rows=np.flatnonzero(tested) if tested.any() else None
    )
    save_calibration(folder, calibration, digests[rows], Examples.of(views[:, 0], truth))
    return Trained(folder, truth, np.where(tested, logits.argmax(axis=1), -1), groups)


def _check_classes(labels: set[str]) -> list[str]:
    if len(labels) < 2:
        raise InputError(
            f"Training takes two classes or more, not only {min(labels, default='')!r}. Add a "
            "folder of other things, or one called 'nothing of interest' with the empty scene."
        )
    if len(labels) > MAX_TRAINED_CLASSES:
        raise InputError(f"{len(labels):,} classes are over the limit of {MAX_TRAINED_CLASSES:,}.")
    return sorted(labels, key=str.casefold)


def _bare_backbone(backbone: str | Path, scratch: Path, options: dict[str, Any]) -> ModelFolder:
    if not Path(backbone).is_dir():
        return export(backbone, scratch, bare=True, build_engine=False, **options).folder
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"--{given[0]} has no use with a model folder, which has its own values.")
    return _write(ModelFolder.open(backbone), scratch, build_engine=False)


def _embed(
    bare: ModelFolder, photos: list[Path], backend: str, threads: int | None
) -> tuple[list[Path], np.ndarray]:
    """The photos that can be read, each with its embedding and that of its mirror image."""

    def both_ways() -> Iterator[tuple[Path, np.ndarray]]:
        for path, picture in pictures(photos, bare.preprocessing, "Reading photos"):
            yield from ((path, picture), (path, picture[:, ::-1]))

    classifier = Classifier(bare)
    with closing(classifier.open_backend(backend, threads, recorded=True)) as engine:
        scored = [(path, x.embedding) for path, x in classifier.score(both_ways(), engine)]
    embeddings = unit(np.array([embedding for _, embedding in scored]))
    return [path for path, _ in scored[::2]], embeddings.reshape(len(scored) // 2, 2, -1)


def _fit(
    views: np.ndarray, truth: np.ndarray, folds: np.ndarray, count: int
) -> tuple[Discriminant, np.ndarray, np.ndarray]:
    """The head, each photo's held-out logits, and whether its class was there to be found."""

    def fit(rows: np.ndarray) -> list[Discriminant]:
        return fit_each(np.concatenate(views[rows]), truth[rows].repeat(views.shape[1]), count)

    logits = np.zeros((len(SHRINKAGES), len(truth), count), np.float32)
    tested = np.zeros(len(truth), bool)
    for fold in track(np.unique(folds), "Cross-validating"):
        held = folds == fold
        if len(learnt := np.unique(truth[~held])) > 1:
            logits[:, held] = [head.logits(views[held, 0]) for head in fit(~held)]
            tested[held] = np.isin(truth[held], learnt)
    heads = fit(np.ones(len(truth), bool))
    if not tested.any():
        head = heads[len(heads) // 2]
        leads = np.diff(np.sort(head.logits(views[:, 0]))[:, -2:])
        head = head.scaled(USUAL_LEAD / max(float(np.median(leads)), 1e-9))
        return head, head.logits(views[:, 0]), tested
    trials = [_best_scale(each[tested], truth[tested]) for each in logits]
    best = int(np.argmin([loss for loss, _ in trials]))
    scale = trials[best][1]
    return heads[best].scaled(scale), scale * logits[best], tested


def _best_scale(logits: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The least loss, and the factor that gives it. By itself, a discriminant is too sure."""
    doubt = 1 / (len(truth) + 2)  # so that photos which are all right do not prove certainty

    def loss(log_scale: float) -> float:
        logs = log_softmax(np.exp(log_scale) * logits, axis=1)
        runner_up = np.partition(logs, -2, axis=1)[:, -2]
        return -np.mean((1 - doubt) * logs[np.arange(len(truth)), truth] + doubt * runner_up)

    found = minimize_scalar(loss, bounds=(-20, 3), method="bounded", options={"xatol": 0.01})
    return found.fun, float(np.exp(found.x))


def _write(
    source: ModelFolder,
    path: Path,
    labels: tuple[str, ...] = (),
    head: Discriminant | None = None,
    build_engine: bool = True,
) -> ModelFolder:
    parts = (head.weights, head.bias) if head else ()
    graph = with_head(onnx.load(source.graph_path), *parts).SerializeToString()
    digests = dict.fromkeys(("source_digest", "graph_digest"), digest_of(graph))
    manifest = source.manifest.model_copy(update={"format": FORMAT, "labels": labels, **digests})
    with writing(path, manifest, graph) as folder:
        if build_engine:
            runtime.prepare_engine(folder.graph_path, folder.engines_path)
    return folder
