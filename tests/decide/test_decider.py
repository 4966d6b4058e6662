import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import Decider, InputError, PriorTracker
from edge.core import lessons
from edge.core.lessons import NOTHING
from edge.decide import likeness
from edge.decide.ridge import Gram
from tests.support.lessons import CENTRES, FEATURES, KNOWN, picture


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def teach(decider, rng, kind, label, times, looks_like=None):
    decisions = [decider.step(*picture(kind, rng, looks_like)) for _ in range(times)]
    for decision in decisions:
        decider.teach(decision, label)
    return decisions


def share_of(label, decider, rng, kind, looks_like=None):
    return np.mean(
        [decider.step(*picture(kind, rng, looks_like)).label == label for _ in range(40)]
    )


def warmed(rng, **options):
    decider = Decider(KNOWN, **options)
    for kind in rng.integers(3, size=30):
        decider.step(*picture(kind, rng))
    return decider


def test_with_no_lessons_it_decides_as_the_tracker_does(rng):
    decider, tracker = Decider(KNOWN, reject_below=0.6), PriorTracker(3, reject_below=0.6)
    for kind in rng.choice(3, 200, p=[0.8, 0.15, 0.05]):
        logits, embedding = picture(kind, rng)
        ours, theirs = decider.step(logits / 3, embedding), tracker.step(logits / 3)
        assert (ours.index, ours.raw_index, ours.top) == (
            theirs.index,
            theirs.raw_index,
            theirs.top,
        )
        assert ours.novelty is None


def test_a_new_class_is_learnt_and_the_old_ones_keep_their_indices(rng):
    decider = warmed(rng)
    teach(decider, rng, 3, "quince", 5, looks_like=1)
    assert decider.labels == (*KNOWN, "quince")
    assert share_of("quince", decider, rng, 3, looks_like=1) > 0.9
    assert share_of("pear", decider, rng, 1) > 0.9
    assert decider.prior[3] > decider.prior[0]  # the prior has gone on learning, with no labels


@pytest.mark.parametrize(("confirmed", "gains"), [(0, False), (20, True)])
def test_slight_doubt_favours_a_taught_class_once_lessons_show_what_is_usual(rng, confirmed, gains):
    decider = warmed(rng, method="none")
    teach(decider, rng, 0, "apple", confirmed)
    teach(decider, rng, 3, "quince", 3, looks_like=1)
    scores = [decider.fusion().apply(np.array([0, lead, 0]), CENTRES[3]) for lead in (6, 20)]
    less_sure, surer = (each[3] - each[1] for each in scores)
    assert (less_sure > surer + 0.5) == gains


def test_a_mistake_is_corrected_despite_some_wrong_lessons(rng):
    decider = warmed(rng)
    teach(decider, rng, 4, "plum", 12, looks_like=0)
    teach(decider, rng, 4, "pear", 1, looks_like=0)
    assert share_of("plum", decider, rng, 4, looks_like=0) > 0.9
    assert share_of("apple", decider, rng, 0) > 0.9


@given(
    st.integers(0, 99), st.lists(st.sampled_from([*KNOWN, "fig", "date"]), min_size=1, max_size=4)
)
def test_a_changed_or_withdrawn_lesson_leaves_no_trace(seed, labels):
    def fusion(detour):
        rng = np.random.default_rng(seed)
        decider = warmed(rng, method="none")
        extra = decider.step(*picture(5, rng, 0))
        teach(decider, rng, 3, "quince", 3, looks_like=1)
        for label in labels if detour else ():
            decider.teach(extra, label)
            decider.fusion()
        decider.withdraw(extra)
        return decider.labels, decider.fusion().apply(*picture(5, rng, 0))

    (names, scores), (plain_names, plain_scores) = fusion(True), fusion(False)
    assert names == plain_names
    np.testing.assert_allclose(scores, plain_scores, atol=1e-3)


def test_a_bare_backbone_is_taught_from_nothing(rng):
    decider = Decider([])
    first = decider.step(None, CENTRES[0])
    assert first.label is None
    decider.teach(first, "robin")
    for kind, label in enumerate(["Robin", "wren", "jay"]):
        for _ in range(3):
            decider.teach(decider.step(None, picture(kind, rng)[1]), label)
    assert [decider.step(None, CENTRES[kind]).label for kind in range(3)] == [
        "robin",
        "wren",
        "jay",
    ]


