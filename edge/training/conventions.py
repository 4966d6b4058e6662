"""Where export had to guess a model's preprocessing, labelled photos choose among the usual."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from scipy.special import log_softmax

from edge.core.errors import InputError
from edge.core.progress import track
from edge.core.records import Fit, Preprocessing
from edge.model.check import fused_logits
from edge.model.folder import Channels, Guess, ModelFolder, digest_of, writing
from edge.model.fusion import renormalised
from edge.model.picture import IMAGENET_MEAN, IMAGENET_STD, Triple
from edge.video.photo_sets import labelled_photos, pictures

log = logging.getLogger(__name__)

RAW = (1 / 255, 1 / 255, 1 / 255)
LEVELS: dict[str, tuple[Triple, Triple]] = {
    "with ImageNet's mean and deviation": (IMAGENET_MEAN, IMAGENET_STD),
    "from 0 to 1": ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
    "from −1 to 1": ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    "from 0 to 255": ((0.0, 0.0, 0.0), RAW),
    "less Caffe's mean": ((123.68 / 255, 116.779 / 255, 103.939 / 255), RAW),
}
FITS: tuple[tuple[Fit, float], ...] = (
    ("crop", 1.0),
    ("crop", 0.875),
    ("stretch", 1.0),
    ("pad", 1.0),
)
SCREENING_PHOTOS = 40  # Every convention sees these, and only the finalists see the rest.
FINALISTS = 2
MAX_PHOTOS = 300
MIN_PHOTOS = 6  # Fewer say nothing of the standard error.
STANDARD_ERRORS = 2.0  # A rival must lead by this many, or luck would change a right guess.
SCALES = np.geomspace(1e-3, 30, 40)  # A convention is judged at its own best temperature.


class Convention(NamedTuple):
    channels: Channels
    preprocessing: Preprocessing

    def __str__(self) -> str:
        steps = self.preprocessing
        known = (name for name, levels in LEVELS.items() if levels == (steps.mean, steps.std))
        fit = f"--fit {steps.fit} --crop {steps.crop:g}"
        return f"{self.channels.upper()} {next(known, 'as stated')}, {fit}"


@dataclass(frozen=True)
class Trial:
    """The convention that was kept. The accuracies give each class the same weight."""

    best: Convention
    photos: int
    accuracy: float
    guess_accuracy: float


def try_conventions(
    fused: onnx.ModelProto, guess: Convention, guessed: Collection[Guess], truth: Mapping[Path, int]
) -> Trial | None:
    """Vary only what was `guessed`. None if nothing was, or if the photos are too few to tell."""
    if not guessed or len(truth) < MIN_PHOTOS or len({*truth.values()}) < 2:
        return None
    judge = _Judge(fused, truth)
    levels = LEVELS.values() if "levels" in guessed else [_levels_of(guess)]
    orders: tuple[Channels, ...] = ("rgb", "bgr") if "colours" in guessed else (guess.channels,)
    rivals = [
        Convention(order, replace(guess.preprocessing, mean=mean, std=std))
        for (mean, std), order in product(levels, orders)
    ]
    best = judge.challenge(guess, rivals)
    if "fit" in guessed:
        fitted = (replace(best.preprocessing, fit=fit, crop=crop) for fit, crop in FITS)
        best = judge.challenge(best, [Convention(best.channels, steps) for steps in fitted])
    count = SCREENING_PHOTOS if best == guess else MAX_PHOTOS
    kept, first = judge.result(best, count), judge.result(guess, count)
    if best != guess:
        log.warning(
            "The guessed preprocessing (%s) is right on %.0f%% of %d photos, and another (%s) on "
            "%.0f%%. The model now uses the second.",
            *(guess, 100 * first.accuracy, len(kept.losses), best, 100 * kept.accuracy),
        )
    return Trial(best, len(kept.losses), kept.accuracy, first.accuracy)


def mend_preprocessing(folder: ModelFolder, photos_dir: Path) -> ModelFolder:
    """The folder, rewritten if labelled photos show that its guessed preprocessing is wrong."""
    manifest = folder.manifest
    if not manifest.guessed:
        return folder
    fused, guess = onnx.load(folder.graph_path), Convention(manifest.channels, folder.preprocessing)
    truth = labelled_photos(photos_dir, folder.labels)
    trial = try_conventions(fused, guess, manifest.guessed, truth)
    if trial is None or trial.best == guess:
        return folder
    if folder.precision == "int8":
        raise InputError(
            f"{folder.path} was quantised under the wrong preprocessing, and is left as it is. "
            f"Export it again, with --photos {photos_dir} --force."
        )
    graph = renormalised(fused, *trial.best).SerializeToString()
    changes = trial.best._asdict() | {"graph_digest": digest_of(graph)}
    with writing(folder.path, manifest.model_copy(update=changes), graph) as mended:
        return mended


class _Result(NamedTuple):
    losses: np.ndarray  # Each photo has its log loss here, weighted so that the classes are even.
    accuracy: float


class _Judge:
    """Scores conventions on the same photos, which are drawn from each class in turn."""

    def __init__(self, fused: onnx.ModelProto, truth: Mapping[Path, int]) -> None:
        paths, turns, seen = [*truth], {}, Counter[int]()
        for index in np.random.default_rng(0).permutation(len(paths)):
            turns[paths[index]] = seen[truth[paths[index]]]
            seen[truth[paths[index]]] += 1
        self._fused, self._truth = fused, truth
        self._photos = sorted(turns, key=turns.__getitem__)
        self._pictures, self.result = cache(self._read), cache(self._score)

    def challenge(self, holder: Convention, rivals: list[Convention]) -> Convention:
        """The best rival that is clearly better than `holder`, or else `holder`."""
        screened = {
            each: self.result(each, SCREENING_PHOTOS).losses.mean()
            for each in track([*dict.fromkeys([holder, *rivals])], "Trying preprocessing")
        }
        ahead = [each for each in screened if screened[each] < screened[holder]]
        finalists = sorted(ahead, key=screened.__getitem__)[:FINALISTS]
        winners = [each for each in finalists if self._beats(each, holder)]
        return min(winners, key=lambda x: self.result(x, MAX_PHOTOS).losses.mean(), default=holder)

    def _beats(self, rival: Convention, holder: Convention) -> bool:
        new, old = self.result(rival, MAX_PHOTOS), self.result(holder, MAX_PHOTOS)
        gains = old.losses - new.losses
        is_clear = gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        return is_clear and new.accuracy > old.accuracy

    def _read(self, shape: Preprocessing, count: int) -> dict[Path, np.ndarray]:
        return dict(pictures(self._photos[:count], shape, "Reading photos"))

    def _score(self, convention: Convention, count: int) -> _Result:
        shape = replace(convention.preprocessing, mean=IMAGENET_MEAN, std=IMAGENET_STD)
        shown = self._pictures(shape, count)
        scorer = fused_logits(renormalised(self._fused, *convention))
        logits = np.nan_to_num([scorer(picture) for picture in shown.values()], posinf=0, neginf=0)
        truth = np.array([self._truth[path] for path in shown])
        weights = 1 / np.bincount(truth)[truth]
        weights /= weights.mean()
        rows = np.arange(len(truth))
        losses = (-weights * log_softmax(x * logits, axis=1)[rows, truth] for x in SCALES)
        accuracy = float(np.mean(weights * (logits.argmax(axis=1) == truth)))
        return _Result(min(losses, key=np.sum), accuracy)


def _levels_of(convention: Convention) -> tuple[Triple, Triple]:
    return convention.preprocessing.mean, convention.preprocessing.std
