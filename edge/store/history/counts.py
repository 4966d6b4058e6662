"""Counting a history's events by their best labels, whether or not their rows are still there."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta, timezone
from typing import Any, NamedTuple

from edge.core.errors import InputError
from edge.core.lessons import NOTHING
from edge.core.limits import MAX_CAMERAS
from edge.store.history import classes
from edge.store.history.database import past_damage
from edge.store.history.filters import DIRECTIONS, Clause, Filter
from edge.store.history.history import History
from edge.store.history.pruning import newest_seq

MONDAY = "date({}, '-6 days', 'weekday 1')"
# Each grouping has its key among events and pruned hours, and its key in `days` if it has one.
GROUPINGS = {
    "hour": ("substr(local, 1, 13) || ':00'", None),
    "day": ("substr(local, 1, 10)", "day"),
    "week": (MONDAY.format("substr(local, 1, 10)"), MONDAY.format("day")),
    "camera": ("camera", "camera"),
}
TOTALS_AN_HOUR = MAX_CAMERAS * (len(DIRECTIONS) + 1)  # One class has at most this many.

Fields = dict[str, Any]


class Total(NamedTuple):
    events: int
    through: int  # The newest event had this position when they were counted.


@past_damage
def counts(history: History, chosen: Filter, by: str = "day") -> Fields:
    """Events by period or camera and by label, and how often the device agreed with given names.

    A row whose events have directions gives those too. `pruned` events have only their totals left.
    """
    if by not in GROUPINGS:
        raise InputError(f"Counts are by hour, day, week or camera, not {by[:20]!r}.")
    chosen = replace(chosen, counted=False)  # Named events of no interest count for agreement.
    heading = "camera" if by == "camera" else "period"
    groups, labels = dict[tuple[str, str], Fields](), dict[str, Fields]()
    named = agreed = pruned = 0
    with history.database.reading() as connection:
        for key, name, direction, events, listed, given, same in _tallies(connection, chosen, by):
            named, agreed = named + given, agreed + same
            if name == NOTHING and chosen.label != NOTHING:
                continue
            pruned += events - listed
            if not (group := groups.get((key, name))):
                group = groups[key, name] = {heading: key, "label": name or None, "count": 0}
            if not (label := labels.get(name)):
                label = labels[name] = {"label": name or None, "count": 0}
            group["count"] += events
            label["count"] += events
            if direction:
                for row in (group, label):
                    row.setdefault("directions", Counter())[direction] += events
        totals = [
            labels[name] | _first_and_last(connection, replace(chosen, label=name), bool(pruned))
            for name in sorted(labels)
        ]
    return {
        "by": by,
        "counts": [groups[key] for key in sorted(groups)],
        "labels": sorted(totals, key=lambda row: -row["count"]),
        "total": sum(row["count"] for row in totals),
        "pruned": pruned,
        "named": named,
        "agreed": agreed,
    }


@past_damage
def total(history: History, chosen: Filter) -> Total:
    """How many events `queries.every` would give."""
    events = 0
    with history.database.reading() as connection:
        days, parts = _split(chosen)
        if days:
            where, values = chosen.names()
            query = f"SELECT total(listed) FROM days WHERE {where} AND day >= ? AND day < ?"
            events += int(connection.execute(query, [*values, *days]).fetchone()[0])
        for source, values in (part.events() for part in parts):
            events += connection.execute(f"SELECT count(*) FROM {source}", values).fetchone()[0]
        return Total(events, newest_seq(connection))


@past_damage
def pruned(history: History, chosen: Filter) -> int:
    """How many events of the counts have only their totals left."""
    source, values = replace(chosen, counted=True).pruned()
    with history.database.reading() as connection:
        return int(connection.execute(f"SELECT total(events) FROM {source}", values).fetchone()[0])


@past_damage
def overview(history: History) -> Fields:
    """The events' cameras, directions, labels and days, and the names that can be given."""
    known = classes.listing(history)
    with history.database.reading() as connection:
        found = connection.execute(
            "SELECT camera, direction, min(day), max(day) FROM days GROUP BY 1, 2"
        ).fetchall()
    return {
        "cameras": sorted({row[0] for row in found}),
        "directions": sorted({row[1] for row in found} - {""}),
        "first_day": min((row[2] for row in found), default=None),
        "last_day": max((row[3] for row in found), default=None),
        "labels": [x["name"] for x in known if x["events"]],
        "taught": [x["name"] for x in known if x["lessons"]],
        "classes": [x["name"] for x in known if x["state"] == "model"],
        "retired": [x["name"] for x in known if x["state"] == "retired"],
    }


