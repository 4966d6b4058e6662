import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from edge.evaluation.measuring.statistics import compare, rate

counts = st.integers(0, 300)


@given(both=st.integers(1, 300), gained=counts, lost=counts, neither=counts)
def test_mcnemar_and_wilson_agree_with_statsmodels(both, gained, lost, neither):
    cells = [both, gained, lost, neither]
    candidate, control = np.repeat(np.array([[1, 1, 0, 0], [1, 0, 1, 0]], bool), cells, axis=1)
    units = np.arange(sum(cells))
    change, accuracy = compare(candidate, control, units), rate(candidate, units)
    assert change.p_value == pytest.approx(mcnemar(np.reshape(cells, (2, 2)), exact=True).pvalue)
    assert change.difference == pytest.approx((gained - lost) / sum(cells))
    wilson = proportion_confint(both + gained, sum(cells), method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(wilson)


@pytest.mark.parametrize("most_frames", [1, 30])
def test_about_one_in_twenty_equal_pairs_is_called_different(most_frames):
    """With long visits too, whose frames mostly repeat one outcome."""
    rng, called = np.random.default_rng(0), []
    for _ in range(1_000):
        units = np.repeat(np.arange(600), rng.integers(1, most_frames + 1, 600))
        right = (rng.random((2, 600)) < 0.7)[:, units] ^ (rng.random((2, len(units))) < 0.02)
        called.append(compare(*right, units).is_significant)
    assert 0.03 <= np.mean(called) <= 0.065


def test_a_frame_won_in_many_visits_does_not_outvote_a_few_lost_whole():
    """Equally good: one frame in five is won in half the visits, and a tenth are lost outright."""
    rng, units, called = np.random.default_rng(3), np.repeat(np.arange(400), 5), []
    first_frame = np.arange(2_000) % 5 == 0
    for _ in range(500):
        luck = rng.random(400)[units]
        called.append(compare((luck < 0.5) & first_frame, luck > 0.9, units).is_significant)
    assert 0.02 <= np.mean(called) <= 0.065


def test_the_interval_holds_the_true_difference_nineteen_times_in_twenty():
    rng = np.random.default_rng(1)
    pairs = (rng.random((2, 100)) < [[0.8], [0.7]] for _ in range(500))
    changes = [compare(*pair, np.arange(100)) for pair in pairs]
    assert np.mean([change.low <= 0.1 <= change.high for change in changes]) == pytest.approx(
        0.95, abs=0.02
    )


@given(seed=st.integers(0, 2**32 - 1), named=st.integers(1, 200))
def test_the_intervals_allow_for_whatever_the_unnamed_events_show(seed, named):
    candidate, control, truth = np.random.default_rng(seed).integers(3, size=(3, 200))
    right, units = np.array([candidate == truth, control == truth]), np.arange(200)
    differing = np.count_nonzero(candidate[named:] != control[named:])
    part = compare(*right[:, :named], units[:named], 200 - named - differing, differing)
    whole = compare(*right, units)
    assert part.low - 1e-9 <= whole.low < whole.high <= part.high + 1e-9
    assert whole.is_significant or not part.is_significant
    part, whole = rate(right[0, :named], units[:named], 200 - named), rate(right[0], units)
    assert part.low <= whole.low < whole.high <= part.high


def test_repeating_every_row_adds_no_evidence():
    candidate, control = np.random.default_rng(2).random((2, 50)) < 0.7
    units = np.arange(50)
    repeated = [np.tile(values, 10) for values in (candidate, control, units)]
    assert compare(*repeated) == compare(candidate, control, units)
    assert rate(repeated[0], repeated[2]) == rate(candidate, units)
