import numpy as np
import pytest

from edge.core.errors import InputError
from edge.store.scores import ScoreSet
from tests.support.scores import recording, saved

GOOD = {"logits": np.eye(3, 2), "classes": np.array(["a", "b"]), "labels": np.array([0, 1, -1])}


def test_a_saved_set_loads_as_it_was(tmp_path):
    scores = recording([0, 1, 1], 2, files=["é.jpg", "b.jpg", "c"], training_prior=[3, 1])
    scores.training_photos, scores.calibration_photos = frozenset("ab"), frozenset("c")
    loaded = ScoreSet.load(saved(scores, tmp_path / "scores"))
    np.testing.assert_equal(vars(loaded), vars(scores))
    assert loaded.training_prior.tolist() == [0.75, 0.25]
    assert loaded.select(np.array([2, 0])).files.tolist() == ["c", "é.jpg"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"logits": None}, "has no 'logits'"),
        ({"logits": np.zeros(3)}, "rows by classes"),
        ({"logits": np.zeros((0, 2))}, "no rows"),
        ({"logits": np.array([[0, 1], [0, np.nan], [np.inf, 0]])}, "2 of its rows, first in row 1"),
        ({"logits": np.full((3, 2), 1e300)}, "not finite"),
        ({"classes": np.array(["a", "b", "c"])}, r"\(3,\), but 'logits' has 2 columns"),
        ({"classes": np.array(["a", None])}, "plain arrays"),
        ({"labels": np.array([0, 1])}, r"\(2,\), but 'logits' has 3 rows"),
        ({"labels": np.array([0, 1, 2])}, "holds 2, but classes run 0 to 1"),
        ({"labels": np.array([0.5, 1, 0])}, "whole numbers"),
        ({"times": np.array([0, np.nan, 1])}, "'times' is not finite"),
        ({"training_prior": np.array([1, 0])}, "above 0"),
        ({"version": np.array(2)}, "format version 2"),
    ],
)
def test_an_unusable_file_is_refused_by_its_cause(tmp_path, change, cause):
    arrays = {name: value for name, value in (GOOD | change).items() if value is not None}
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=rf"bad\.npz.*{cause}"):
        ScoreSet.load(tmp_path / "bad.npz")
