#!/usr/bin/env python3
"""Measure the tracker's CPU time a step, with the solve apart, and its peak memory.

Scores are simulated: a site of 30 classes, and a classifier that is right about 70 % of the time.
With --model, a frame of that model is timed in the same run, and the step is given as its share.
"""

import argparse
import time
import tracemalloc
from concurrent.futures import Executor, Future
from itertools import product
from pathlib import Path

import numpy as np
from tabulate import tabulate

from edge import Calibration, PriorTracker
from edge.core.span import Span
from edge.priors import METHODS

SITE_CLASSES = 30
POOL = 600  # simulated pictures, reused so that making them is not measured
TIMED_STEPS = 2_000
DECISIONS_PER_S = 30


class Stopwatch(Executor):
    """Runs each solve at once and times it. While `idle`, it drops them."""

    def __init__(self) -> None:
        self.idle, self.solves, self.spent_s = True, 0, 0.0

    def submit(self, solve, /):
        future, start_s = Future(), time.process_time()
        if self.idle:
            future.set_result(None)
        else:
            future.set_result(solve())
            self.solves += 1
            self.spent_s += time.process_time() - start_s
        return future


def simulate(classes: int) -> tuple[np.ndarray, Calibration]:
    rng = np.random.default_rng(0)
    labels = rng.integers(min(SITE_CLASSES, classes), size=2 * POOL)
    logits = rng.standard_normal((2 * POOL, classes), np.float32)
    logits[np.arange(2 * POOL), labels] += np.sqrt(2 * np.log(classes))
    return 4 * logits[:POOL], Calibration.fit(4 * logits[POOL:], labels[POOL:])


def run(classes: int, method: str, window: Span, traced: bool) -> tuple[float, float, float]:
    """Milliseconds a step and a solve with the window full, and the peak in megabytes."""
    logits, calibration = simulate(classes)
    filling = window.decisions or min(int(window.duration_s * DECISIONS_PER_S), 100_000)
    timed, stopwatch = 20 if traced else TIMED_STEPS, Stopwatch()
    if traced:
        tracemalloc.start()
    tracker = PriorTracker(classes, calibration, method, window, executor=stopwatch)
    for number in range(filling):
        tracker.observe(logits[number % POOL], number / DECISIONS_PER_S)
    stopwatch.idle, start_s = False, time.process_time()
    for number in range(filling, filling + timed):
        tracker.step(logits[number % POOL], number / DECISIONS_PER_S)
    step_s = (time.process_time() - start_s - stopwatch.spent_s) / timed
    tracker.to_arrays()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 1e3 * step_s, 1e3 * stopwatch.spent_s / max(stopwatch.solves, 1), peak_bytes / 1e6


def frame_ms(model: Path) -> float:
    """The median wall time of the model on one frame."""
    from edge.classifier import Classifier
    from edge.core.records import Fusion
    from edge.runtime.driver import infer

    classifier = Classifier.open(model)
    size = classifier.folder.preprocessing
    picture = np.zeros((size.height, size.width, 3), np.uint8)
    fusion = Fusion(np.zeros(len(classifier.folder.labels), np.float32))
    backend, times_s = classifier.open_backend(), []
    for _ in range(50):
        start_s = time.perf_counter()
        infer(backend, picture, fusion)
        times_s.append(time.perf_counter() - start_s)
    backend.close()
    return 1e3 * float(np.median(times_s))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, nargs="+", default=[100, 1_000, 10_000])
    parser.add_argument("--windows", type=Span.parse, nargs="+", default=[Span.parse(1_000)])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["auto"])
    parser.add_argument("--model", type=Path, help="a model folder to time beside the tracker")
    args = parser.parse_args()

    table = []
    for classes, window, method in product(args.classes, args.windows, args.methods):
        step_ms, solve_ms, _ = run(classes, method, window, traced=False)
        *_, peak_mb = run(classes, method, window, traced=True)  # tracing slows the step
        table.append([classes, str(window), method, step_ms, solve_ms, peak_mb])
    headers = ["classes", "window", "method", "step ms", "solve ms", "peak MB"]
    if args.model:
        model_ms = frame_ms(args.model)
        table = [[*row, 100 * row[3] / model_ms] for row in table]
        headers.append(f"step, % of a {model_ms:.1f} ms frame")
    print(tabulate(table, headers, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
