"""Calibrating a model folder, and what becomes of the calibration afterwards."""

import shutil

import numpy as np
import pytest

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.core.storage import read_arrays
from edge.decide.calibrating import helpful_calibration
from edge.training.calibrate import calibrate
from edge.training.export import export
from tests.support.models import COLOURS, colour_model, colour_onnx, colour_photos


@pytest.fixture
def model(tmp_path):
    return colour_model(tmp_path / "model")


@pytest.fixture
def photos(tmp_path):
    return colour_photos(tmp_path / "mes photos", {"RED": 20, "Green": 4})


def counts(model):
    return Classifier.open(model).calibration.photos_per_class.tolist()


def test_an_uneven_incomplete_set_in_any_letter_case(model, photos):
    assert Classifier.open(model).calibration is None
    calibrate(model, photos)
    classifier = Classifier.open(model)
    scores = classifier.score_photos(photos)
    expected = helpful_calibration(scores.logits, scores.labels).calibration
    assert counts(model) == [20, 4, 0]
    assert classifier.calibration.temperature == pytest.approx(expected.temperature)
    np.testing.assert_allclose(classifier.calibration.bias, expected.bias)
    assert classifier.training_prior is None


def test_calibrating_mends_a_bias(tmp_path):
    model = tmp_path / "blind to red"
    export(colour_onnx(tmp_path / "c.onnx"), model, COLOURS, mean=(0.4, 0, 0), std=(1, 1, 1))
    result = calibrate(model, colour_photos(tmp_path / "p", dict.fromkeys(COLOURS, 40), spread=15))
    assert result.uncalibrated_accuracy < 0.7
    assert result.held_out_accuracy > 0.9


def test_copies_strays_and_unreadable_photos_are_left_out(model, photos, caplog):
    shutil.copy(photos / "RED/000.png", photos / "RED/copy.PNG")
    shutil.copy(photos / "RED/001.png", photos / "Green/misfiled.png")
    shutil.copy(photos / "RED/002.png", photos / "loose.png")
    (photos / "RED/broken.jpg").write_bytes(b"not a photo")
    (photos / "RED/._000.png").write_bytes(b"a Mac's")
    (photos / "notes").mkdir()
    calibrate(model, photos)
    assert counts(model) == [19, 4, 0]
    for told in ("misfiled.png", "broken.jpg", "Skipped 1 of", "no class's folder"):
        assert told in caplog.text
    assert "._000" not in caplog.text


def test_folders_as_snapshots_name_them(tmp_path, photos):
    model = colour_model(tmp_path / "m", labels=["a/b", "crane", "crane"])
    (photos / "RED").rename(photos / "a_b@0")
    (photos / "Green").rename(photos / "crane@2")
    calibrate(model, photos)
    assert counts(model) == [20, 0, 4]


def test_overlap_is_found_under_any_name(model, photos, tmp_path):
    calibrate(model, photos)
    others = colour_photos(tmp_path / "others", {"red": 5}, seed=1)
    for number in range(3):
        shutil.copy(photos / f"RED/00{number}.png", others / f"red/renamed{number}.png")
    classifier = Classifier.open(model)
    assert len(classifier.calibration_photos & set(classifier.score_photos(others).digests)) == 3


def test_a_training_prior_is_fitted_with_and_kept(model, photos, tmp_path):
    (tmp_path / "counts.csv").write_text("label,count\nRed,800\ngreen,100\nblue,100\n")
    calibrate(model, photos, tmp_path / "counts.csv")
    np.testing.assert_allclose(Classifier.open(model).training_prior, [0.8, 0.1, 0.1])
    (tmp_path / "counts.csv").write_text("red,800\ngreen,100\n")
    with pytest.raises(InputError, match="such as 'blue'"):
        calibrate(model, photos, tmp_path / "counts.csv", force=True)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no folder"),
        (["red/notes.txt"], "no photos"),
        (["a.png"], "one folder a class"),
        (["gren/a.png", "pink/a.png"], "'gren'. Did you mean 'green'.*'pink'"),
        (["red/a.png"], "at least 5 different photos"),
    ],
)
def test_unusable_photos_leave_the_earlier_calibration(model, photos, tmp_path, files, message):
    calibrate(model, photos)
    for file in files:
        (tmp_path / "bad" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photos / "RED/000.png", tmp_path / "bad" / file)
    with pytest.raises(InputError, match=message):
        calibrate(model, tmp_path / "bad", force=True)
    assert counts(model) == [20, 4, 0]


