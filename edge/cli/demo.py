"""`edge demo`"""

from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import click

from edge.core.errors import InputError


@click.command()
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the model, the pictures and the events in this new folder.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Draw other pictures and mixes.")
def command(keep: Path | None, seed: int) -> None:
    """See the whole job on synthetic pictures, with no GPU or camera."""
    from tabulate import tabulate

    from edge.demo.job import LESSONS, run_demo, teach_a_class

    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        if any(keep.iterdir()):
            raise InputError(f"{keep} is not empty. Give --keep a new folder.")
    with TemporaryDirectory(prefix="edge-demo-") as scratch:
        shifts = run_demo(keep or Path(scratch), seed)
        taught = teach_a_class(keep or Path(scratch), seed)

    rows = [(shift.mix, shift.unadapted, shift.adapted) for shift in shifts]
    unadapted, adapted = mean(s.unadapted for s in shifts), mean(s.adapted for s in shifts)
    click.echo()
    click.echo(tabulate(rows, ["On the belt, in turn", "Unadapted", "Adapted"], floatfmt=".1%"))
    click.echo(f"\nAccuracy: {unadapted:.1%} without adaptation, {adapted:.1%} with it.")
    headings = ["Named right", "Before", f"After {LESSONS} lessons"]
    click.echo("\n" + tabulate([(k, *x) for k, x in taught.items()], headings, floatfmt=".1%"))
    click.echo(
        "\nThe pictures are synthetic. The gain at a real site depends on its model and mix."
    )
