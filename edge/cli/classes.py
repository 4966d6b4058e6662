"""`edge classes`"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.options import PATH, one_of

if TYPE_CHECKING:
    from edge.store.history import History

ARGUMENTS = {"rename": "OLD NEW", "retire": "NAME", "restore": "NAME", "import": "OTHER_DIR"}


@click.command(options_metavar="")
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("action", metavar="[ACTION]", type=one_of(*ARGUMENTS), required=False)
@click.argument("names", metavar="[NAME]...", nargs=-1)
def command(folder: Path, action: str | None, names: tuple[str, ...]) -> None:
    """List the classes of a history with their events and lessons, or change one.

    \b
    rename OLD NEW    Change a name everywhere. If NEW is a class, the two are merged.
    retire NAME       Stop a class from being decided. Its past totals stay.
    restore NAME      Undo retire.
    import OTHER_DIR  Take another history's lessons, without its counts.

    A run that uses the history follows within about a second.
    """
    from edge.review.listing import class_table
    from edge.store.history import History

    if action is None:
        with closing(History.existing(folder)) as history:
            click.echo(class_table(history), nl=False)
        return
    if len(names) != len(ARGUMENTS[action].split()):
        raise click.UsageError(f"Write {action} {ARGUMENTS[action]}. Quote a name that has spaces.")

    from edge.recorder import Recorder

    if action == "import":  # A new till has no history yet.
        with (
            closing(History.existing(Path(names[0]))) as other,
            closing(History(folder)) as history,
        ):
            said = _import(history, other)
    else:
        with closing(History.existing(folder, writable=True)) as history:
            said = _change(history, action, *names)
    click.echo(said)
    Recorder.for_review(History(folder)).close()  # This brings the suggestions up to date.


def _change(history: "History", action: str, *names: str) -> str:
    from edge.store.history import classes

    if action == "rename":
        old, new, merged = classes.rename(history, names[0], names[1])
        return f"{old!r} is merged into {new!r}." if merged else f"{old!r} is now {new!r}."
    name = classes.set_retired(history, names[0], action == "retire")
    return f"{name!r} is retired." if action == "retire" else f"{name!r} can be decided."


def _import(history: "History", other: "History") -> str:
    from edge.store.history.importing import import_lessons

    given, withdrawn = import_lessons(history, other)
    return f"Lessons taken from {other.folder}: {given:,}. Withdrawn there since: {withdrawn:,}."
