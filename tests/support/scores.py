"""Scores of a simulated classifier, whose logits are the exact log-likelihoods."""

import numpy as np

from edge import Calibration
from edge.store.scores import ScoreSet

SEPARATION = 2.0  # about 60 % right on 20 classes


def simulated(labels, classes=20, seed=0, separation=SEPARATION, **columns):
    """`classes` is a count, or the names."""
    names = [f"class {k}" for k in range(classes)] if isinstance(classes, int) else classes
    logits = np.random.default_rng(seed).normal(size=(len(labels), len(names)))
    logits[np.arange(len(labels)), labels] += separation
    return ScoreSet(separation * logits, names, **{"labels": np.array(labels), **columns})


def recording(labels, classes=20, seed=0, **columns):
    """One decision a visit, a second apart, with a calibration as `edge run --record` stores it."""
    count = classes if isinstance(classes, int) else len(classes)
    photos = simulated(np.arange(50 * count) % count, classes, seed + 1)
    stream = {
        "frames": 15 * np.arange(len(labels)),
        "times": np.arange(len(labels), dtype=float),
        "calibration": Calibration.fit(photos.logits, photos.labels).to_arrays(),
    }
    return simulated(labels, classes, seed, **stream | columns)


def changing(length, every, classes=20, present=3, seed=0):
    """Labels from a few classes, which are drawn anew after `every` visits."""
    rng = np.random.default_rng(seed)
    sites = [rng.choice(classes, present, replace=False) for _ in range(length // every)]
    return np.concatenate([rng.choice(site, every) for site in sites])


def saved(scores, path):
    scores.save(path)
    return path
