import html
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from edge import Calibration
from edge.classifier import save_calibration
from edge.evaluation.measuring import replay
from edge.evaluation.reading.sources import read_sample
from edge.model.folder import ModelFolder
from edge.store.scores import ScoreSet
from tests.support.runs import edge, read_events, refusal, write_photos
from tests.support.scores import changing, recording, saved, simulated

pytestmark = pytest.mark.slow

BALANCED = np.arange(400) % 20


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(replay, "COST_DECISIONS", 20)  # tracing memory is slow


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(*arguments):
        paths = [
            saved(x, f"{n}.npz") if isinstance(x, ScoreSet) else x for n, x in enumerate(arguments)
        ]
        text = edge("evaluate", *paths, "--json", "out.json", "--force")
        text = re.sub("\r.*\r", "", text)  # a slow machine shows progress
        return " ".join(text.split()), json.loads((tmp_path / "out.json").read_text())

    return evaluate


def test_a_shifted_set_is_helped(evaluate):
    scores = simulated(np.arange(300) % 3)
    text, found = evaluate(scores)
    methods = found["methods"]
    assert text.startswith("Adaptation helps. On 300 photos")
    assert list(methods) == ["none", "naive", "em", "auto", "oracle"]
    assert methods["none"]["accuracy"] == pytest.approx(
        np.mean(scores.logits.argmax(axis=1) == scores.labels)
    )
    assert methods["oracle"]["accuracy"] == pytest.approx(
        np.mean(scores.logits[:, :3].argmax(axis=1) == scores.labels)
    )
    assert methods["auto"]["spread"] > 0
    assert min(methods["auto"]["cost"].values()) > 0
    assert sum(count for *_, count in found["confusion_with_rejects"]) == pytest.approx(300)
    assert text.index("off (control)") < text.index("set reject_below") < text.index("(rejected)")
    assert not found["verdict"]["cautions"]
    assert "classes that never came (17)" in text


def test_a_balanced_set_is_said_to_test_only_harm(evaluate):
    text, found = evaluate(simulated(BALANCED))
    assert found["verdict"]["answer"] == "too little data to say"
    assert "only its harm was tested" in text
    _, found = evaluate(simulated(BALANCED), "--method=qp", "--window=10", "--calibration=fit")
    assert found["verdict"]["answer"] == "hurts"
    assert "not for the model as it is" in found["verdict"]["cautions"][0]


def test_a_site_is_played_by_some_of_the_classes(evaluate):
    _, found = evaluate(simulated(np.arange(2_000) % 20), "--site", "class 3, Class_7")
    assert found["verdict"]["answer"] == "helps"
    assert [each["label"] for each in found["classes"] if each["count"]] == ["class 3", "class 7"]


def test_the_frames_of_a_few_long_visits_are_too_little_data(evaluate):
    scores = recording(np.arange(8) % 2).select(np.repeat(np.arange(8), 60))
    text, found = evaluate(replace(scores, frames=np.arange(480), times=None))
    assert found["verdict"]["answer"] == "too little data to say"
    assert "On 8 visits" in text


def test_probabilities_are_read_as_their_logits_and_copies_are_warned_of(evaluate):
    scores = simulated(np.arange(30) % 2, 2)
    text, found = evaluate(replace(scores, logits=softmax(scores.logits, axis=1)))
    assert "are probabilities" in text
    wanted = evaluate(scores)[1]["methods"]["auto"]["calibration_error"]
    assert found["methods"]["auto"]["calibration_error"] == pytest.approx(wanted, rel=1e-3)
    assert "top-2" not in text  # of two classes
    copies = scores.select(np.arange(90) % 30)
    assert "60 of the 90 photos have the very scores" in evaluate(copies)[0]
    text, _ = evaluate(replace(copies, files=(np.arange(90) % 30).astype(str)))
    assert "On 30 photos" in text
    assert "the very scores" not in text


