"""Counting a history's events by their best labels, whether or not their rows are still there."""

import sqlite3
from collections import Counter, defaultdict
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
Tally = tuple[str, str, str, int]  # These are a group, a name, a direction and their events.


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
    with history.database.reading() as connection:
        tallies, pruned = _tallies(connection, replace(chosen, counted=True), by)
        labels = _label_rows(tallies)
        for row in labels:
            own = replace(chosen, label=row["label"] or "")
            row |= _first_and_last(connection, own, has_pruned=pruned > 0)
        named, agreed = _agreement(connection, replace(chosen, counted=False))
    return {
        "by": by,
        "counts": _group_rows(tallies, "camera" if by == "camera" else "period"),
        "labels": labels,
        "total": sum(row["count"] for row in labels),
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
            events += _sums(connection, "total(listed)", days)[0]
        for part in parts:
            events += _sums(connection, "count(*)", part.events())[0]
        return Total(events, newest_seq(connection))


@past_damage
def pruned(history: History, chosen: Filter) -> int:
    """How many events of the counts have only their totals left."""
    with history.database.reading() as connection:
        return _sums(connection, "total(events)", replace(chosen, counted=True).pruned())[0]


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


def _split(chosen: Filter) -> tuple[Clause | None, list[Filter]]:
    """A clause for the whole days that `days` can answer for, and filters for the rest."""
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
    (where, values), bounds = chosen.names(), (first.date().isoformat(), end.date().isoformat())
    days = f"days WHERE {where} AND day >= ? AND day < ?", [*values, *bounds]
    return days, [part for part in parts if part.since != part.until]


def _midnight(moment: datetime, after: bool) -> datetime:
    """The nearest midnight on the camera's clock that surely lies on that side of the moment."""
    if moment.tzinfo:  # The camera's clock may be up to a day from Unix time.
        utc = moment.astimezone(timezone.utc).replace(tzinfo=None)
        moment = utc + timedelta(1 if after else -1)
    midnight = datetime.combine(moment.date(), time())
    return midnight + timedelta(1) if after and midnight < moment else midnight


def _tallies(connection: sqlite3.Connection, chosen: Filter, by: str) -> tuple[list[Tally], int]:
    """The tallies, and how many of their events have only a total left."""

    def grouped(key: str, events: str, clause: Clause) -> list[Tally]:
        query = f"SELECT {key}, name, direction, {events} FROM {clause[0]} GROUP BY 1, 2, 3"
        return connection.execute(query, clause[1]).fetchall()

    key, day_key = GROUPINGS[by]
    days, parts = _split(chosen) if day_key else (None, [chosen])
    tallies, pruned = list[Tally](), 0
    if days and day_key:
        tallies += grouped(day_key, "sum(events)", days)
        if connection.execute("SELECT 1 FROM pruned").fetchone():
            (pruned,) = _sums(connection, "total(events - listed)", days)
    for part in parts:
        # Events that have no label are never taken for one visit.
        events = "sum(iif(name = '', events, 1))" if part.independent_s else "sum(events)"
        hours = grouped(key, events, part.pruned())
        tallies += grouped(key, "count(*)", part.events()) + hours
        pruned += sum(tally[3] for tally in hours)
    return tallies, pruned


def _agreement(connection: sqlite3.Connection, chosen: Filter) -> tuple[int, int]:
    """How many events are named, and how many of those the device had decided right."""
    days, parts = _split(chosen)
    sums = []
    if days:
        sums.append(_sums(connection, "total(named), total(agreed)", days, "named"))
    for part in parts:
        columns, is_named = "count(*), total(taught_label = label)", "taught_label IS NOT NULL"
        sums.append(_sums(connection, columns, part.events(), is_named))
    return sum(named for named, _ in sums), sum(agreed for _, agreed in sums)


def _sums(connection: sqlite3.Connection, sums: str, clause: Clause, test: str = "1") -> list[int]:
    found = connection.execute(f"SELECT {sums} FROM {clause[0]} AND {test}", clause[1]).fetchone()
    return [int(each) for each in found]


def _group_rows(tallies: list[Tally], heading: str) -> list[Fields]:
    """One row for each group and label, in order. A year by day has tens of thousands."""
    rows, row = list[Fields](), Fields()
    last_key = last_name = None
    for key, name, direction, events in sorted(tallies):
        if name == last_name and key == last_key:
            row["count"] += events
        else:
            rows.append(row := {heading: key, "label": name or None, "count": events})
            last_key, last_name = key, name
        if direction:
            ways = row.setdefault("directions", {})
            ways[direction] = ways.get(direction, 0) + events
    return rows


def _label_rows(tallies: list[Tally]) -> list[Fields]:
    """One row for each label, the commonest first."""
    totals, ways = defaultdict[str, int](int), defaultdict[str, Counter[str]](Counter)
    for _, name, direction, events in tallies:
        totals[name] += events
        if direction:
            ways[name][direction] += events
    rows = {name: Fields(label=name or None, count=totals[name]) for name in sorted(totals)}
    for name, directions in ways.items():
        rows[name]["directions"] = directions
    return sorted(rows.values(), key=lambda row: -row["count"])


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
