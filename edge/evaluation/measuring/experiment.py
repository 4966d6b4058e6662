"""The experiment of Daba, McIntosh and Mahalanobis (arXiv 2309.01357), as published.

Each class's photos are split into a part for H, a part for the histogram and a part to score.
The last two keep only one context's classes. There is no calibration and no floor.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from edge.core.errors import InputError
from edge.core.progress import track
from edge.evaluation.measuring.statistics import Comparison, compare
from edge.evaluation.reading.sample import Sample
from edge.priors import estimators
from edge.priors.solver import QpSolver

METHODS = ("none", "naive", "inverse", "qp", "oracle")
SHARES, FOLDS = (0.5, 0.2, 0.3), 10  # as published


@dataclass(frozen=True)
class ContextResult:
    classes: int
    accuracy: dict[str, float]  # the mean over the folds
    spread: dict[str, float]  # their standard deviation
    qp_against_none: Comparison


@dataclass(frozen=True)
class Experiment:
    folds: int
    split: Sequence[float]
    seed: int
    mean_accuracy: dict[str, float]  # over the contexts
    contexts: dict[str, ContextResult]
    photos: int
    against_none: dict[str, Comparison]  # pooled over the photos of all the contexts


def run_experiment(
    sample: Sample, contexts: dict[str, list[int]], shares: Sequence[float], folds: int, seed: int
) -> Experiment:
    rows = sample.one_row_a_unit  # or a copy could be on both sides of a split
    logits, labels = sample.scores.logits[rows], sample.labels[rows]
    for name, members in contexts.items():
        for index in members:
            if not _sizes(count := int((labels == index).sum()), shares).all():
                raise InputError(
                    f"Too few photos to split three ways: {sample.scores.classes[index]!r}, in "
                    f"the context {name!r}, has {count} with a label."
                )
    rng, raw = np.random.default_rng(seed), logits.argmax(axis=1)
    scored, right = defaultdict(list), defaultdict(list)
    for _ in track(range(folds), "Folds"):
        part = _parts(labels, shares, rng)
        confusion = _confusion(raw[part == 0], labels[part == 0], logits.shape[1])
        for name, members in contexts.items():
            counted, tested = (
                np.flatnonzero(np.isin(labels, members) & (part == n)) for n in (1, 2)
            )
            mixes = _mixes(confusion, raw[counted], labels[tested], sample.training_prior)
            with np.errstate(divide="ignore"):
                shifts = [np.log(mix / sample.training_prior) for mix in mixes]
            decided = [(logits[tested] + shift).argmax(axis=1) for shift in shifts]
            scored[name].append(tested)
            right[name].append(np.array(decided) == labels[tested])
    results = {name: _result(len(contexts[name]), right[name], scored[name]) for name in contexts}
    means = {m: float(np.mean([each.accuracy[m] for each in results.values()])) for m in METHODS}
    photos = np.concatenate([np.concatenate(scored[name]) for name in contexts])
    none, *others = np.hstack([np.hstack(right[name]) for name in contexts])
    pooled = {m: compare(row, none, photos) for m, row in zip(METHODS[1:], others, strict=True)}
    return Experiment(folds, shares, seed, means, results, len(np.unique(photos)), pooled)


def _mixes(
    confusion: sparse.csc_array, raw: np.ndarray, truth: np.ndarray, training_prior: np.ndarray
) -> Iterator[np.ndarray]:
    """The prior of each of METHODS."""
    histogram = np.bincount(raw, minlength=len(training_prior)) / len(raw)
    yield training_prior
    yield estimators.naive(histogram)
    yield estimators.inverse(histogram, confusion)
    yield QpSolver(confusion).solve(histogram)
    yield np.bincount(truth, minlength=len(training_prior)) / len(truth)


def _result(classes: int, right: list[np.ndarray], scored: list[np.ndarray]) -> ContextResult:
    """`right` has, for each fold, a row for each method and a column for each scored photo."""
    accuracies = np.array([fold.mean(axis=1) for fold in right])
    hits = dict(zip(METHODS, np.hstack(right), strict=True))
    return ContextResult(
        classes,
        dict(zip(METHODS, accuracies.mean(axis=0).tolist(), strict=True)),
        dict(zip(METHODS, accuracies.std(axis=0, ddof=1).tolist(), strict=True)),
        compare(hits["qp"], hits["none"], np.concatenate(scored)),
    )


def _sizes(photos: int, shares: Sequence[float]) -> np.ndarray:
    return np.diff(np.round(photos * np.cumsum([0, *shares]))).astype(int)


def _parts(labels: np.ndarray, shares: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """0, 1 or 2 for each photo, in the given shares of each class."""
    part = np.empty(len(labels), int)
    for label, photos in Counter(labels.tolist()).items():
        part[labels == label] = rng.permutation(np.repeat(range(3), _sizes(photos, shares)))
    return part


def _confusion(decided: np.ndarray, truth: np.ndarray, count: int) -> sparse.csc_array:
    """H, with an identity column for a class that has no photo."""
    unseen = np.setdiff1d(np.arange(count), truth)
    decided, truth = np.r_[decided, unseen], np.r_[truth, unseen]
    return sparse.csc_array((1 / np.bincount(truth)[truth], (decided, truth)), (count, count))
