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
    # Named events of no interest are left out of the tallies, but count for agreement.
    chosen = replace(chosen, counted=False)
    with history.database.reading() as connection:
        tallies, sums = _tallies(connection, chosen, by)
        if chosen.label != NOTHING:
            tallies = [tally for tally in tallies if tally[1] != NOTHING]
        labels = _label_rows(tallies)
        for row in labels:
            own = replace(chosen, label=row["label"] or "")
            row |= _first_and_last(connection, own, has_pruned=sums["pruned"] > 0)
    return {
        "by": by,
        "counts": _group_rows(tallies, "camera" if by == "camera" else "period"),
        "labels": labels,
        "total": sum(row["count"] for row in labels),
        **sums,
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


def _tallies(
    connection: sqlite3.Connection, chosen: Filter, by: str
) -> tuple[list[Tally], dict[str, int]]:
    """The tallies, and how many of their events are pruned, named, and named as first decided."""
    key, day_key = GROUPINGS[by]
    days, parts = _split(chosen) if day_key else (None, [chosen])
    tallies, pruned, named, agreed = list[Tally](), 0, 0, 0
    if days:
        where, values = chosen.names()
        source, values = f"days WHERE {where} AND day >= ? AND day < ?", [*values, *days]
        query = f"SELECT {day_key}, name, direction, sum(events) FROM {source} GROUP BY 1, 2, 3"
        tallies += connection.execute(query, values)
        pruned, named, agreed = connection.execute(
            f"""SELECT total(events - listed) FILTER (WHERE name != ?), total(named), total(agreed)
            FROM {source} AND (named OR events != listed)""",
            [NOTHING, *values],
        ).fetchone()
    for part in parts:
        source, values = part.events()
        for row in connection.execute(
            f"""SELECT {key}, name, direction, count(*), count(taught_label),
            count(*) FILTER (WHERE taught_label = label) FROM {source} GROUP BY 1, 2, 3""",
            values,
        ):
            tallies.append(row[:4])
            named, agreed = named + row[4], agreed + row[5]
        source, values = replace(part, counted=True).pruned()
        # Events that have no label are never taken for one visit.
        events = "iif(name = '', events, 1)" if part.independent_s else "events"
        query = f"SELECT {key}, name, direction, sum({events}) FROM {source} GROUP BY 1, 2, 3"
        hours = connection.execute(query, values).fetchall()
        tallies += hours
        pruned += sum(row[3] for row in hours)
    return tallies, {"pruned": int(pruned), "named": int(named), "agreed": int(agreed)}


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
