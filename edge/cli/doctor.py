"""`edge doctor`"""

from pathlib import Path

import click

from edge.core.errors import InputError, RunError

COLOURS = {"FAIL": "red", "note": "yellow"}


@click.command()
@click.argument("config_file", metavar="[CONFIG]", type=click.Path(path_type=Path), required=False)
def command(config_file: Path | None) -> None:
    """Check this machine, and a config's model, cameras and outputs.

    Each failure comes with its fix. Nothing is built or changed.
    """
    from edge.doctor import examine

    failures = []
    for finding in examine(config_file):
        click.secho(str(finding), fg=COLOURS.get(finding.verdict))
        if finding.verdict == "FAIL":
            failures.append(finding)
    if failures:
        fault = InputError if any(finding.bad_input for finding in failures) else RunError
        subjects = dict.fromkeys(finding.subject for finding in failures)
        raise fault(f"These checks failed: {', '.join(subjects)}.")
    click.echo("Nothing needs fixing.")
