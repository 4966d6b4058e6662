"""`edge prior`"""

from pathlib import Path

import click

from edge.core.errors import InputError

SHOWN_CLASSES = 20


@click.command()
@click.argument("state", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--camera", metavar="NAME", help="Which camera's, where there are several.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.json",
    help="Write it to a file, which serves as another run's --start-prior.",
)
@click.option("--force", is_flag=True, help="Replace the output if it exists.")
def command(state: Path, camera: str | None, output: Path | None, force: bool) -> None:
    """Show or export the prior that a run has saved in STATE, which may be a history."""
    from edge.core.storage import check_absent, check_writable
    from edge.store.prior_file import write_prior
    from edge.store.state import SUFFIX, SavedState

    found = sorted(state.glob(f"*{SUFFIX}")) or sorted(state.glob(f"state/*{SUFFIX}"))
    files = {file.name.removesuffix(SUFFIX): file for file in found}
    if not files:
        raise InputError(f"{state} holds no saved tracker. Give a run's --state or --history.")
    fitting = [name for name in files if camera is None or name.casefold() == camera.casefold()]
    if len(fitting) != 1:
        raise InputError(f"Choose a --camera from: {', '.join(files)}.")
    saved = SavedState.load(files[fitting[0]])
    if output:  # first, since the reader of what follows may leave early
        if output.suffix.lower() != ".json":
            raise InputError(f"The prior is written as JSON, so {output} must end in .json.")
        check_absent(output, force)
        check_writable(output)
        write_prior(output, saved.labels, saved.prior)
    click.echo(f"{fitting[0]}, after {saved.decisions:,} decisions:")
    for index in (-saved.prior).argsort(kind="stable")[:SHOWN_CLASSES]:
        click.echo(f"{saved.prior[index]:7.2%}  {saved.labels[index]}")
    if output:
        click.echo(f"Wrote all {len(saved.labels):,} classes to {output}.")
