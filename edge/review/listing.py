"""A history's events, counts and classes as `edge history` and `edge classes` print them."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tabulate import tabulate

from edge.store.history import Filter, History, classes, counts, exports, queries
from edge.store.history.exports import NO_LABEL

log = logging.getLogger(__name__)

TABLE_EVENTS = 200  # More would scroll past unread.
NO_EVENTS = "There are no such events.\n"


def event_lines(history: History, chosen: Filter, form: str) -> Iterable[str]:
    if form == "table":
        return _event_table(history, chosen)
    if form == "csv":
        return exports.events_csv(history, chosen)
    return _json_lines(queries.every(history, chosen))


def count_lines(history: History, chosen: Filter, by: str, form: str) -> Iterable[str]:
    counted = counts.counts(history, chosen, by)
    if counted["pruned"] and chosen.independent_s:
        log.info("Where only an hour's total is left of its events, it counts as one visit.")
    if form == "jsonl":
        return _json_lines(counted["counts"])
    table = exports.counts_table(history, chosen, counted)
    return exports.csv_lines(table) if form == "csv" else _count_tables(counted, table)


def class_table(history: History) -> str:
    rows = [
        (row["name"], row["state"], f"{row['events']:,}", f"{row['lessons']:,}")
        for row in classes.listing(history)
    ]
    return _table(rows, ["Class", "State", "Events", "Lessons"]) if rows else "It has no classes.\n"


def _event_table(history: History, chosen: Filter) -> Iterator[str]:
    events, more = queries.page(history, chosen, TABLE_EVENTS)
    if not events:
        yield NO_EVENTS
        return
    columns = {
        "Time": [_moment(x["at"]) for x in events],
        "Camera": [x["camera"] for x in events],
        "Label": [x["best_label"] or f"({x.get('reason', 'none')})" for x in events],
        "Confidence": [x["best_label"] and f"{x['best_confidence']:.0%}" for x in events],
        "Given by": [x["best_by"] for x in events],
        "First decided": [x["label"] if x["label"] != x["best_label"] else None for x in events],
        "Direction": [x["direction"] for x in events],
        "Id": [x["id"] for x in events],
    }
    shown = {heading: cells[::-1] for heading, cells in columns.items() if any(cells)}
    yield _table(zip(*shown.values(), strict=True), list(shown))
    if more:
        yield f"These are the newest {TABLE_EVENTS}. For all, use --format csv or --by day.\n"


def _count_tables(counted: dict[str, Any], table: list[Sequence[Any]]) -> Iterator[str]:
    if not counted["total"]:
        yield NO_EVENTS
        return
    headings, *rows = table
    if counted["by"] == "camera":
        yield _table(rows, ["Camera", *headings[1:]])
    else:
        rows = [[period, label or NO_LABEL, *cells] for period, label, *cells in rows]
        yield _table(rows, [heading.capitalize() for heading in (counted["by"], *headings[1:])])
    totals = [
        (x["label"] or NO_LABEL, x["count"], _moment(x["first"]), _moment(x["last"]))
        for x in counted["labels"]
    ]
    yield "\n" + _table(totals, ["Label", "Count", "First seen", "Last seen"])
    if named := counted["named"]:
        yield f"\nIt had decided {counted['agreed']:,} of the {named:,} named events right.\n"


def _table(rows: Iterable[Iterable[Any]], headings: list[str]) -> str:
    return tabulate(rows, headings, disable_numparse=True) + "\n"


def _moment(iso: str) -> str:
    return iso[:19].replace("T", " ")


def _json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (json.dumps(row) + "\n" for row in rows)
