import numpy as np
import pytest

from edge.core.errors import InputError
from edge.evaluation.measuring import study, trials
from edge.evaluation.measuring.replay import Setting
from edge.evaluation.measuring.splits import Splitting
from edge.evaluation.measuring.study import run_study
from edge.evaluation.measuring.trials import Plan
from edge.evaluation.reading.sample import Sample
from edge.evaluation.reading.truth import read_truth
from tests.support.scores import simulated

UNEVEN = np.repeat([0, 1, 2], [20, 10, 3])


@pytest.mark.parametrize(
    ("protocol", "splits", "share"),
    [("kfold", 5, 0.2), ("holdout", 1, 0.3), ("shuffles", 10, 0.3), ("leave-one-out", 33, 1 / 33)],
)
def test_splits_are_stratified_and_seeded(protocol, splits, share):
    masks = np.array(Splitting(protocol).tests(UNEVEN))
    assert len(masks) == splits
    for mask in masks:
        assert np.bincount(UNEVEN, mask) == pytest.approx(share * np.bincount(UNEVEN), abs=0.999)
    assert np.array_equal(masks, Splitting(protocol).tests(UNEVEN))
    if protocol in ("kfold", "leave-one-out"):
        assert (masks.sum(axis=0) == 1).all()
    if protocol != "leave-one-out":
        assert not np.array_equal(masks, Splitting(protocol, seed=1).tests(UNEVEN))


@pytest.mark.parametrize(
    ("protocol", "photos", "cause"),
    [
        ("kfold", 8, "5 stratified folds: the largest class has 4"),
        ("holdout", 2, "Too few photos for a hold-out of 30 %"),
        ("leave-one-out", 2, "Too few photos"),
        ("leave-one-out", 5_000, "limited to 1,500"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(protocol, photos, cause):
    with pytest.raises(InputError, match=cause):
        Splitting(protocol).tests(np.arange(photos) % 2)


@pytest.mark.parametrize("protocol", ["kfold", "holdout", "shuffles", "leave-one-out"])
def test_no_photo_or_copy_of_it_is_both_fitted_and_watched(protocol, monkeypatch):
    scores = simulated(UNEVEN, 3, digests=np.arange(33).astype(str)).select(np.arange(66) % 33)
    fitted, replays = [], []
    fit, replay = trials.helpful_calibration, study.replay

    def spied_fit(logits, labels, prior):
        fitted.append(set(logits[:, 0]))
        return fit(logits, labels, prior)

    def spied_replay(sample, rows, setting, calibration):
        if setting.method == "qp":
            replays.append(set(sample.scores.logits[rows, 0]))
        return replay(sample, rows, setting, calibration)

    monkeypatch.setattr(trials, "helpful_calibration", spied_fit)
    monkeypatch.setattr(study, "replay", spied_replay)
    result = run_study(
        Sample.of(scores), Plan(Setting("qp"), "fit", splitting=Splitting(protocol)), ["qp"]
    )
    decisions = result.decisions["qp"]
    assert len(fitted) == decisions.splits.max() + 1
    for known, watched in zip(fitted, replays, strict=True):
        assert not known & watched
        assert len(known | watched) == 33
    assert np.bincount(decisions.splits).min() >= 2  # a photo and its copy


@pytest.mark.parametrize(
    "moments",
    [
        {"frames": [0, 1, 2, 3, 4, 9]},
        {"frames": [0, 2, 5, 6, 8, 40]},
        {"frames": [0, 6, 12, 18, 24, 90], "times": [0, 0.2, 0.4, 0.6, 0.8, 3]},
        {"times": [0, 0.1, 0.2, 0.3, 0.4, 2]},
    ],
)
def test_close_frames_under_one_label_are_one_visit(moments):
    scores = simulated([1, 1, 1, 2, 2, 2], **moments)
    assert Sample.of(scores).units.tolist() == [0, 0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    ("columns", "lines", "count", "noun"),
    [
        ({"frames": [0, 1, 2]}, "0,0,a\n1,1,a\n2,2,a", 1, "visits"),
        ({"frames": [0, 1, 2]}, "0,1,a\n2,2,a", 2, "visits"),
        ({"frames": [0, 1, 2], "files": [*"xyz"]}, "0,2,a", 1, "visits"),
        ({"files": [*"xyz"], "digests": [*"112"]}, "file,label\nx,a\ny,a\nz,a", 2, "photos"),
    ],
)
def test_a_truth_line_for_each_row_adds_no_evidence(tmp_path, columns, lines, count, noun):
    (tmp_path / "truth.csv").write_text(lines)
    scores = simulated([1, 1, 1], ["a", "b"], **columns)
    sample = Sample.of(scores, read_truth(tmp_path / "truth.csv", scores))
    assert (len(set(sample.units)), sample.noun) == (count, noun)


def test_the_oracle_divides_by_the_training_prior():
    scores = simulated([0, 0, 0, 1] * 100, 2, training_prior=[3, 1])
    result = run_study(Sample.of(scores), Plan(Setting(), "none"), ["none"])
    assert result.decisions["oracle"].confidence == pytest.approx(
        result.decisions["none"].confidence
    )
