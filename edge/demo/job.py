"""The demo's steps. After the training, each is the code behind the command of its name."""

import json
import logging
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.config.loading import load_config
from edge.demo import pictures, training
from edge.demo.pictures import LABELS, NEW_LABEL, NEW_PART
from edge.run.assembly import open_pipeline
from edge.store.history import History, namings
from edge.training.calibrate import calibrate
from edge.training.export import export

log = logging.getLogger(__name__)

TRAINING_PHOTOS = 100  # of each class
CALIBRATION_PHOTOS = 40  # of each class
SHIFT_PHOTOS = 600
SHIFT_CLASSES = 4
LESSONS, TAUGHT_PHOTOS = 5, 300


@dataclass(frozen=True)
class Shift:
    """A part of the stream with one mix of parts, and the accuracy measured on it."""

    mix: str
    unadapted: float
    adapted: float


def run_demo(folder: Path, seed: int) -> list[Shift]:
    rng = np.random.default_rng(seed)
    _make_model(folder, rng)

    everything = np.arange(len(LABELS))
    mixes = [*rng.permutation(everything).reshape(-1, SHIFT_CLASSES), everything]
    truth = np.concatenate([rng.choice(mix, SHIFT_PHOTOS) for mix in mixes])
    log.info("4. Running on %d pictures whose mix changes, with no labels.", len(truth))
    events = _run(folder, "stream", truth, rng)
    decided = np.array([[event["raw_index"], event["index"]] for event in events])
    accuracies = (decided == truth[:, None]).reshape(len(mixes), -1, 2).mean(axis=1)
    return [Shift(_describe(mix), *pair) for mix, pair in zip(mixes, accuracies, strict=True)]


def teach_a_class(folder: Path, seed: int) -> dict[str, list[float]]:
    """After `run_demo`: a new part joins the belt, and its first few events are named.

    Returns its accuracy and that of the rest, each before and after.
    """
    log.info("5. Naming %d events of a part that the model has no class for.", LESSONS)
    rng, history = np.random.default_rng([seed, 1]), folder / "history"

    def watch(name: str) -> tuple[list[dict], np.ndarray]:
        truth = np.where(
            rng.random(TAUGHT_PHOTOS) < 0.2, NEW_PART, rng.integers(len(LABELS), size=TAUGHT_PHOTOS)
        )
        return _run(folder, name, truth, rng, history=history), truth

    before, truth = watch("before-lessons")
    with closing(History.existing(history, writable=True)) as stored:
        for row in np.flatnonzero(truth == NEW_PART)[:LESSONS]:
            namings.teach(stored, before[row]["id"], NEW_LABEL)
    after, later = watch("after-lessons")
    right = [
        np.array([event["index"] for event in events]) == x
        for events, x in ((before, truth), (after, later))
    ]
    new, others = (
        [x[(y == NEW_PART) == is_new].mean() for x, y in zip(right, (truth, later), strict=True)]
        for is_new in (True, False)
    )
    return {NEW_LABEL: new, f"the {len(LABELS)} other parts": others}


def _run(
    folder: Path, name: str, truth: np.ndarray, rng: np.random.Generator, **flags: Path
) -> list[dict]:
    for number, index in enumerate(truth):
        _photograph(index, folder / name / f"{number:04}.png", rng)
    output = folder / ("events.jsonl" if name == "stream" else f"{name}.jsonl")
    config = load_config(
        None, model=folder / "model", source=str(folder / name), output=output, **flags
    )
    with open_pipeline(config) as (pipeline, _):
        pipeline.run()
    return [json.loads(line) for line in output.read_text(encoding="utf-8").splitlines()]


def _make_model(folder: Path, rng: np.random.Generator) -> None:
    log.info("1. Training a small classifier on synthetic pictures of %d parts.", len(LABELS))
    classes = np.repeat(np.arange(len(LABELS)), TRAINING_PHOTOS)
    source, model = folder / "parts.onnx", folder / "model"
    training.train(np.stack([pictures.draw(int(k), rng) for k in classes]), classes, source)

    log.info("2. Exporting it, with the prior fused into its graph.")
    export(source, model, LABELS, mean=(training.MEAN,) * 3, std=(training.STD,) * 3)

    log.info("3. Calibrating it on %d new pictures of each part.", CALIBRATION_PHOTOS)
    for index, label in enumerate(LABELS):
        for number in range(CALIBRATION_PHOTOS):
            _photograph(index, folder / "photos" / label / f"{number:02}.png", rng)
    calibrate(model, folder / "photos")


def _photograph(index: int, path: Path, rng: np.random.Generator) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", pictures.draw(index, rng))[1].tobytes())


def _describe(mix: np.ndarray) -> str:
    if len(mix) == len(LABELS):
        return f"all {len(LABELS)} parts evenly: nothing to learn"
    return ", ".join(LABELS[index] for index in sorted(mix))
