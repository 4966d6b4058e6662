"""Fitting a head to photos' embeddings, and to names, with its settings chosen by validation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from edge.core.progress import track
from edge.model.new_head import Linear, MixedHead
from edge.training.discriminant import SHRINKAGES, fit_each
from edge.training.named_head import fit_levels, with_names

USUAL_LEAD = 5.0  # A head that could not be tested puts its best logit this far above the next.
LOG_SCALES = (-8, 28)  # A layer's logits are multiplied by e to a power in this range.
MIDDLE = len(SHRINKAGES) // 2  # This shrinkage serves where validation does not choose one.


@dataclass(frozen=True, eq=False)
class Embedded:
    """The training photos, with a row for each."""

    embeddings: np.ndarray  # Each has a length of 1.
    mirror_images: np.ndarray  # These are the embeddings of the photos, flipped left to right.
    truth: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True, eq=False)
class Fitted:
    head: Linear | MixedHead
    logits: np.ndarray  # A tested photo's are from a head that was fitted without its fold.
    tested: np.ndarray  # A photo is tested if its class is in another fold too.
    mirrored: np.ndarray  # These classes were learnt from their mirror images too.


def fit_head(photos: Embedded, count: int, text: np.ndarray | None) -> Fitted:
    """A head for `count` classes. With `text`, a row for each name, some may have no photos."""
    classes, truth = np.unique(photos.truth, return_inverse=True)
    fitter = _LayerFitter(replace(photos, truth=truth), None if text is None else text[classes])
    layer, logits, mirrored = fitter.best()
    if text is None or len(classes) == count:
        return Fitted(layer, logits, fitter.tested, classes[mirrored])

    has_photos = np.isin(np.arange(count), classes)
    by_names = Linear(text[~has_photos], np.zeros(count - len(classes)))

    def head_from(rows: np.ndarray) -> MixedHead:
        levels = fit_levels(text, has_photos, photos.embeddings[rows], photos.truth[rows])
        return MixedHead(layer, levels, by_names, has_photos)

    all_logits = np.zeros((len(truth), count), np.float32)
    for fold in np.unique(photos.folds):
        held = photos.folds == fold
        all_logits[held] = head_from(~held).joined(logits[held], photos.embeddings[held])
    head = head_from(np.ones(len(truth), bool))
    return Fitted(head, all_logits, fitter.tested, classes[mirrored])


class _LayerFitter:
    """Fits the layer that ranks the classes which have photos. They are numbered from 0."""

    def __init__(self, photos: Embedded, text: np.ndarray | None) -> None:
        self._photos, self._text = photos, text
        self._count = int(photos.truth.max()) + 1
        self._held_folds = []
        self.tested = np.zeros(len(photos.truth), bool)
        for fold in np.unique(photos.folds):
            held = photos.folds == fold
            if len(learnt := np.unique(photos.truth[~held])) > 1:
                self._held_folds.append(held)
                self.tested[held] = np.isin(photos.truth[held], learnt)

    def best(self) -> tuple[Linear, np.ndarray, np.ndarray]:
        """The layer, each photo's logits, and whether each class is mirrored."""
        truth, tested = self._photos.truth, self.tested
        every, unmirrored = np.ones(len(truth), bool), np.zeros(self._count, bool)
        if not tested.any():
            layer = self._fit(every, unmirrored)[MIDDLE]
            if self._text is None:
                leads = np.diff(np.sort(layer.logits(self._photos.embeddings))[:, -2:])
                layer = layer.scaled(USUAL_LEAD / max(float(np.median(leads)), 1e-12))
            return layer, layer.logits(self._photos.embeddings), unmirrored

        logits, mirror_decisions = self._validate(unmirrored)
        trials = [(unmirrored, number, each) for number, each in enumerate(logits)]
        # A class is mirrored only if a head that never saw a mirror image knows it just as well
        # in one. Arrows, left and right parts, and writing fail this test.
        kept = (mirror_decisions == truth).astype(int) - (logits[MIDDLE].argmax(axis=1) == truth)
        harmless = (np.bincount(truth, kept * tested) >= 0) & (np.bincount(truth, tested) > 0)
        if harmless.any():
            trials += [(harmless, *each) for each in enumerate(self._validate(harmless)[0])]
        scored = [(_best_scale(trial[2][tested], truth[tested]), trial) for trial in trials]
        (_, scale), (mirrored, number, logits) = min(scored, key=lambda each: each[0][0])
        return self._fit(every, mirrored)[number].scaled(scale), scale * logits, mirrored

    def _validate(self, mirrored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Held-out logits under each shrinkage, and the decision for each held-out mirror image."""
        photos = self._photos
        logits = np.zeros((len(SHRINKAGES), len(photos.truth), self._count), np.float32)
        decisions = np.zeros(len(photos.truth), int)
        for held in track(self._held_folds, "Cross-validating"):
            layers = self._fit(~held, mirrored)
            logits[:, held] = [layer.logits(photos.embeddings[held]) for layer in layers]
            decisions[held] = layers[MIDDLE].logits(photos.mirror_images[held]).argmax(axis=1)
        return logits, decisions

    def _fit(self, rows: np.ndarray, mirrored: np.ndarray) -> list[Linear]:
        photos = self._photos
        flipped = rows & mirrored[photos.truth]
        embeddings = np.concatenate([photos.embeddings[rows], photos.mirror_images[flipped]])
        truth = np.concatenate([photos.truth[rows], photos.truth[flipped]])
        layers = fit_each(embeddings, truth, self._count)
        if self._text is None:
            return layers
        return with_names(layers, self._text, photos.embeddings[rows], photos.truth[rows])


def _best_scale(logits: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The least loss, and the factor that gives it."""
    doubt = 1 / (len(truth) + 2)  # Photos that are all right do not prove certainty.

    def loss(log_scale: float) -> float:
        logs = log_softmax(np.exp(log_scale) * logits, axis=1)
        runner_up = np.partition(logs, -2, axis=1)[:, -2]
        return -np.mean((1 - doubt) * logs[np.arange(len(truth)), truth] + doubt * runner_up)

    found = minimize_scalar(loss, bounds=LOG_SCALES, method="bounded", options={"xatol": 0.01})
    return found.fun, float(np.exp(found.x))