def test_a_file_from_plain_numpy(evaluate):
    scores = simulated(np.arange(30) % 3, 3)
    arrays = {"logits": scores.logits, "classes": scores.classes, "labels": scores.labels}
    np.savez("plain.npz", **arrays, training_prior=np.float32([0.1, 0.3, 0.7]), frame=range(30))
    assert "'frame' in plain.npz is not used. Did you mean 'frames'?" in evaluate("plain.npz")[0]


def test_a_later_calibration_brings_its_training_prior(colours, tmp_path):
    model = shutil.copytree(colours, tmp_path / "model")
    scores = simulated(np.arange(30) % 3, ["red", "green", "blue"], training_prior=[1, 1, 8])
    calibration = Calibration.fit(scores.logits, scores.labels, [0.5, 0.25, 0.25])
    save_calibration(ModelFolder.open(model), calibration, [])
    sample = read_sample(saved(scores, tmp_path / "s.npz"), model=model)
    assert sample.training_prior == pytest.approx([0.5, 0.25, 0.25])


def test_a_sorted_folder_is_not_taken_for_a_site(evaluate):
    assert "one class after another" in evaluate(recording(np.sort(BALANCED)))[0]


def test_two_classifiers_are_compared_on_the_same_photos(evaluate):
    ours, weaker = (simulated(BALANCED, separation=s, seed=s) for s in (3, 1))
    _, found = evaluate(ours, "--against", replace(weaker, labels=None), "--splits", 2)
    raw = found["against"]["raw"]
    assert raw["other_accuracy"] == pytest.approx(np.mean(weaker.logits.argmax(1) == BALANCED))
    assert raw["change"]["p_value"] < 1e-6
    assert "This classifier is better than 2.npz" in found["verdict"]["summary"]
    assert "is worse than 2.npz" in evaluate(weaker, "--against", ours, "--splits", 2)[0]
    text, found = evaluate(ours, "--against", ours, "--protocol", "holdout")
    assert "Neither this classifier nor 2.npz" in text
    assert [each["change"]["p_value"] for each in found["against"].values()] == [1, 1, 1]


def test_rows_stay_paired_when_only_one_classifier_has_a_calibration(evaluate):
    calibrated = recording(BALANCED, frames=None, times=None)
    _, found = evaluate(calibrated, "--against", replace(calibrated, calibration={}), "--splits", 2)
    change = found["against"]["raw"]["change"]
    assert change["gained"] == change["lost"] == 0


def test_one_camera_of_several_is_judged(evaluate):
    scores = recording(changing(100, 100), cameras=["in", "in", "in", "out"] * 25)
    assert "--camera: 'in', 'out'" in refusal("evaluate", saved(scores, "two.npz"))
    assert "On 25 visits" in evaluate(scores, "--camera", "out", "--window", "10s")[0]


def write_shades(folder, levels):
    for channel, label in enumerate(("blue", "green", "red")):
        write_photos(Path(folder, label), [n * np.eye(3, dtype=int)[channel] for n in levels])


def test_photos_that_made_the_calibration_are_left_out(evaluate, colours):
    shutil.copytree(colours, "model")
    write_shades("photos", range(100, 160, 10))
    write_shades("more", range(100, 200, 10))
    edge("calibrate", "model", "photos")
    assert "All 18 of these photos were used" in refusal("evaluate", "model", "photos")
    warning = "Left out: 18 of the 30 photos"
    text, found = evaluate("model", "more", "--save-scores", "kept.npz")
    assert warning in text
    assert "On 12 photos" in text
    assert found["methods"]["raw"]["accuracy"] == 1
    assert warning in evaluate("kept.npz")[0]
    assert "On 30 photos" in evaluate("kept.npz", "--calibration", "fit")[0]
    unseeing = replace(ScoreSet.load("kept.npz"), calibration={}, calibration_photos=frozenset())
    assert "On 12 photos" in evaluate(unseeing, "--against", "kept.npz")[0]
    other = saved(simulated(BALANCED), "other.npz")
    assert "has 3 classes, but the scores have 20" in refusal("evaluate", other, "--model", "model")


