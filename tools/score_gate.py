"""Score the events of a gated run against a CSV of first_frame,last_frame,label.

It passes if at least 95 % of the items have exactly one event, and at most 2 % of the events are
of the empty scene.
"""

import json
import sys
from pathlib import Path

import click
from tabulate import tabulate

from edge.core.errors import InputError
from edge.core.tables import read_rows

MIN_SINGLE_SHARE = 0.95
MAX_EMPTY_SHARE = 0.02
HEADER = ["first_frame", "last_frame", "label"]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def read_items(path: Path) -> list[tuple[range, str]]:
    rows, items = read_rows(path), []
    if len(rows) < 2 or [cell.lower().replace(" ", "_") for cell in rows[0][1]] != HEADER:
        raise InputError(f"{path} needs the header {','.join(HEADER)} and some rows.")
    for line, cells in rows[1:]:
        if len(cells) != len(HEADER) or not (cells[0].isdecimal() and cells[1].isdecimal()):
            raise InputError(f"{path}, line {line}: expected two frame numbers and a label.")
        items.append((range(int(cells[0]), int(cells[1]) + 1), cells[2]))
    return items


@click.command(help=__doc__)
@click.argument("events_file", type=FILE)
@click.argument("truth_file", type=FILE)
def main(events_file: Path, truth_file: Path) -> None:
    try:
        items = read_items(truth_file)
        events = [json.loads(line) for line in events_file.read_text("utf-8").splitlines()]
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    votes = [[event for event in events if event["frame"] in frames] for frames, _ in items]
    named = [(event, label) for (_, label), own in zip(items, votes, strict=True) for event in own]
    counts = {
        "Items with one event": (sum(len(own) == 1 for own in votes), len(items)),
        "Items with none": (sum(not own for own in votes), len(items)),
        "Items with more": (sum(len(own) > 1 for own in votes), len(items)),
        "Events of the empty scene": (len(events) - len(named), len(events)),
        "Raw label right": (sum(e["raw_label"] == label for e, label in named), len(named)),
        "Adapted label right": (sum(e["label"] == label for e, label in named), len(named)),
    }
    shares = {name: count / max(total, 1) for name, (count, total) in counts.items()}
    rows = [[name, *counts[name], 100 * shares[name]] for name in counts]
    click.echo(tabulate(rows, ["", "Count", "Of", "%"], floatfmt=".1f"))
    single, empty = shares["Items with one event"], shares["Events of the empty scene"]
    sys.exit(0 if single >= MIN_SINGLE_SHARE and empty <= MAX_EMPTY_SHARE else 1)


if __name__ == "__main__":
    main()