def _split(chosen: Filter) -> tuple[tuple[str, str] | None, list[Filter]]:
    """The whole days that `days` can answer for, up to the second, and filters for the rest."""
    if chosen.needs_rows or chosen.independent_s or chosen.label == NOTHING:
        return None, [chosen]
    first, end, parts = datetime.min, datetime.max, []
    if chosen.since:
        first = _midnight(chosen.since, after=True)
        parts.append(replace(chosen, until=first))
    if chosen.until:
        end = _midnight(chosen.until, after=False)
        parts.append(replace(chosen, since=end))
    if first >= end:
        return None, [chosen]
    days = first.date().isoformat(), end.date().isoformat()
    return days, [part for part in parts if part.since != part.until]


def _midnight(moment: datetime, after: bool) -> datetime:
    """The nearest midnight on the camera's clock that surely lies on that side of the moment."""
    if moment.tzinfo:  # The camera's clock may be up to a day from Unix time.
        utc = moment.astimezone(timezone.utc).replace(tzinfo=None)
        moment = utc + timedelta(1 if after else -1)
    midnight = datetime.combine(moment.date(), time())
    return midnight + timedelta(1) if after and midnight < moment else midnight


def _tallies(connection: sqlite3.Connection, chosen: Filter, by: str) -> Iterator[tuple]:
    """A key, a name and a direction, with their events, rows, named events and agreements."""
    key, day_key = GROUPINGS[by]
    days, parts = _split(chosen) if day_key else (None, [chosen])
    if days:
        where, values = chosen.names()
        yield from connection.execute(
            f"""SELECT {day_key}, name, direction, sum(events), sum(listed), sum(named), sum(agreed)
            FROM days WHERE {where} AND day >= ? AND day < ? GROUP BY 1, 2, 3""",
            [*values, *days],
        )
    for part in parts:
        source, values = part.events()
        yield from connection.execute(
            f"""SELECT {key}, name, direction, count(*), count(*), count(taught_label),
            count(*) FILTER (WHERE taught_label = label) FROM {source} GROUP BY 1, 2, 3""",
            values,
        )
        source, values = part.pruned()
        # Events that have no label are never taken for one visit.
        events = "iif(name = '', events, 1)" if part.independent_s else "events"
        query = f"SELECT {key}, name, direction, sum({events}), 0, 0, 0 FROM {source}"
        yield from connection.execute(f"{query} GROUP BY 1, 2, 3", values)


def _first_and_last(connection: sqlite3.Connection, chosen: Filter, has_pruned: bool) -> Fields:
    def ends(columns: str, clause: Clause, order: str, limit: int = 1) -> list[tuple[float, str]]:
        query = f"SELECT {columns} FROM {clause[0]} ORDER BY at {order} LIMIT {limit}"
        return connection.execute(query, clause[1]).fetchall()

    events = chosen.events()
    firsts, lasts = ends("at, local", events, "ASC"), ends("at, local", events, "DESC")
    if has_pruned:
        firsts += ends("at, local", chosen.pruned(), "ASC")
        lasts += ends("last_at, last_local", chosen.pruned(), "DESC", TOTALS_AN_HOUR)
    if not firsts:
        raise sqlite3.DatabaseError("its totals do not agree with its events")
    return {"first": min(firsts)[1], "last": max(lasts)[1]}
