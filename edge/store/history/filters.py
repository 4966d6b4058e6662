"""The one filter that serves the lists of events, the counts and the exports."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from typing import Any, get_args

from edge.core.errors import InputError
from edge.core.lessons import NOTHING, is_nothing
from edge.core.records import Direction, iso_time
from edge.core.span import Span
from edge.store.history import classes
from edge.store.history.database import past_damage
from edge.store.history.history import History

DIRECTIONS = get_args(Direction)
KEYS = (
    *("camera", "label", "unlabelled", "direction", "since", "until"),
    *("queue", "min_confidence", "independent", "counted"),
)
DAY_S = 86_400  # No camera's clock is further than this from Unix time.
YEARS = range(2, 9999)  # Days can be added to any time in these, or taken from it.
SWITCHES = {"1": True, "true": True, "0": False, "false": False}

# An event is independent unless its camera saw its class just before, in a row of either table.
# An hour's total of pruned events stands for one visit from its first event to its last.
INDEPENDENT = """(it.name = '' OR NOT EXISTS (
        SELECT 1 FROM events AS other INDEXED BY by_name
        WHERE other.name = it.name AND other.camera = it.camera AND NOT other.imported
            AND other.at > it.at - {gap_s} AND other.at <= it.at AND {event_hides}
    ) AND NOT EXISTS (
        SELECT 1 FROM pruned AS other
        WHERE other.name = it.name AND other.camera = it.camera AND other.last_at > it.at - {gap_s}
            AND other.at > it.at - {gap_s} - 7200 AND other.at <= it.at AND {hour_hides}
    ))"""
# Copying gives all files one modification time, so a file with no date is a visit of its own.
IS_UNDATED = """(instr({0}.fields, '"file":') AND NOT instr({0}.fields, '"taken_at":'))"""
IS_EARLIER = "(other.at < it.at OR other.rowid < it.rowid)"

Clause = tuple[str, list[Any]]


@dataclass(frozen=True)
class Filter:
    """Which events. A time with no offset is on the camera's own clock, and `until` is left out."""

    camera: str | None = None
    label: str | None = None  # This is a best label, or "" for the events that have none.
    direction: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    queue: bool = False  # Only the events that await review match.
    min_confidence: float = 0.0
    independent_s: float = 0.0  # A class counts once at a camera until it has been away so long.
    counted: bool = False  # What is of no interest is left out, as it is from the counts.

    @classmethod
    def typed(cls, history: History, texts: Mapping[str, str | None]) -> "Filter":
        """From any of `KEYS`, as a person types them. Other keys are ignored."""
        given = {key: text for key in KEYS if (text := (texts.get(key) or "").strip())}
        if not all(text.isprintable() for text in given.values()):
            raise InputError("A camera, a label or a time cannot hold control characters.")
        label = _stored_label(history, given["label"]) if "label" in given else None
        if _switch(given, "unlabelled"):
            if label:
                raise InputError("Ask for a label or for the events that have none, not both.")
            label = ""
        return cls(
            camera=given.get("camera"),
            label=label,
            direction=_direction(given["direction"]) if "direction" in given else None,
            since=parse_time(given["since"]) if "since" in given else None,
            until=parse_time(given["until"]) if "until" in given else None,
            queue=_switch(given, "queue"),
            min_confidence=_share(given.get("min_confidence", "0")),
            independent_s=_duration_s(given["independent"]) if "independent" in given else 0.0,
            counted=_switch(given, "counted"),
        )

    @property
    def needs_rows(self) -> bool:
        """Whether it asks for something that totals do not hold."""
        return self.queue or self.min_confidence > 0

    def events(self, nearer: tuple[float, float] = (-math.inf, math.inf)) -> Clause:
        """`events WHERE ...`, and its values. `nearer` bounds `at` too, as a cursor does."""
        where, values = self._within(nearer)
        if self.label is None and not self.queue:
            where += " AND listed"
        event_hides, hour_hides = IS_EARLIER, "1"
        if self.min_confidence:
            is_sure = f"best_confidence >= {float(self.min_confidence)}"
            where += f" AND {is_sure}"
            # An event that is too unsure to count must not hide a sure one that follows it.
            event_hides, hour_hides = f"{IS_EARLIER} AND other.{is_sure}", "0"
        if self.independent_s:
            independent = self._independent(event_hides, hour_hides)
            where += f" AND ({independent} OR {IS_UNDATED.format('it')})"
        if self.queue:
            index, where = "queue", f"{where} AND doubtful AND taught_label IS NULL"
        elif self.label is not None:
            index = "by_name"
        else:
            index = "by_time" if self.camera is None else "by_camera"
        return f"events AS it INDEXED BY {index} WHERE NOT imported AND {where}", values

    def pruned(self) -> Clause:
        """The same for the totals of pruned events. Each counts at the time of its first event."""
        if self.needs_rows:
            return "pruned WHERE 0", []
        where, values = self._within((-math.inf, math.inf))
        for bound, test, margin_days in ((self.since, ">=", -2), (self.until, "<=", 2)):
            if bound and self.label is None:  # This lets the index by hour be used.
                hour = (bound + timedelta(margin_days)).isoformat()[:13]
                where, values = f"{where} AND hour {test} ?", [*values, hour]
        if self.independent_s:
            where += " AND " + self._independent("other.at < it.at", IS_EARLIER)
        return f"pruned AS it WHERE {where}", values

    def names(self) -> Clause:
        """The tests on the camera, the class and the direction, which every table of totals has."""
        given = {"camera": self.camera, "name": self.label, "direction": self.direction}
        tests = {f"{column} = ?": value for column, value in given.items() if value is not None}
        if self.counted and self.label is None:
            tests["name != ?"] = NOTHING
        return " AND ".join(tests) or "1", list(tests.values())

    def _within(self, nearer: tuple[float, float]) -> Clause:
        (where, values), (low, high) = self.names(), nearer
        if self.since:
            low = max(low, _unix(self.since, -DAY_S))
        if self.until:
            high = min(high, _unix(self.until, DAY_S))
        for bound, test in ((self.since, ">="), (self.until, "<")):
            if bound and bound.tzinfo is None:
                where, values = f"{where} AND local {test} ?", [*values, iso_time(bound)]
        return f"{where} AND at >= ? AND at < ?", [*values, low, high]

    def _independent(self, event_hides: str, hour_hides: str) -> str:
        gap_s = float(self.independent_s)
        event_hides += f" AND NOT {IS_UNDATED.format('other')}"
        return INDEPENDENT.format(gap_s=gap_s, event_hides=event_hides, hour_hides=hour_hides)


