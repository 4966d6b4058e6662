"""Inputs of the kinds that users bring, which may lie beside the repository."""

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.model.labels import read_labels
from edge.store.prior_file import read_prior
from tests.support.models import COLOURS
from tests.support.runs import edge, read_events


@pytest.fixture
def inputs(shared):
    return shared / "inputs"


@pytest.fixture
def run(inputs, tmp_path):
    def run(*arguments, model="colours", labels="colours", fit=()):
        folder, output = inputs / "models", tmp_path / f"{len([*tmp_path.iterdir()])}.jsonl"
        names = "--labels", folder / f"{labels}.txt"
        edge("export", folder / f"{model}.onnx", *names, *fit, "-o", tmp_path / "m", "--force")
        edge("run", *arguments, "--model", tmp_path / "m", "--gate", "off", "--output", output)
        return read_events(output)

    return run


def labels_of(events):
    return [event["label"] for event in events]


def test_models(run, inputs):
    photos, wide = ("--source", inputs / "photos"), ("--source", inputs / "wide.png")
    assert labels_of(run(*photos, model="bgr255", labels="bgr255")) == [*COLOURS]
    assert labels_of(run(*photos, model="uint8_scores")) == [*COLOURS]
    assert labels_of(run(*wide) + run(*wide, fit=("--fit", "stretch"))) == ["blue", "red"]


def test_videos_a_card_and_anchors(run, inputs):
    assert (
        labels_of(run("--source", inputs / "video/size-change.ts")) == ["red"] * 10 + ["blue"] * 10
    )
    times_s = [event["time"] for event in run("--source", inputs / "video/time-jump.ts")]
    assert np.diff(times_s) == pytest.approx([0.1] * 19)
    card = run("--source", inputs / "card", "--card")
    assert [(x["label"], len(x["files"]), x["taken_at"][:10]) for x in card] == [
        ("red", 3, "2026-05-03"),
        ("green", 1, "2026-05-04"),
        ("blue", 3, "2026-05-04"),
    ]
    assert [event["box"] for event in run(inputs / "anchors.yaml")] == [[0.1, 0.1, 0.9, 0.9]] * 4


def test_labels(inputs):
    odd = {
        "windows1252": ("Rötel", "Grünfink", "Mésange bleue"),
        "plastics": ("HDPE 2", "PET 1", "PVC 3"),
    }
    read = {path.stem: read_labels(path) for path in (inputs / "labels").iterdir()}
    assert read == dict.fromkeys(read, COLOURS) | odd


def test_priors(inputs):
    ambiguous = inputs / "priors" / "thousands-dot.csv"
    with pytest.raises(InputError, match=r"'12\.500' is ambiguous"):
        read_prior(ambiguous, COLOURS)
    priors = [read_prior(x, COLOURS) for x in {*ambiguous.parent.iterdir()} - {ambiguous}]
    np.testing.assert_allclose(priors, [np.array([125, 8, 2]) / 135] * len(priors))
