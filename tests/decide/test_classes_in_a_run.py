"""Renaming, merging, retiring, rules by name and voting, in a decider that is running."""

import numpy as np
import pytest

from edge import ClassRules, Decider, InputError
from edge.core.classes import Naming
from edge.core.lessons import NOTHING
from edge.core.records import Scores
from tests.support.lessons import KNOWN, picture


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def shop(rng, **options):
    """It has seen some fruit, and has been taught the quince, which the model takes for a pear."""
    decider = Decider(KNOWN, **options)
    for kind in rng.integers(3, size=30):
        decider.step(*picture(kind, rng))
    for _ in range(5):
        decider.teach(decider.step(*picture(3, rng, 1)), "quince")
    return decider


def labels(decider, rng, kind, looks_like=None):
    return {decider.step(*picture(kind, rng, looks_like)).label for _ in range(10)}


def view(*shares):
    order = np.argsort(shares)[::-1]
    return Scores(np.log(shares), order, np.array(shares)[order])


@pytest.mark.parametrize(("old", "new"), [("pear", "Birne"), ("PEAR", "Pear"), ("quince", "Q")])
def test_a_rename_changes_nothing_but_the_name(rng, old, new):
    decider = shop(rng)
    before, prior = decider.fusion().apply(*(seen := picture(3, rng, 1))), decider.prior
    decider.rename(old, new)
    assert decider.labels == tuple(new if x == old.lower() else x for x in (*KNOWN, "quince"))
    np.testing.assert_allclose(decider.fusion().apply(*seen), before, atol=1e-3)
    np.testing.assert_allclose(decider.prior, prior, atol=1e-6)


def test_two_outputs_that_are_merged_add_their_probabilities():
    decider = Decider(KNOWN)
    decider.rename("plum", "Pear")
    decision = decider.decide(view(0.4, 0.25, 0.35))
    assert (decision.index, decision.label, decision.confidence) == (1, "pear", pytest.approx(0.6))
    np.testing.assert_allclose(decider.prior, [1 / 3, 2 / 3, 0])


@pytest.mark.parametrize(("old", "new"), [("quince", "plum"), ("plum", "quince")])
def test_a_merge_keeps_the_lessons_of_both(rng, old, new):
    decider = shop(rng)
    decider.rename(old, new)
    assert decider.labels == ("apple", "pear", new)
    assert len(decider.learner) == 5
    assert labels(decider, rng, 2) == {new}
    for _ in range(5):
        decider.teach(decider.step(*picture(3, rng, 1)), new.upper())
    assert labels(decider, rng, 3, 1) == {new}


@pytest.mark.parametrize(("name", "kind", "looks_like"), [("plum", 2, 2), ("quince", 3, 1)])
def test_a_retired_product_is_rejected_however_rare_it_has_grown(rng, name, kind, looks_like):
    decider = shop(rng)
    decider.retire(name)
    for other in rng.integers(2, size=300):
        decider.step(*picture(other, rng))
    decision = decider.step(*picture(kind, rng, looks_like))
    assert (decision.label, decision.reason, decision.needs_review) == (None, "retired", True)
    decider.reinstate(name)
    assert name in labels(decider, rng, kind, looks_like)


def test_a_class_that_is_retired_before_its_lessons_come_stays_retired(rng):
    decider = Decider(KNOWN)
    decider.learner.apply(Naming(retired=["Quince"]))
    decider.learner.see(np.array([picture(kind, rng)[1] for kind in rng.integers(3, size=30)]))
    for _ in range(5):
        decider.teach(decider.step(*picture(3, rng, 1)), "quince")
    assert labels(decider, rng, 3, 1) == {None}


def test_rules_name_taught_classes_and_follow_a_rename(rng):
    decider = shop(rng, rules=ClassRules(impossible=["Quince"]))
    decider.check_rules()
    decider.rename("quince", "Quitte")
    assert labels(decider, rng, 3, 1) <= {*KNOWN}
    strict = shop(rng, rules=ClassRules(thresholds={"quince": 1.0}))
    assert labels(strict, rng, 3, 1) == {None}
    with pytest.raises(InputError, match=r"protected: No class .* Did you mean 'quince'"):
        shop(rng, rules=ClassRules(protected=["quinc"])).check_rules()


def test_a_merge_of_classes_with_opposite_rules_does_not_stop_a_run(rng):
    decider = shop(rng, rules=ClassRules(impossible=["apple"], protected=["plum"]))
    decider.rename("apple", "plum")
    assert labels(decider, rng, 0) == {"plum"}


def test_the_class_with_most_probability_over_the_views_is_decided():
    views = view(0.6, 0.3, 0.1), view(0.1, 0.8, 0.1), view(0.05, 0.9, 0.05)
    assert Decider(KNOWN).decide(*views).view == 1


def test_only_a_sighting_that_is_surely_empty_in_every_view_is_dropped():
    decider = Decider(["Nothing_of_interest", "fox", "deer"])
    empty, doubtful, fox = view(0.98, 0.01, 0.01), view(0.4, 0.35, 0.25), view(0.3, 0.6, 0.1)
    assert decider.decide(empty, empty).is_ignored
    assert decider.decide(*[empty] * 9, fox).label == "fox"
    kept = decider.decide(empty, doubtful)
    assert (kept.view, kept.label, kept.reason, kept.needs_review) == (1, None, "unsure", True)


def test_the_prior_does_not_learn_that_the_scene_is_never_empty(rng):
    decider = Decider([NOTHING, "fox", "deer"])
    for kind in rng.integers(2, size=400):
        decider.step(picture(kind, rng)[0])
    assert decider.step([1.5, 0, -3]).is_ignored
