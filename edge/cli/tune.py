"""`edge tune`"""

from dataclasses import replace
from pathlib import Path

import click

from edge.cli.options import PATH
from edge.core.span import Span
from edge.priors import METHODS

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _spans(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple:
    return tuple(span.decisions or str(span) for span in map(Span.parse, texts))


@click.command()
@click.argument("scores", type=PATH, metavar="SCORES.npz|HISTORY")
@click.option(
    "--truth", type=PATH, metavar="FILE.csv|HISTORY", help="What the recording really showed."
)
@click.option(
    "--named-at-random",
    is_flag=True,
    help="The history's events were named regardless of their decisions, as by a till.",
)
@click.option("--model", type=PATH, metavar="DIR", help="Use this model's present calibration.")
@click.option("--camera", metavar="NAME", help="Which camera, if the recording has several.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(METHODS[1:], case_sensitive=False),
    multiple=True,
    help="Try only this one. Repeat it for more, as with the next two.",
)
@click.option("--window", "windows", multiple=True, callback=_spans, metavar="N", help="Or 15m.")
@click.option(
    "--solve-every", "schedules", multiple=True, callback=_spans, metavar="N", help="Or 10s."
)
@click.option("--plot", type=PATH, metavar="FILE.png", help="[default: ./SCORES-tune.png]")
@click.option("--force", is_flag=True, help="Replace a plot that was made from another input.")
def command(
    scores: Path,
    truth: Path | None,
    named_at_random: bool,
    model: Path | None,
    camera: str | None,
    plot: Path | None,
    force: bool,
    **grid: tuple,
) -> None:
    """Replay a recording to choose the method, the window and the schedule.

    It chooses on the earlier half, reports on the later half, and prints the YAML to paste.
    """
    from edge.evaluation.measuring.tuning import Grid, tune
    from edge.evaluation.reading.sources import read_sample
    from edge.evaluation.reporting.advice import as_yaml, write_plot
    from edge.evaluation.reporting.files import check_output, input_id

    plot = plot or Path(f"{scores.stem}-tune.png")
    if plot.suffix.lower() not in PLOT_SUFFIXES:
        raise click.UsageError(f"--plot must end in one of {', '.join(PLOT_SUFFIXES)}.")
    made_from = input_id(scores, camera=camera)
    check_output(plot, made_from, force)
    sample = read_sample(scores, truth, model, camera)
    sample = sample.without_photos_seen_by([sample.scores], calibrated=True)
    if named_at_random:
        sample = replace(sample, unnamed=0)
    tuning = tune(sample, Grid(**grid))
    click.echo(as_yaml(tuning, sample), nl=False)
    write_plot(plot, tuning, made_from)
    click.echo(f"The plot is in {plot}.", err=True)
