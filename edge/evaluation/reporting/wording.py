"""Figures and class names as they are shown to people."""

import math

from edge.evaluation.measuring.statistics import Comparison, Rate

MISSING = "–"
MAX_NAME_LETTERS = 28


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{100 * share:.1f} %"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def amount(count: float) -> str:
    """A count of photos or visits, which is fractional where one has several rows."""
    return f"{count:,.1f}".removesuffix(".0")


def bounds(rate: Rate) -> str:
    return f"{100 * rate.low:.1f} to {100 * rate.high:.1f}"


def accuracy_range(error: Rate) -> str:
    """Rounded outwards to whole points."""
    return f"{math.floor(100 * (1 - error.high))} to {math.ceil(100 * (1 - error.low))} %"


def points_range(change: Comparison) -> str:
    return f"{points(change.low)} to {points(change.high)}"


def probability(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def with_interval(change: Comparison) -> str:
    p_value = probability(change.p_value)
    return (
        f"{points(change.difference)} points (95 % interval {points_range(change)}; "
        f"McNemar p {'' if '<' in p_value else '= '}{p_value})"
    )


def short_name(label: str, letters: int = MAX_NAME_LETTERS) -> str:
    """Fit for a table's cell or an axis: no control characters, and not too long."""
    text = "".join(letter if letter.isprintable() else " " for letter in label)
    if len(text) <= letters:
        return text
    if "/" in text:  # nested folders make a name whose last part tells it from the others
        return "…" + text[1 - letters :]
    return text[: letters - 1] + "…"
