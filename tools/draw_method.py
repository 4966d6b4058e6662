#!/usr/bin/env python3
"""Draw the figure of docs/method.md: `auto` and `qp` through four spells of one stream."""

import argparse
from pathlib import Path

import numpy as np
from bench_streams import Bench
from matplotlib.figure import Figure

from edge import Calibration, PriorTracker
from edge.evaluation.reporting.drawing import BLUE, GREY, ORANGE, WIDE_IN, render, styled
from edge.store.scores import ScoreSet

SPELLS = ("No shift", "A site of ten classes", "Ten other classes", "No shift, damaged picture")
SPELL_STEPS = 1_000
BIN_STEPS = 50
RUNS = 12


def one_run(clean: ScoreSet, damaged: ScoreSet, seed: int) -> np.ndarray:
    """At each step: the gains of `auto` and `qp`, and the memory and trust of `auto`."""
    bench = Bench(clean.labels, SPELL_STEPS, np.random.default_rng(seed))
    photos = bench.calibration_rows("full")
    calibration = Calibration.fit(clean.logits[photos], clean.labels[photos])
    auto, qp = (PriorTracker(len(clean.classes), calibration, name) for name in ("auto", "qp"))
    flat = bench.mixes("steady")[0]
    steps = []
    for mix, scores in (
        (flat, clean),
        (bench.site, clean),
        (bench.subset(), clean),
        (flat, damaged),
    ):
        for row in bench.draw(np.tile(mix, (SPELL_STEPS, 1))):
            decisions, truth = [t.step(scores.logits[row]) for t in (auto, qp)], scores.labels[row]
            gains = [100 * (int(d.index == truth) - int(d.raw_index == truth)) for d in decisions]
            steps.append([*gains, auto.status.memory, auto.status.trust])
    return np.array(steps)


def draw(steps: np.ndarray) -> Figure:
    auto, qp, memory, trust = steps.reshape(-1, BIN_STEPS, steps.shape[1]).mean(axis=1).T
    middles = BIN_STEPS * (np.arange(len(auto)) + 0.5)
    figure = Figure((WIDE_IN, 4.8))
    gains, memories, trusts = panels = figure.subplots(3, sharex=True, height_ratios=(3, 1, 1))
    gains.axhline(0, color=GREY, linewidth=0.8)
    gains.plot(middles, qp, color=ORANGE, label="qp")
    gains.plot(middles, auto, color=BLUE, label="auto", linewidth=2)
    gains.set_ylabel("Accuracy gained (points)")
    gains.legend(loc="upper left")
    memories.plot(middles, memory, color=BLUE)
    memories.set(ylabel="Memory", ylim=(0, None))
    trusts.plot(middles, trust, color=BLUE)
    trusts.set(ylabel="Trust", xlabel="Decisions", xlim=(0, len(steps)), ylim=(-0.05, 1.05))
    for number, name in enumerate(SPELLS):
        place = (number + 0.5) / len(SPELLS)
        gains.text(place, 1.03, name, transform=gains.transAxes, ha="center", weight="bold")
        for panel in panels if number % 2 else ():
            panel.axvspan(number * SPELL_STEPS, (number + 1) * SPELL_STEPS, color="#f1f3f5")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, help="a scores file with labels")
    parser.add_argument("damaged", type=Path, help="the same photos' scores, blurred or dark")
    parser.add_argument("--output", type=Path, default=Path("docs/images/method.png"))
    args = parser.parse_args()
    clean, damaged = ScoreSet.load(args.scores), ScoreSet.load(args.damaged)
    steps = np.mean([one_run(clean, damaged, seed) for seed in range(RUNS)], axis=0)
    with styled():
        args.output.write_bytes(render(draw(steps), "png"))


if __name__ == "__main__":
    main()