def test_training_photos_are_left_out_whatever_the_calibration(evaluate, colours):
    write_shades("photos", range(100, 160, 10))
    write_shades("more", range(100, 220, 10))
    edge("train", "photos", "-o", "model", "--backbone", colours)
    for calibration in ("model", "fit", "none"):
        text, _ = evaluate("model", "more", "--calibration", calibration, "--splits", 2)
        assert "On 18 photos" in text


def test_the_verdict_is_for_the_model_as_it_is_and_a_calibration_is_a_separate_line(evaluate):
    scores = simulated(np.arange(400) % 5, 5)
    scores.logits[:, 0] += 6  # which a calibration undoes
    text, found = evaluate(scores)
    as_it_is = np.mean(scores.logits.argmax(axis=1) == scores.labels)
    assert found["methods"]["none"]["accuracy"] == pytest.approx(as_it_is)
    assert "raw" not in found["methods"]
    assert found["calibration_gain"]["low"] > 0.1
    assert "To make one: edge calibrate MODEL PHOTOS" in text
    assert evaluate(recording(BALANCED))[1]["calibration_gain"] is None


def test_a_run_delivers_the_accuracy_and_the_rejects_that_were_promised(evaluate, colours):
    """The colours are so noisy that the model is often wrong."""
    rng, labels = np.random.default_rng(0), ("blue", "green", "red")
    Path("stream").mkdir()
    for channel, count in enumerate((10, 30, 160)):
        noisy = 100 + 15 * np.eye(3)[channel] + rng.normal(0, 10, (count, 3))
        photos = write_photos(Path("photos", labels[channel]), noisy.astype(int).tolist())
        for photo in sorted(photos.iterdir()):
            shutil.copy(photo, f"stream/{rng.integers(10**8, 10**9)}-{labels[channel]}.png")
    text, found = evaluate(colours, "photos", "--wanted-error", 0.05)
    assert f"edge calibrate {colours} photos" in text
    target, promised = found["reject_target"], found["methods"]["auto"]["error"]
    Path("site.yaml").write_text(f"tracker: {{reject_below: {target['threshold']}}}")
    edge("run", "site.yaml", "--model", colours, "--source", "stream", "--output", "e.jsonl")
    events = read_events("e.jsonl")
    error = np.mean([event["top"][0]["label"] not in event["file"] for event in events])
    assert promised["low"] < error < promised["high"]
    rejected = np.mean([event["label"] is None for event in events])
    assert rejected == pytest.approx(target["reject_rate"], abs=0.06)
    assert rejected > 0.1


@pytest.mark.parametrize("output", ["--report=out.html", "--json=out.json", "--csv=out.csv"])
def test_only_a_report_of_the_same_input_is_replaced_unasked(output):
    first, second = (saved(simulated(np.arange(9) % 3, 3, n), f"{n}.npz") for n in (1, 2))
    path = Path(output.partition("=")[2])
    path.write_text("notes")
    assert "--force" in refusal("evaluate", first, output)
    assert path.read_text() == "notes"
    edge("evaluate", first, output, "--force")
    edge("evaluate", first, output, "--seed", 1)
    report = path.read_bytes()
    assert "was not made from this input" in refusal("evaluate", second, output)
    assert path.read_bytes() == report


def test_saved_scores_are_never_replaced_unasked(colours):
    write_shades("photos", [100, 150])
    command = "evaluate", colours, "photos", "--save-scores", "kept.npz"
    edge(*command)
    assert "kept.npz exists" in refusal(*command)