def test_a_full_disk_leaves_the_earlier_calibration(model, photos, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    calibrate(model, photos)
    colour_photos(photos, {"blue": 5})
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        calibrate(model, photos, force=True)
    assert counts(model) == [20, 4, 0]


@pytest.mark.parametrize(
    "change",
    [None, {"temperature": 2.0}, {"version": 99}, {"bias": [0.0]}, {"photos": [{}]}],
    ids=["cut short", "edited", "newer", "wrong size", "pickled"],
)
def test_a_damaged_calibration_is_refused_and_can_be_made_again(model, photos, change):
    path = calibrate(model, photos).folder.calibration_path
    if change is None:
        path.write_bytes(path.read_bytes()[:-30])
    else:
        np.savez(path, **read_arrays(path) | change)
    with pytest.raises(InputError, match=r"calibration\.npz.*edge calibrate"):
        Classifier.open(model)
    calibrate(model, photos, force=True)
    assert counts(model) == [20, 4, 0]


@pytest.mark.parametrize(
    ("options", "is_used", "warning"),
    [
        ({}, True, ""),
        ({"labels": ["rouge", "green", "blue"]}, True, ""),
        ({"precision": "fp16"}, True, "made in FP32, and the model is now FP16"),
        ({"size": 16}, False, "another model"),
        ({"crop": 0.8}, False, "other preprocessing"),
        ({"labels": ["green", "red", "blue"]}, False, "another order"),
    ],
)
def test_a_calibration_after_a_new_export(model, photos, caplog, options, is_used, warning):
    calibrate(model, photos)
    for step in (lambda: colour_model(model, **options), lambda: Classifier.open(model)):
        caplog.clear()
        step()
        warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
        assert [warning in message for message in warnings] == ([True] if warning else [])
    assert (Classifier.open(model).calibration is not None) == is_used
    assert counts(colour_model(model)) == [20, 4, 0]  # it was never deleted


def test_a_calibration_that_is_worse_than_none_loses_its_biases(model, tmp_path):
    photos = colour_photos(tmp_path / "photos", {"red": 60, "green": 6}, spread=45)
    for number, path in enumerate(sorted(photos.glob("red/*"))[:6]):  # greens that look red
        path.replace(photos / "green" / f"{number:03}.png")
    result = calibrate(model, photos)
    assert result.held_out_accuracy == result.uncalibrated_accuracy
    assert not Classifier.open(model).calibration.bias.any()


def test_an_earlier_calibration_is_replaced_only_by_force(model, photos, tmp_path):
    before = calibrate(model, photos).folder.calibration_path.read_bytes()
    others = colour_photos(tmp_path / "others", {"green": 6, "blue": 7}, seed=1)
    with pytest.raises(InputError, match="--force"):
        calibrate(model, others)
    assert (model / "calibration.npz").read_bytes() == before
    calibrate(model, others, force=True)
    assert counts(model) == [0, 6, 7]
    assert np.bincount(Classifier.open(model).examples.sample_classes).tolist() == [20, 6, 7]


def test_many_scores_lie_on_the_disk_and_give_the_same_calibration(model, photos, monkeypatch):
    expected = calibrate(model, photos).calibration
    monkeypatch.setattr("edge.classifier.MAX_SCORES_IN_MEMORY", 10)
    logits = Classifier.open(model).score_photos(photos).logits
    assert isinstance(logits.base, np.memmap)
    np.testing.assert_allclose(calibrate(model, photos, force=True).calibration.bias, expected.bias)
