"""Events and counts as CSV, a line at a time, for a file or a download."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from edge.core.tables import as_cell
from edge.store.history import counts, queries
from edge.store.history.filters import DIRECTIONS, Filter
from edge.store.history.history import History

NO_LABEL = "(no label)"
SIDES = ("left", "top", "right", "bottom")
EVENT_COLUMNS = (
    *("id", "at", "camera", "label", "taught_label", "confidence", "reason", "novelty"),
    *("raw_label", *SIDES, "files", "direction", "best_label", "best_by", "best_confidence"),
)

Table = Iterable[Sequence[Any]]  # The first row holds the headings.


def events_csv(history: History, chosen: Filter) -> Iterator[str]:
    return csv_lines(_events_table(history, chosen))


def counts_csv(history: History, chosen: Filter, by: str) -> Iterator[str]:
    """By camera, it is a table with a row for each camera and a column for each label."""
    return csv_lines(counts_table(history, chosen, counts.counts(history, chosen, by)))


def counts_table(history: History, chosen: Filter, counted: dict[str, Any]) -> list[Sequence[Any]]:
    """The rows of what `counts.counts` gave. Directions have columns if any event has one."""
    if counted["by"] == "camera":
        cameras = [chosen.camera] if chosen.camera else counts.overview(history)["cameras"]
        labels = [row["label"] for row in counted["labels"]]
        cells = {(row["camera"], row["label"]): row["count"] for row in counted["counts"]}
        rows = [[camera, *(cells.get((camera, x), 0) for x in labels)] for camera in cameras]
        return [["camera", *(label or NO_LABEL for label in labels)], *rows]
    ways = [
        x for x in DIRECTIONS if any(x in row.get("directions", ()) for row in counted["labels"])
    ]
    rows = [
        [
            row["period"],
            row["label"],
            row["count"],
            *(row.get("directions", {}).get(x, 0) for x in ways),
        ]
        for row in counted["counts"]
    ]
    return [["period", "label", "count", *ways], *rows]


def _events_table(history: History, chosen: Filter) -> Table:
    yield EVENT_COLUMNS
    for event in queries.every(history, chosen):
        event |= dict(zip(SIDES, event["box"], strict=True))
        event["files"] = "|".join(event.get("files") or [event.get("file", "")])
        yield [event.get(column) for column in EVENT_COLUMNS]


def csv_lines(table: Table) -> Iterator[str]:
    for row in table:
        csv.writer(line := io.StringIO()).writerow(map(as_cell, row))
        yield line.getvalue()
