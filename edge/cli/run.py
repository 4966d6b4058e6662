"""`edge run`"""

import os
import sys
import time
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import click

from edge.cli.options import PATH, loop_options
from edge.cli.stopping import Signals, drop_unwritten, when_reader_leaves


@click.command()
@loop_options
@click.option(
    "--camera-folders",
    is_flag=True,
    default=None,
    help="Make each folder in the source a camera, as for a survey's stations.",
)
@click.option("--reject-below", metavar="P", help="Call a decision under this confidence unsure.")
@click.option(
    "--reject-unknown",
    is_flag=True,
    default=None,
    help="Give no label to a thing that is unlike every known example.",
)
@click.option(
    "--goal",
    metavar="guarded|accuracy|balanced",
    help="guarded (default) aims at accuracy, but keeps rare classes found. accuracy aims at that "
    "alone, and balanced at the best mean recall over the classes.",
)
@click.option("--start-prior", type=PATH, metavar="FILE", help="From `edge prior`, or a CSV.")
@click.option("--output", type=PATH, metavar="FILE.jsonl", help="Append the events to this file.")
@click.option("--record", type=PATH, metavar="SCORES.npz", help="Save scores for `edge tune`.")
@click.option("--history", type=PATH, metavar="DIR", help="Keep events, crops and lessons.")
@click.option("--state", type=PATH, metavar="DIR", help="Keep the prior here, not in the history.")
@click.option("--web", metavar="HOST:PORT", help="Serve the page.")
@click.option("--webhook", metavar="URL", help="Post each event to this address, as JSON.")
def command(config_file: Path | None, **flags: Any) -> None:
    """Classify a camera, a video or photos, and adapt to the site.

    Flags override the YAML file CONFIG. Ctrl-C or SIGTERM stops the run cleanly.
    """
    click.get_current_context().call_on_close(drop_unwritten)
    with Signals() as signals:
        _run(config_file, flags, signals)


def _run(config_file: Path | None, flags: dict[str, Any], signals: Signals) -> None:
    from edge.config.loading import load_config

    config = load_config(config_file, **flags)

    from edge.outputs.console import summary
    from edge.run.assembly import open_pipeline
    from edge.run.outputs import only_prints
    from edge.run.systemd import Notifier

    notifier = Notifier()
    with ExitStack() as once_closed, open_pipeline(config, console=True) as (pipeline, monitor):
        signals.call(pipeline.stop)
        if only_prints(config):
            pipeline.chores.append(when_reader_leaves(pipeline.stop))
        if config.events_on_stdout:  # keeps out the summary, and OSQP's line on Ctrl-C
            once_closed.enter_context(redirect_stdout(sys.stderr))
            if any(camera.source.live for camera in pipeline.cameras):
                os.dup2(2, 1)  # NVIDIA's camera and decoder libraries print, right up to the exit
        pipeline.chores.append(notifier.alive)
        notifier.ready()
        started_s = time.monotonic()
        try:
            pipeline.run()
        finally:
            notifier.stopping()
            elapsed_s = time.monotonic() - started_s

            @once_closed.push
            def report(failure: object, *_: object) -> None:
                """After a failure too, since the user must learn what was lost."""
                status = monitor.status()
                if not failure or any(camera.frames for camera in status.cameras):
                    _say(summary(status, elapsed_s))


def _say(text: str) -> None:
    try:
        click.echo(text)
    except OSError:  # stdout is full, or has no reader
        with suppress(OSError):
            click.echo(text, err=True)