def test_what_is_unknown_or_of_no_interest_stays_out_of_the_prior(rng):
    decider = warmed(rng, reject_unknown=True)
    for kind, label in enumerate(KNOWN):
        teach(decider, rng, kind, label, 8)
    stranger = decider.step(*picture(5, rng, 0))
    assert (stranger.label, stranger.reason, stranger.novelty > 0.98) == (None, "unknown", True)
    teach(decider, rng, 4, "Nothing of Interest", 6, looks_like=2)
    counted = decider.tracker.status.decisions
    assert share_of(NOTHING, decider, rng, 4, looks_like=2) == 1
    assert share_of(None, decider, rng, 5, looks_like=0) == 1
    assert decider.tracker.status.decisions == counted


def test_deciders_with_one_learner_share_lessons_and_not_priors(rng):
    first = warmed(rng)
    second = Decider(KNOWN, learner=first.learner)
    teach(first, rng, 3, "quince", 5, looks_like=1)
    assert second.step(*picture(3, rng, 1)).label == "quince"
    assert second.tracker.status.decisions == 1


def test_past_the_limit_the_commonest_class_gives_up_its_oldest_lessons(rng, monkeypatch):
    monkeypatch.setattr(lessons, "MAX_LESSONS", 10)
    decider = warmed(rng)
    [rare] = teach(decider, rng, 3, "quince", 1, looks_like=1)
    common = teach(decider, rng, 0, "apple", 20)
    kept = [each.observation in decider.learner for each in (rare, common[10], common[11])]
    assert (len(decider.learner), kept) == (10, [True, False, True])


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda d, x: d.teach(x, " "), "A label is some text"),
        (lambda d, x: d.teach(x, "a" * 201), "at most 200 letters"),
        (lambda d, x: d.teach(d.step([0, 1, 2]), "fig"), "made with an embedding"),
        (lambda d, x: d.step([0, 1, 2], np.ones(5)), f"Expected {FEATURES} features"),
        (lambda d, x: d.step([0, 1, 2], np.full(FEATURES, np.nan)), "The embedding"),
        (lambda d, x: d.step(None, np.ones(FEATURES)), "Expected 3 logits"),
    ],
)
def test_bad_input_is_named(rng, act, message):
    decider = Decider(KNOWN)
    with pytest.raises(InputError, match=message):
        act(decider, decider.step(*picture(0, rng)))


@given(st.integers(0, 99), st.integers(2, 9))
def test_each_forecast_is_that_of_a_refit_on_the_earlier_lessons(seed, count):
    rng = np.random.default_rng(seed)
    rows, targets, gram = rng.normal(size=(count, 5)), rng.normal(size=(count, 2)), Gram(5)
    for row in rows:
        gram.add(row, +1)
    ridge = gram.ridge(np.zeros(5), penalty=2 * np.eye(5))
    forecasts = ridge.forecasts(rows, ridge.weights(targets.T @ rows), targets)
    for n in range(count):
        refit = np.linalg.solve(rows[:n].T @ rows[:n] + 2 * np.eye(5), rows[:n].T @ targets[:n])
        np.testing.assert_allclose(forecasts[n], rows[n] @ refit, atol=0.02)


def test_a_lesson_leaves_what_is_opposite_to_it_alone():
    decider = Decider(["red", "green", "blue"])
    step = lambda *colour: decider.step(6 * np.array(colour), colour)  # noqa: E731
    before = [step(*colour).confidence for colour in np.tile(0.8 * np.eye(3), (3, 1))]
    for decision in [step(0.75, 0, 0.8) for _ in range(12)]:
        decider.teach(decision, "purple")
    green = step(0, 0.8, 0)
    assert (green.label, green.confidence) == ("green", pytest.approx(before[1], abs=0.03))


@given(st.integers(0, 99), st.integers(1, 9))
def test_each_forecast_likeness_is_that_to_the_earlier_lessons(seed, count):
    rng = np.random.default_rng(seed)
    rows, is_label = rng.normal(size=(count + 3, 5)), np.eye(3)[rng.integers(3, size=count + 3)]
    added = rows + rng.normal(size=rows.shape)
    forecasts = likeness.forecasts(rows[3:], added[3:], is_label[3:], is_label.T @ added)
    for n in range(3, count + 3):
        expected = likeness.directions(is_label[:n].T @ added[:n]) @ rows[n]
        np.testing.assert_allclose(forecasts[n - 3], expected, atol=1e-3)
