#!/usr/bin/env python3
"""Draw streams from any labelled scores file, and compare the tracker's methods on them.

Half of each class's photos calibrate, and the streams draw from the other half. Each row gives the
unadapted accuracy, then each method's gain in points. The oracle knows the true mix.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tabulate import tabulate

from edge import Calibration, PriorTracker
from edge.priors import METHODS
from edge.store.scores import ScoreSet

STREAMS = ("steady", "site", "visitor", "longtail", "switch", "fast", "drift")
CALIBRATIONS = ("full", "few", "uneven", "site", "none")
FEW_PHOTOS = 10
VISITORS = 0.03
CLEAN_STEPS = 500  # before the damage begins


class Bench:
    """One site: a split of the photos, the site's own classes, and streams drawn at random."""

    def __init__(self, labels: np.ndarray, steps: int, rng: np.random.Generator) -> None:
        self.rng, self.steps = rng, steps
        self.classes = np.unique(labels)
        rows = [rng.permutation(np.flatnonzero(labels == index)) for index in self.classes]
        self.calibrating, self.streaming = zip(*(np.array_split(r, 2) for r in rows), strict=True)
        self.site = self.subset()

    def subset(self) -> np.ndarray:
        """An even mix of about a tenth of the classes."""
        size = len(self.classes)
        present = self.rng.permutation(size) < min(max(size // 10, 3), (size + 1) // 2)
        return present / present.sum()

    def mixes(self, stream: str) -> np.ndarray:
        """The true mix at each step."""
        size, time = len(self.classes), np.arange(self.steps)
        if stream in ("switch", "fast"):
            spell = time // (700 if stream == "switch" else 100)
            return np.array([self.subset() for _ in range(spell[-1] + 1)])[spell]
        if stream == "drift":
            phase = np.sin(time * np.pi / 2_000)[:, None] ** 2
            first, second = self.rng.dirichlet(np.full(size, 0.1), 2)
            return (1 - phase) * first + phase * second
        mix = {
            "steady": np.ones(size),
            "site": self.site,
            "visitor": (1 - VISITORS) * self.site + VISITORS / size,
            "longtail": (self.rng.permutation(size) + 1.0) ** -1.2,
        }[stream]
        return np.tile(mix / mix.sum(), (self.steps, 1))

    def draw(self, mixes: np.ndarray) -> np.ndarray:
        places = [self.rng.choice(len(mix), p=mix) for mix in mixes]
        return np.array([self.rng.choice(self.streaming[place]) for place in places])

    def calibration_rows(self, kind: str) -> np.ndarray:
        most = np.array([len(rows) for rows in self.calibrating])
        photos = {
            "full": most,
            "few": np.minimum(most, FEW_PHOTOS),
            "uneven": ((most + 1) ** self.rng.uniform(-0.1, 1, len(most))).astype(int),
            "site": most * (self.site > 0),
        }[kind]
        return np.concatenate([rows[:n] for rows, n in zip(self.calibrating, photos, strict=True)])


def hits(logits: np.ndarray, labels: np.ndarray, **settings: object) -> np.ndarray:
    tracker = PriorTracker(logits.shape[1], **settings)
    return np.array([tracker.step(row).index for row in logits]) == labels


def site_results(scores: ScoreSet, args: argparse.Namespace, seed: int) -> Iterator[tuple]:
    """For each stream and calibration: their names, then the accuracy of each contender."""
    bench = Bench(scores.labels, args.steps, np.random.default_rng([args.seed, seed]))
    calibrations = dict.fromkeys(args.calibrations)
    for kind in (kind for kind in calibrations if kind != "none"):
        rows = bench.calibration_rows(kind)
        calibrations[kind] = Calibration.fit(scores.logits[rows], scores.labels[rows])
    damaged = ScoreSet.load(args.damaged) if args.damaged else scores
    for stream in args.streams:
        mixes = bench.mixes(stream)
        rows = bench.draw(mixes)
        logits = np.vstack([scores.logits[rows[:CLEAN_STEPS]], damaged.logits[rows[CLEAN_STEPS:]]])
        truth = np.full(logits.shape, -np.inf)
        truth[:, bench.classes] = np.log(mixes + 1e-300)
        for kind, calibration in calibrations.items():
            unadapted = (
                logits / calibration.temperature + calibration.bias if calibration else logits
            )
            accuracies = [(unadapted.argmax(1) == scores.labels[rows]).mean()]
            for method in args.methods:
                usable = calibration or method not in ("qp", "inverse")
                settings = {"calibration": calibration, "method": method}
                right = hits(logits, scores.labels[rows], **settings) if usable else np.nan
                accuracies.append(np.mean(right))
            accuracies.append(((unadapted + truth).argmax(1) == scores.labels[rows]).mean())
            yield (stream, kind), accuracies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, help="a scores file with labels")
    parser.add_argument("--damaged", type=Path, help="the same photos' scores, blurred or dark")
    parser.add_argument("--streams", nargs="+", choices=STREAMS, default=STREAMS)
    parser.add_argument("--calibrations", nargs="+", choices=CALIBRATIONS, default=["full", "none"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["naive", "qp", "auto"])
    parser.add_argument("--steps", type=int, default=2_000, help="decisions a stream")
    parser.add_argument("--sites", type=int, default=3, help="how many draws are averaged")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    scores = ScoreSet.load(args.scores)
    if scores.labels is None:
        parser.error(f"{args.scores} has no labels")

    sites = [dict(site_results(scores, args, seed)) for seed in range(args.sites)]
    table = []
    for names in sites[0]:
        unadapted, *adapted = 100 * np.mean([site[names] for site in sites], axis=0)
        gains = ["" if np.isnan(x) else f"{x - unadapted:+.1f}" for x in adapted]
        table.append([*names, f"{unadapted:.1f}", *gains])
    headers = ["stream", "calibration", "unadapted %", *args.methods, "oracle"]
    print(tabulate(table, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
