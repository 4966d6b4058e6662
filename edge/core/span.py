"""A length of stream: so many decisions, or so much time."""

import re
import reprlib
from dataclasses import dataclass

import pytimeparse2

from edge.core.errors import InputError
from edge.core.limits import MAX_WINDOW_DECISIONS, MAX_WINDOW_S

UNITS_S = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
# Every number needs its unit. The library would take "2.5" for seconds and "1:30" for 90 of them.
NUMBERS_WITH_UNITS = re.compile(r"(([0-9]*\.)?[0-9]+ ?[a-z]+,? ?){1,6}")
DECIMAL_COMMA = re.compile(r"(?<![a-z]),(?![0-9]{3})")


@dataclass(frozen=True)
class Span:
    """A count of decisions or a duration. Exactly one of the two is set.

    >>> Span.parse(500).decisions, Span.parse("15m").duration_s, str(Span.parse("1h30m"))
    (500, 900.0, '90m')
    """

    decisions: int | None = None
    duration_s: float | None = None

    @classmethod
    def parse(cls, value: "int | str | Span") -> "Span":
        text = str(value).strip().lower()
        if re.fullmatch(r"[0-9]{1,30}", text) and int(text) > 0:
            if int(text) > MAX_WINDOW_DECISIONS:
                raise InputError(f"{text} is over the limit of {MAX_WINDOW_DECISIONS:,} decisions.")
            return cls(decisions=int(text))
        text = DECIMAL_COMMA.sub(".", text)
        if NUMBERS_WITH_UNITS.fullmatch(text) and (duration_s := pytimeparse2.parse(text)):
            if duration_s > MAX_WINDOW_S:
                raise InputError(f"{text} is over the limit of {cls(duration_s=MAX_WINDOW_S)}.")
            return cls(duration_s=float(duration_s))
        raise InputError(
            f"{reprlib.repr(str(value))} is neither a whole number of decisions above 0, "
            "such as 500, nor a duration, such as 90s, 15m, 1h30m or 7d."
        )

    def __str__(self) -> str:
        if self.duration_s is None:
            return str(self.decisions)
        unit = next((unit for unit, s in UNITS_S.items() if self.duration_s % s == 0), "s")
        return f"{self.duration_s / UNITS_S[unit]:.6f}".rstrip("0").rstrip(".") + unit
