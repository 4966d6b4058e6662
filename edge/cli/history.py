"""`edge history`"""

import io
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from edge.cli.options import PATH, one_of
from edge.core.errors import InputError

if TYPE_CHECKING:
    from edge.store.history import Filter, History

FORMATS = ("table", "csv", "jsonl", "camtrap-dp")
TEMPLATE_LABELS = 30


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--since", metavar="T", help="2026-05-03, 2026-05-03T14:30, yesterday, or a time ago: 7d."
)
@click.option("--until", metavar="T", help="Up to this time, which is left out.")
@click.option("--camera", metavar="C", help="Only this camera.")
@click.option("--label", metavar="L", help="Only this class. A given name outranks a decided one.")
@click.option("--by", type=one_of("hour", "day", "week"), help="Count, in place of listing.")
@click.option("--format", "form", type=one_of(*FORMATS), help="[default: by -o's ending, or table]")
@click.option(
    "--project", type=PATH, metavar="FILE.yaml", help="Positions and names, for camtrap-dp."
)
@click.option("-o", "--output", type=PATH, metavar="PATH", help="Write here, in place of printing.")
def command(
    folder: Path,
    by: str | None,
    form: str | None,
    project: Path | None,
    output: Path | None,
    **typed: str | None,
) -> None:
    """List, count or export the events that `edge run --history DIR` has kept.

    It can be used while the run goes on.
    """
    from edge.review.listing import write_counts, write_events
    from edge.store.history import Filter, History

    output = None if str(output) == "-" else output
    form = form or {".csv": "csv", ".jsonl": "jsonl"}.get(
        Path(output or "").suffix.lower(), "table"
    )
    if project and form != "camtrap-dp":
        raise click.UsageError("--project has no use without --format camtrap-dp.")
    with closing(History.existing(folder)) as history:
        chosen = Filter.typed(history, False, **typed)
        if output and output.resolve().parent == folder.resolve() and ".sqlite3" in output.name:
            raise InputError(f"{output} is a part of the history. Write to another file.")
        if form == "camtrap-dp":
            if by or not output:
                raise click.UsageError("camtrap-dp takes -o FOLDER, and no --by.")
            _export_package(history, chosen, project, output)
            return
        with _opened(output, form) as out:
            if by:
                write_counts(history, chosen, by, form, out)
            else:
                write_events(history, chosen, form, out)


def _export_package(history: "History", chosen: "Filter", project: Path | None, out: Path) -> None:
    from edge.config.loading import load_project
    from edge.config.project import template
    from edge.review.camtrap import write_package
    from edge.store.history import queries

    if project is None:
        names = queries.names(history)
        raise InputError(
            "Camtrap DP needs facts that only you know, such as each camera's position. Fill in "
            "these lines, save them, and give the file as --project:\n\n"
            + template(names["cameras"], names["labels"][:TEMPLATE_LABELS])
        )
    write_package(history, chosen, load_project(project), out)
    click.echo(f"Wrote {out}")


@contextmanager
def _opened(path: Path | None, form: str) -> Iterator[TextIO]:
    from edge.core.storage import atomic_write, check_writable

    if path is None:
        yield sys.stdout
        return
    check_writable(path)
    with atomic_write(path) as file:
        encoding = "utf-8-sig" if form == "csv" else "utf-8"  # the mark is for Excel
        text = io.TextIOWrapper(file, encoding, errors="replace", newline="")
        yield text
        text.detach()
