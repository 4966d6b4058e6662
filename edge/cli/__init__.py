"""The `edge` command. Each subcommand is the `command` of the module of its name."""

import io
import logging
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from edge import __version__
from edge.core.address import redact
from edge.core.errors import EdgeError, suggest

COMMANDS = (
    "demo",
    "train",
    "export",
    "calibrate",
    "run",
    "history",
    "review",
    "classes",
    "evaluate",
    "tune",
    "prior",
    "bench",
    "doctor",
)


class Commands(click.Group):
    """Imports only the subcommand that is called, and turns faults into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {redact(cmd_name)!r}.{suggest(cmd_name, COMMANDS)}")
        return import_module(f"edge.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if error.message.startswith("Got unexpected extra"):  # it may quote a password
                fault = "Too many arguments. Quote a value that holds spaces, or a pattern with *."
                raise click.UsageError(fault, error.ctx) from None
            raise
        except BrokenPipeError:
            raise  # as in `edge ... | head`, which click ends quietly
        except (EdgeError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_status if isinstance(error, EdgeError) else 1)


class _Notes(logging.Handler):
    """Writes the package's log to stderr as plain sentences, over any status line."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        with suppress(OSError):  # a log on a full disk must not end the thread that reports it
            click.echo("\r\x1b[K" * sys.stderr.isatty() + prefix + self.format(record), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Name and count what passes a camera, and learn from the site and from corrections."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label or a path need not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("edge")
    log.handlers = [_Notes()]
    log.setLevel(logging.INFO)
