"""Finding and counting a history's events."""

import math
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from edge.core.errors import InputError
from edge.core.lessons import NOTHING, Observation
from edge.core.names import ClassNames
from edge.core.span import Span
from edge.store.history import rows
from edge.store.history.history import History, UnknownEventError, taught_labels

PERIODS = ("hour", "day", "week")
DAY_S = 86_400
END_OF_TIME = 2e11  # in the year 8307
PAGE_EVENTS = 1_000
COMPARED_EVENTS = 10_000  # the newest ones are searched for look-alikes
COLUMNS = "events.seq, fields, at, taught_label, events.seq IN (SELECT seq FROM pictures)"

Fields = dict[str, Any]


@dataclass(frozen=True)
class Filter:
    """Which events. `label` is the given one where there is one, and else the decided one."""

    camera: str | None = None
    label: str | None = None
    since: float = 0.0
    until: float = END_OF_TIME  # which is itself left out
    queue: bool = False  # only those that are doubtful and not yet named

    @classmethod
    def typed(cls, history: History, queue: bool = False, **texts: str | None) -> "Filter":
        """From `camera`, `label`, `since` and `until` as a person types them."""
        given = {key: text.strip() for key, text in texts.items() if text and text.strip()}
        if not all(text.isprintable() for text in given.values()):
            raise InputError("A camera, a label or a time cannot hold control characters.")
        span = {key: parse_time(given[key]) for key in given.keys() & {"since", "until"}}
        label = given.get("label") and _stored_label(history, given["label"])
        return cls(given.get("camera"), label, queue=queue, **span)

    def clause(self) -> tuple[str, list[Any]]:
        """For events. Those that were decided to be of no interest come only when asked for."""
        where, values = self.names_clause()
        if self.queue:
            where += " AND doubtful AND taught_label IS NULL"
        elif self.label is None:
            where += f" AND (name != '{NOTHING}' OR taught_label IS NOT NULL)"
        return f"{where} AND at >= ? AND at < ?", [*values, self.since, self.until]

    def names_clause(self) -> tuple[str, list[Any]]:
        # The plus keeps SQLite on the index by name, which holds the camera too.
        given = {"+camera" if self.label is not None else "camera": self.camera, "name": self.label}
        tests = {f"{column} = ?": value for column, value in given.items() if value is not None}
        return " AND ".join(tests) or "1", list(tests.values())


def parse_time(text: str) -> float:
    """Unix time, from ISO 8601, today, yesterday, a time ago such as 7d, or Unix time itself.

    >>> parse_time("2026-05-03T12:00Z"), parse_time("1777809600")
    (1777809600.0, 1777809600.0)
    """
    word = text.strip().casefold()
    if word in ("today", "yesterday"):
        day = date.today() - timedelta(word == "yesterday")
        return datetime(day.year, day.month, day.day).timestamp()
    try:
        if re.fullmatch(r"0|[0-9]{9,11}(\.[0-9]+)?", word):
            return float(word)
        if re.fullmatch(r"[0-9.]+ ?[a-z]+", word):
            return time.time() - (Span.parse(word).duration_s or math.nan)
        # In a web address, the + of an offset arrives as a space.
        iso = re.sub(r"(?<=:[0-9]{2})(\.[0-9]+)? (?=[0-9:]{5}$)", r"\1+", word.upper())
        return datetime.fromisoformat(iso.replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        raise InputError(
            f"{text[:40]!r} is not a time. Write 2026-05-03, 2026-05-03T14:30, today, yesterday, "
            "or a time ago such as 12h or 7d."
        ) from None


def page(
    history: History, chosen: Filter, limit: int, cursor: str = "", newest_first: bool = True
) -> tuple[list[Fields], str | None]:
    """Some events, and the cursor that leads to more if there are any."""
    edge: tuple[float, int] | None = None
    if cursor:
        if not (parts := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,20})?)_([0-9]{1,18})", cursor)):
            raise InputError("The cursor is not one that an earlier answer gave.")
        edge = float(parts[1]), int(parts[2])
        past = math.nextafter(edge[0], math.inf)
        nearer = {"until": min(chosen.until, past)} if newest_first else {"since": edge[0]}
        chosen = replace(chosen, **nearer)  # type: ignore[arg-type]
    where, values = chosen.clause()
    if edge:
        where, values = f"{where} AND (+at, seq) {'<>'[not newest_first]} (?, ?)", [*values, *edge]
    order = "DESC" if newest_first else "ASC"
    source = "events INDEXED BY queue" if chosen.queue else "events"
    with history.database.reading() as connection:
        found = connection.execute(
            f"""SELECT {COLUMNS} FROM {source} WHERE {where}
            ORDER BY at {order}, seq {order} LIMIT ?""",
            [*values, limit + 1],
        ).fetchall()
    more = f"{found[limit - 1][2]!r}_{found[limit - 1][0]}" if len(found) > limit else None
    return [*map(_fields, found[:limit])], more


def every(history: History, chosen: Filter) -> Iterator[Fields]:
    """Oldest first, and a page at a time, so that a long export holds up no run."""
    cursor: str | None = ""
    while cursor is not None:
        events, cursor = page(history, chosen, PAGE_EVENTS, cursor, newest_first=False)
        yield from events


def one(history: History, event_id: str) -> Fields:
    return _fields(_by_id(history, f"SELECT {COLUMNS} FROM events", event_id))


def picture(history: History, event_id: str) -> bytes | None:
    """None if it has been pruned."""
    return _by_id(history, "SELECT jpeg FROM events LEFT JOIN pictures USING (seq)", event_id)[0]


