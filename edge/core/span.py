"""A length of stream: so many decisions, or so much time."""

import re
import reprlib
from dataclasses import dataclass

from edge.core.errors import InputError
from edge.core.limits import MAX_WINDOW_DECISIONS, MAX_WINDOW_S

UNITS_S = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
TYPED_UNITS_S = (
    UNITS_S
    | {
        word + plural: unit_s
        for words, unit_s in (
            ("sec second", 1),
            ("min minute", 60),
            ("hr hour", 3_600),
            ("day", 86_400),
            ("wk week", 604_800),
        )
        for word in words.split()
        for plural in ("", "s")
    }
    | {"w": 604_800}
)


@dataclass(frozen=True)
class Span:
    """A count of decisions or a duration. Exactly one of the two is set.

    >>> Span.parse(500).decisions, Span.parse("15m").duration_s, str(Span.parse("1.5 H"))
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
        duration = re.fullmatch(r"([0-9]{0,30}(?:\.|,(?![0-9]{3}))?[0-9]{1,9}) ?([a-z]+)", text)
        unit_s = duration and TYPED_UNITS_S.get(duration[2])
        if duration and unit_s and (duration_s := float(duration[1].replace(",", ".")) * unit_s):
            if duration_s > MAX_WINDOW_S:
                raise InputError(f"{text} is over the limit of {cls(duration_s=MAX_WINDOW_S)}.")
            return cls(duration_s=round(duration_s, 9))
        raise InputError(
            f"{reprlib.repr(str(value))} is neither a whole number of decisions above 0, "
            "such as 500, nor a duration, such as 90s, 15m, 12h or 7d."
        )

    def __str__(self) -> str:
        if self.duration_s is None:
            return str(self.decisions)
        unit = next((unit for unit, s in UNITS_S.items() if self.duration_s % s == 0), "s")
        return f"{self.duration_s / UNITS_S[unit]:.9f}".rstrip("0").rstrip(".") + unit