def test_the_page_and_the_terminal_carry_the_same_cautions(evaluate, colours):
    write_shades("photos", [100, 150])
    Path("photos/red/broken.jpg").write_text("not a photo")
    text, found = evaluate(colours, "photos", "--report", "r.html")
    on_page = re.findall('<p class="caution">(.*?)</p>', Path("r.html").read_text())
    assert list(map(html.unescape, on_page)) == found["verdict"]["cautions"]
    assert any("broken.jpg" in caution for caution in on_page)
    assert all(f"Caution: {caution}" in text for caution in found["verdict"]["cautions"])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (simulated(BALANCED, 21), "has 21 classes, but the scores have 20"),
        (simulated(BALANCED, list("abcdefghijklmnopqrst")), "Class 0 is 'a' in other.npz"),
        (simulated(BALANCED[1:]), "has 399 rows, not 400"),
        (simulated(BALANCED[::-1]), "its labels differ, first in row 0"),
    ],
)
def test_scores_of_other_photos_are_not_compared(other, cause):
    files = saved(simulated(BALANCED), "s.npz"), "--against", saved(other, "other.npz")
    assert cause in refusal("evaluate", *files)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--window 15m", "needs a recording"),
        ("--window 0", "whole number of decisions above 0"),
        ("--site dog", "No class is called 'dog'"),
        ("--site class_20", "no photo of 'class 20'"),
        ("--method qp --calibration none", "needs a calibration"),
        ("--calibration model", "no calibration"),
        ("--method qp", "needs a calibration"),
        ("--splits 50", "Too few photos"),
        ("--wanted-error 5", "such as 0.05 or 5%"),
        ("--split 40/20/40", "no use without --contexts"),
        ("--contexts c.json --split 40/20/30", "make 100"),
        ("--contexts c.json --window 5", "--window has no use"),
        ("--json s.npz", "would be overwritten"),
        ("--report s.npz/r.html", "Cannot write s.npz/r.html"),
        ("--json -", "not to '-'"),
        ("--site ,", "No class is called ''"),
        ("--save-scores kept.npz", "no use without a model"),
        ("--backend onnxruntime", "no use without a model"),
        ("truth.csv", "second file with --truth"),
        ("--camera in", "no camera 'in'"),
    ],
)
def test_unusable_options_are_refused(options, cause):
    scores = saved(simulated(BALANCED, 21), "s.npz")
    assert cause in refusal("evaluate", scores, *options.split())


def test_a_model_without_photos_is_refused(colours):
    assert "then a folder of labelled photos" in refusal("evaluate", colours)


def test_scores_with_no_truth_are_refused():
    scores = replace(recording(BALANCED), labels=None)
    assert "Give --truth" in refusal("evaluate", saved(scores, "s.npz"))


def test_a_class_that_pays_is_named_with_the_setting_that_protects_it(evaluate):
    labels = (np.random.default_rng(0).random(1_500) < 0.05).astype(int)
    scores = recording(labels, ["common", "rare"])
    text, found = evaluate(scores, "--goal", "accuracy")
    [loss] = found["recall_losses"]["classes"]
    assert loss["label"] == "rare"
    assert loss["recall"] < loss["unadapted_recall"] - 0.2
    assert "Recall falls for rare" in found["verdict"]["summary"]
    assert 'tracker: {protected: ["rare"]}' in text
    _, protected = evaluate(scores, "--goal", "accuracy", "--protected", "rare")
    assert protected["recall_losses"]["classes"] == []
    promised = found["recall_losses"]["protected_accuracy"]
    assert protected["methods"]["auto"]["accuracy"] == pytest.approx(promised)


def test_too_little_data_says_how_much_would_do_and_raw_is_not_said_of_two_things(evaluate):
    text, found = evaluate(recording(np.arange(40) % 10))
    assert found["verdict"]["answer"] == "too little data to say"
    assert int(re.search(r"About ([\d,]+) visits would show", text)[1].replace(",", "")) > 40
    assert "uncalibrated" in text
    assert " raw " not in text
    assert "raw" in found["methods"]