def parse_time(text: str) -> datetime:
    """From ISO 8601, today, yesterday, a time ago such as 7d, or Unix time.

    >>> parse_time("2026-05-03T12:00Z") == parse_time("1777809600")
    True
    """
    word = text.strip().casefold()
    if word in ("today", "yesterday"):
        return datetime.combine(date.today() - timedelta(word == "yesterday"), time())
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"0|[0-9]{9,11}(\.[0-9]+)?", word):
            return datetime.fromtimestamp(float(word), timezone.utc)
        if re.match(r"[0-9.]+ ?[a-z]", word):
            return datetime.now(timezone.utc) - timedelta(seconds=_duration_s(word))
        # In a web address, the + of an offset arrives as a space.
        iso = re.sub(r"(?<=:[0-9]{2})(\.[0-9]+)? (?=[0-9:]{5}$)", r"\1+", word.upper())
        if (moment := datetime.fromisoformat(iso.replace("Z", "+00:00"))).year in YEARS:
            return moment
    raise InputError(
        f"{text[:40]!r} is not a time. Write 2026-05-03, 2026-05-03T14:30, today, yesterday, "
        "or a time ago such as 12h or 7d."
    )


def _unix(moment: datetime, margin_s: float) -> float:
    """A time on the camera's clock has no one Unix time, so it gets the margin."""
    if moment.tzinfo:
        return moment.timestamp()
    return moment.replace(tzinfo=timezone.utc).timestamp() + margin_s


@past_damage
def _stored_label(history: History, typed: str) -> str:
    model = history.model
    with history.database.reading() as connection:
        query = "SELECT 1 FROM events WHERE name = ? AND NOT imported"
        if connection.execute(query, [typed]).fetchone():
            return typed
        known = classes.all_classes(connection, model)
    index = known.find(typed)
    if index is None:
        return NOTHING if is_nothing(typed) else typed
    return known.name(index)


def _switch(given: Mapping[str, str], key: str) -> bool:
    text = given.get(key, "0")
    if text.casefold() not in SWITCHES:
        raise InputError(f"{key} is 1 or 0, not {text[:20]!r}.")
    return SWITCHES[text.casefold()]


def _direction(text: str) -> str:
    if text.casefold() not in DIRECTIONS:
        raise InputError(f"A direction is left, right, up or down, not {text[:20]!r}.")
    return text.casefold()


def _share(text: str) -> float:
    with suppress(ValueError):
        share = float(text.removesuffix("%").replace(",", "."))
        if text.endswith("%"):
            share /= 100
        if 0 <= share <= 1:
            return share
    raise InputError(f"A confidence is from 0 to 1, such as 0.8 or 80%, not {text[:20]!r}.")


def _duration_s(text: str) -> float:
    with suppress(InputError):
        if duration_s := Span.parse(text).duration_s:
            return duration_s
    raise InputError(f"{text[:20]!r} is not a duration, such as 30min or 1h.")
