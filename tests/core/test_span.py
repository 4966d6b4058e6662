import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.span import Span


@pytest.mark.parametrize(
    ("typed", "meaning", "text"),
    [
        (500, Span(decisions=500), "500"),
        (np.int64(7), Span(decisions=7), "7"),
        (" 20\r\n", Span(decisions=20), "20"),
        ("90s", Span(duration_s=90), "90s"),
        ("15M", Span(duration_s=900), "15m"),
        ("1.5 h", Span(duration_s=5_400), "90m"),
        ("1,5h", Span(duration_s=5_400), "90m"),
        ("1h30m", Span(duration_s=5_400), "90m"),
        ("1 hour, 30 Minutes", Span(duration_s=5_400), "90m"),
        ("15min", Span(duration_s=900), "15m"),
        ("1w", Span(duration_s=604_800), "7d"),
        ("250ms", Span(duration_s=0.25), "0.25s"),
        ("7d", Span(duration_s=604_800), "7d"),
        ("0.25s", Span(duration_s=0.25), "0.25s"),
    ],
)
def test_a_span_reads_as_typed_and_prints_back(typed, meaning, text):
    assert Span.parse(typed) == meaning == Span.parse(text)
    assert str(meaning) == text


@pytest.mark.parametrize(
    "typed",
    [
        *(0, -5, 2.5, True, None, "", "0s", "nan", "infs", "1,000", "1,000s", "1e3"),
        *("1:30", "1h30", "-5m", "1h 1.2.3s", "30m1h", "5 parsecs", "9" * 400 + "d"),
        *(10**8, "9999d", "0" * 62 + "1s!", pytest.param("9" * 10**5, id="digits")),
    ],
)
def test_anything_else_is_refused_briefly(typed):
    with pytest.raises(InputError) as refusal:
        Span.parse(typed)
    assert len(str(refusal.value)) < 200
