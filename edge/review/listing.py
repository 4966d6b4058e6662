"""A history's events or counts as a table, as CSV or as JSON Lines."""

import csv
import json
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from tabulate import tabulate

from edge.core.tables import as_cell
from edge.store.history import Filter, History, queries

TABLE_EVENTS = 200  # more would scroll past unread
EVENT_COLUMNS = (
    *("id", "at", "camera", "label", "taught_label", "confidence", "reason", "novelty"),
    *("raw_label", "left", "top", "right", "bottom", "files"),
)
COUNT_COLUMNS = ("period", "label", "count")

Row = dict[str, Any]


def write_events(history: History, chosen: Filter, form: str, out: TextIO) -> None:
    if form == "table":
        out.write(_event_table(history, chosen))
    elif form == "csv":
        _write_csv(EVENT_COLUMNS, _flat(queries.every(history, chosen)), out)
    else:
        _write_lines(queries.every(history, chosen), out)


def write_counts(history: History, chosen: Filter, by: str, form: str, out: TextIO) -> None:
    counts = queries.counts(history, chosen, by)
    if form == "csv":
        _write_csv(COUNT_COLUMNS, counts["counts"], out)
    elif form == "jsonl":
        _write_lines(counts["counts"], out)
    elif not counts["counts"]:
        out.write("There are no such events.\n")
    else:
        rows = [(x["period"], x["label"] or "(no label)", x["count"]) for x in counts["counts"]]
        totals = [
            (x["label"] or "(no label)", x["count"], _moment(x["first"]), _moment(x["last"]))
            for x in counts["labels"]
        ]
        out.write(_table(rows, [by.capitalize(), "Label", "Count"]))
        out.write("\n" + _table(totals, ["Label", "Count", "First seen", "Last seen"]))
        if named := counts["named"]:
            out.write(
                f"\nIt had decided {counts['agreed']:,} of the {named:,} named events right.\n"
            )


def _event_table(history: History, chosen: Filter) -> str:
    events, more = queries.page(history, chosen, TABLE_EVENTS)
    if not events:
        return "There are no such events.\n"
    rows = [
        (
            _moment(event["at"]),
            event["camera"],
            event["label"] or f"({event['reason']})",
            f"{event['confidence']:.0%}",
            event["taught_label"] or "",
            event["id"],
        )
        for event in reversed(events)
    ]
    note = f"These are the newest {TABLE_EVENTS}. For all, use --format csv or --by day.\n"
    return _table(rows, ["Time", "Camera", "Decided", "Confidence", "Named", "Id"]) + note * bool(
        more
    )


def _table(rows: Iterable[Iterable[Any]], headings: list[str]) -> str:
    return tabulate(rows, headings, disable_numparse=True) + "\n"


def _moment(iso: str | None) -> str:
    return (iso or "")[:19].replace("T", " ")


def _flat(events: Iterable[Row]) -> Iterator[Row]:
    for event in events:
        box = dict(zip(("left", "top", "right", "bottom"), event["box"], strict=True))
        yield event | box | {"files": "|".join(event.get("files") or [event.get("file", "")])}


def _write_csv(columns: tuple[str, ...], rows: Iterable[Row], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([as_cell(row.get(column)) for column in columns] for row in rows)


def _write_lines(rows: Iterable[Row], out: TextIO) -> None:
    out.writelines(json.dumps(row) + "\n" for row in rows)