def observation(history: History, event_id: str) -> Observation | None:
    """What the history's present model made of the event, if it gave an embedding."""
    query = """SELECT label, embedding, centre, logits, shift
        FROM events LEFT JOIN scores ON scores.seq = events.seq AND model = ?"""
    decided, *arrays = _by_id(history, query, event_id, history.model.identity)
    return rows.observation(rows.ScoresRow(*arrays), decided) if arrays[0] else None


def similar(history: History, event_id: str, limit: int) -> list[Fields]:
    """The events whose embeddings are nearest to this one's, which comes first."""
    if (seen := observation(history, event_id)) is None:
        return [one(history, event_id)]
    with history.database.reading() as connection:
        found = connection.execute(
            """SELECT id, embedding FROM scores CROSS JOIN events USING (seq)
            WHERE model = ? AND id != ? AND length(embedding) ORDER BY scores.seq DESC LIMIT ?""",
            (history.model.identity, event_id, COMPARED_EVENTS),
        ).fetchall()
    others = rows.unpack(b"".join(row[1] for row in found)).reshape(-1, len(seen.embedding))
    nearest = np.argsort(-np.einsum("nd,d->n", others, seen.embedding))[: limit - 1]
    return [one(history, key) for key in (event_id, *(found[n][0] for n in nearest))]


def names(history: History) -> Fields:
    """The cameras and labels that events have, the commonest first, and the taught labels."""
    with history.database.reading() as connection:
        query = "SELECT name FROM days WHERE name != '' GROUP BY 1 ORDER BY sum(events) DESC"
        labels = [label for (label,) in connection.execute(query)]
        cameras = [name for (name,) in connection.execute("SELECT DISTINCT camera FROM days")]
        return {"cameras": sorted(cameras), "labels": labels, "taught": taught_labels(connection)}


def counts(history: History, chosen: Filter, by: str = "day") -> Fields:
    """Events by period and label, each label's first and last, and agreement with given labels."""
    if by not in PERIODS:
        raise InputError(f"Counts are by hour, day or week, not {by[:20]!r}.")
    by_period, by_label = Counter[tuple[int, str]](), Counter[str]()
    named = agreed = 0
    with history.database.reading() as connection:
        for period, name, events, given, same in _tallies(connection, chosen, by):
            named, agreed = named + given, agreed + same
            if name != NOTHING:
                by_period[period, name] += events
                by_label[name] += events
        labels = [
            {"label": name or None, "count": count, **_first_and_last(connection, chosen, name)}
            for name, count in by_label.most_common()
        ]
    starts = {period: _start_of(period, by) for period in {period for period, _ in by_period}}
    return {
        "by": by,
        "counts": [
            {"period": starts[period], "label": name or None, "count": count}
            for (period, name), count in sorted(by_period.items())
        ],
        "labels": labels,
        "named": named,
        "agreed": agreed,
    }


def _tallies(connection: sqlite3.Connection, chosen: Filter, by: str) -> Iterator[tuple]:
    """Days that are inside the span in any time zone come from `days`, the rest from `events`."""
    first, last = int(chosen.since // DAY_S) + 2, int(chosen.until // DAY_S) - 2
    where, values = chosen.names_clause()
    period = {"hour": "hour", "day": "{0}", "week": "({0} + 3) / 7"}[by]  # 1970 began on a Thursday
    edges = [(chosen.since, chosen.until, "1")]
    if by != "hour" and first <= last:
        yield from connection.execute(
            f"""SELECT {period.format("day")}, name, sum(events), sum(named), sum(agreed)
            FROM days WHERE {where} AND day BETWEEN ? AND ? GROUP BY day, name""",
            [*values, first, last],
        )
        edges = [
            (chosen.since, min((first + 1) * DAY_S, chosen.until), f"hour / 24 < {first}"),
            (max(last * DAY_S, chosen.since), chosen.until, f"hour / 24 > {last}"),
        ]
    for since, until, outside in edges:
        yield from connection.execute(
            f"""SELECT {period.format("hour / 24")}, name, count(*), count(taught_label),
                count(*) FILTER (WHERE taught_label = label)
            FROM events WHERE {where} AND at >= ? AND at < ? AND {outside} GROUP BY 1, 2""",
            [*values, since, until],
        )


def _start_of(period: int, by: str) -> str:
    if by == "hour":
        return (datetime(1970, 1, 1) + timedelta(hours=period)).isoformat(timespec="minutes")
    return (date(1970, 1, 1) + timedelta(period if by == "day" else 7 * period - 3)).isoformat()


def _first_and_last(connection: sqlite3.Connection, chosen: Filter, name: str) -> Fields:
    where, values = replace(chosen, label=name).clause()
    ends = {}
    for end, order in (("first", "ASC"), ("last", "DESC")):
        query = f"SELECT fields, at FROM events WHERE {where} ORDER BY at {order} LIMIT 1"
        found = connection.execute(query, values).fetchone()  # it may just have been pruned
        ends[end] = found and rows.event_fields(found[0], found[1], None)["at"]
    return ends


def _stored_label(history: History, typed: str) -> str:
    with history.database.reading() as connection:
        if connection.execute("SELECT 1 FROM events WHERE name = ? LIMIT 1", [typed]).fetchone():
            return typed
    stored = ClassNames(names(history)["labels"])
    return stored.labels[stored.find(typed)] if stored.matches(typed) else typed


def _by_id(history: History, query: str, event_id: str, *values: object) -> tuple:
    if event_id.isprintable():
        with history.database.reading() as connection:
            if found := connection.execute(f"{query} WHERE id = ?", [*values, event_id]).fetchone():
                return found
    raise UnknownEventError(event_id)


def _fields(row: tuple) -> Fields:
    return rows.event_fields(*row[1:4]) | {"has_picture": bool(row[4])}
