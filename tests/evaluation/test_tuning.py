from dataclasses import replace

import numpy as np
import pytest

from edge.evaluation.measuring import tuning
from edge.evaluation.measuring.replay import Setting
from edge.evaluation.measuring.tuning import DEFAULT, Grid, tune
from edge.evaluation.reading.sample import Sample
from tests.support.scores import recording

RIVAL = Setting("qp", 50, 5)


@pytest.mark.parametrize(("lead", "expected"), [(3, DEFAULT), (12, RIVAL)])
def test_the_default_is_left_only_for_a_lead_that_is_not_chance(monkeypatch, lead, expected):
    def scripted(sample, setting, count, has_truth):
        is_right = np.arange(count) < 50 + lead * (setting == RIVAL)
        return np.where(is_right, sample.labels[:count], 2)

    monkeypatch.setattr(tuning, "_outcomes", scripted)
    assert tune(Sample.of(recording(np.arange(200) % 2)), Grid()).chosen == expected


@pytest.mark.parametrize(("lead", "expected"), [(0.01, DEFAULT), (1, RIVAL)])
def test_nor_is_it_left_for_a_lucky_likelihood(monkeypatch, lead, expected):
    def scripted(sample, setting, count, has_truth):
        return (np.where(np.arange(count) // 50 % 2, 1, -1) + lead) * (setting == RIVAL)

    monkeypatch.setattr(tuning, "_outcomes", scripted)
    scores = replace(recording(np.arange(200) % 2), labels=None)
    assert tune(Sample.of(scores), Grid()).chosen == expected
