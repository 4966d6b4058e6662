import re

import pytest

from tests.support.runs import edge, read_events, refusal

pytestmark = pytest.mark.slow


def test_the_demo_measures_a_gain_on_the_real_code(tmp_path):
    said = edge("demo", "--keep", tmp_path)
    without, with_it = map(float, re.search(r"([\d.]+)% without .* ([\d.]+)% with", said).groups())
    assert 50 < without < with_it - 2
    assert float(re.search(r"blue square +0.0% +([\d.]+)%", said)[1]) > 70
    assert "synthetic" in said
    assert len(read_events(tmp_path / "events.jsonl")) == len(list((tmp_path / "stream").iterdir()))
    assert "not empty" in refusal("demo", "--keep", tmp_path)
