"""Does a newcomer gain from its group's prior, and recover from another group's?

Simulates a fleet on one real mosquitto, from a scores file with labels. Needs the `test` extra.
"""

import sys
import tempfile
from pathlib import Path

import click
from scipy import stats
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.core.errors import InputError
from edge.store.scores import ScoreSet
from tests.support.broker import Broker
from tests.support.fleet import FIRST, LATER, STARTS, Fleet

DEVICES, GROUPS, NEWCOMERS_PER_GROUP = 100, 10, 10
RECOVERED_POINTS = 1.0  # how near a cold start the wrong group's newcomers must come


@click.command(help=__doc__)
@click.argument("scores_file", type=click.Path(path_type=Path))
@click.option("--calibration/--no-calibration", default=True, help="Calibrate the trackers.")
@click.option("--seed", default=0)
def main(scores_file: Path, calibration: bool, seed: int) -> None:
    try:
        scores = ScoreSet.load(scores_file)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    if scores.labels is None:
        raise click.UsageError(f"{scores_file} has no labels.")
    recorded = scores.logits, scores.labels, list(scores.classes)
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        fleet = Fleet(broker, *recorded, groups=GROUPS, calibrated=calibration, seed=seed)
        published = fleet.publish(DEVICES)
        right = fleet.newcomers(NEWCOMERS_PER_GROUP)

    first = {start: 100 * right[start][:, :FIRST].mean(axis=1) for start in STARTS}
    later = {start: 100 * right[start][:, LATER].mean(axis=1) for start in STARTS}
    click.echo(f"{published} of {DEVICES} devices published. Accuracy of the newcomers, %:\n")
    headers = ["start", f"decisions 1-{FIRST}", f"decisions {LATER.start + 1}-{LATER.stop}"]
    rows = [(start, first[start].mean(), later[start].mean()) for start in STARTS]
    click.echo(tabulate(rows, headers, floatfmt=".1f"))

    gain = first["own group"] - first["cold"]
    low, high = stats.ttest_1samp(gain, 0).confidence_interval()
    behind = (later["cold"] - later["wrong group"]).mean()
    click.echo(f"\nOwn group, at first: {gain.mean():+.1f} points (95 %: {low:.1f} to {high:.1f}).")
    click.echo(f"Wrong group, later: {-behind:+.1f} points.")
    passed = low > 0 and behind <= RECOVERED_POINTS
    click.echo("Passed." if passed else "FAILED.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
