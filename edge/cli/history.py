"""`edge history`"""

import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge.cli.options import PATH, one_of
from edge.core.errors import InputError

if TYPE_CHECKING:
    from edge.store.history import Filter, History

FORMATS = ("table", "csv", "jsonl", "camtrap-dp")
ENDINGS = {".csv": "csv", ".jsonl": "jsonl"}
TEMPLATE_LABELS = 30


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--since", metavar="T", help="2026-05-03, 2026-05-03T14:30, yesterday, or a time ago: 7d."
)
@click.option("--until", metavar="T", help="Up to this time, which is left out.")
@click.option("--camera", metavar="C", help="Only this camera.")
@click.option("--label", metavar="L", help="Only the events that have this best label.")
@click.option("--unlabelled", is_flag=True, help="Only the events that have no label.")
@click.option(
    "--direction", type=one_of("left", "right", "up", "down"), help="Only what went this way."
)
@click.option("--queue", is_flag=True, help="Only the events that await review.")
@click.option("--min-confidence", metavar="P", help="Only labels at least this sure, such as 0.8.")
@click.option(
    "--independent",
    metavar="30min",
    help="Take a class once at each camera, until it has been away this long.",
)
@click.option(
    "--by", type=one_of("hour", "day", "week", "camera"), help="Count, in place of listing."
)
@click.option("--format", "form", type=one_of(*FORMATS), help="[default: by -o's ending, or table]")
@click.option(
    "--project", type=PATH, metavar="FILE.yaml", help="Positions and names, for camtrap-dp."
)
@click.option("-o", "--output", type=PATH, metavar="PATH", help="Write here, in place of printing.")
@click.option("--force", is_flag=True, help="Replace the output if it is there.")
@click.option(
    "--delete",
    metavar="ID",
    multiple=True,
    help="Erase this event, with its picture and its lesson. It can be given more than once.",
)
def command(
    folder: Path,
    by: str | None,
    form: str | None,
    project: Path | None,
    output: Path | None,
    force: bool,
    delete: tuple[str, ...],
    **typed: Any,
) -> None:
    """List, count or export the events that `edge run --history DIR` has kept.

    It can be used while the run goes on.
    """
    from edge.review.listing import count_lines, event_lines
    from edge.store.history import Filter, History

    texts = {key: str(value) for key, value in typed.items() if value}
    if delete:
        if texts or by or form or project or output:
            raise click.UsageError("--delete takes no other option.")
        _delete(folder, delete)
        return
    output = None if str(output) == "-" else output
    form = form or ENDINGS.get(Path(output or "").suffix.lower(), "table")
    if project and form != "camtrap-dp":
        raise click.UsageError("--project has no use without --format camtrap-dp.")
    with closing(History.existing(folder)) as history:
        chosen = Filter.typed(history, texts)
        if output and output.resolve().parent == folder.resolve() and ".sqlite3" in output.name:
            raise InputError(f"{output} is a part of the history. Write to another file.")
        if form == "camtrap-dp":
            if by or not output:
                raise click.UsageError("camtrap-dp takes -o FOLDER, and no --by.")
            _export_package(history, chosen, project, output, force)
        elif by:
            _write(count_lines(history, chosen, by, form), output, form, force)
        else:
            _write(event_lines(history, chosen, form), output, form, force)
        if not by:
            _mention_pruned(history, chosen)


def _delete(folder: Path, ids: tuple[str, ...]) -> None:
    from edge.recorder import Recorder
    from edge.store.history import History, namings

    recorder = Recorder.for_review(History.existing(folder, writable=True))
    with closing(recorder), recorder.changing() as history:
        click.echo(f"Events deleted: {namings.delete(history, ids)}.")


def _mention_pruned(history: "History", chosen: "Filter") -> None:
    from edge.store.history import counts

    if pruned := counts.pruned(history, chosen):
        note = f"Older events that made room for new ones: {pruned:,}. --by counts those too."
        click.echo(note, err=True)


def _export_package(
    history: "History", chosen: "Filter", project: Path | None, out: Path, force: bool
) -> None:
    from edge.config.loading import load_project
    from edge.config.project import template
    from edge.review.camtrap import write_package
    from edge.store.history import counts

    if project is None:
        names = counts.overview(history)
        raise InputError(
            "Camtrap DP needs facts that only you know, such as each camera's position. Fill in "
            "these lines, save them, and give the file as --project:\n\n"
            + template(names["cameras"], names["labels"][:TEMPLATE_LABELS])
        )
    write_package(history, chosen, load_project(project), out, force)
    click.echo(f"Wrote {out}")


def _write(lines: Iterable[str], path: Path | None, form: str, force: bool) -> None:
    from edge.core.storage import atomic_write, check_writable

    if path is None:
        sys.stdout.writelines(lines)
        return
    check_writable(path)
    if path.exists() and path.stat().st_size and not force:
        raise InputError(f"{path} is there already. Add --force to replace it.")
    with atomic_write(path) as file:
        if form == "csv":
            file.write("\ufeff".encode())  # Excel needs this mark to read UTF-8.
        file.writelines(line.encode(errors="replace") for line in lines)
