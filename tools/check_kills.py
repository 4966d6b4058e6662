"""Kill `edge run` at random moments. Each time it must start, resume, and leave whole lines.

State is saved 50 times a second and the log is tiny, so that kills land in saves and rotations.
Needs the `test` extra.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.store.state import SUFFIX, SavedState
from tests.support.models import colour_model
from tests.support.runs import RED, read_events, running, visits, write_photos, write_video
from tests.support.servers import wait_for

CONFIG = """
model: model
source: visits.avi
gate: off
state: state
save_every_s: 0.02
output: {path: log/events.jsonl, max_mb: 0.3}
"""
EARLY_SHARE = 0.2  # of the kills come during start-up
LATEST_KILL_S = 1.0


def kill_once(folder: Path, rng: random.Random) -> None:
    state = folder / "state" / f"camera{SUFFIX}"
    saved_at = state.stat().st_mtime_ns
    with running("run", folder / "edge.yaml") as run:
        if rng.random() > EARLY_SHARE:
            wait_for(lambda: state.stat().st_mtime_ns != saved_at or run.poll() is not None)
        time.sleep(rng.uniform(0, LATEST_KILL_S))
        assert run.poll() is None, f"it ended before the kill: {run.stdout.read()}"


def restart(folder: Path) -> int:
    """Run on one photo, check what the kill left, and return the decisions remembered."""
    with running("run", folder / "edge.yaml", "--source", folder / "photo") as run:
        said = run.communicate()[0]
    assert run.returncode == 0, said
    assert "set aside" not in said, said
    ids = [event["id"] for file in (folder / "log").iterdir() for event in read_events(file)]
    assert len(ids) == len(set(ids)) > 0, "the log is empty, or repeats an event"
    assert len(list((folder / "state").iterdir())) == 2, "a torn state file was left behind"
    return SavedState.load(folder / "state" / f"camera{SUFFIX}").decisions


@click.command(help=__doc__)
@click.option("--kills", default=100)
@click.option("--seed", default=0)
def main(kills: int, seed: int) -> None:
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        colour_model(folder / "model")
        write_video(folder / "visits.avi", visits(30_000))
        write_photos(folder / "photo", [RED])
        (folder / "edge.yaml").write_text(CONFIG)
        decisions = restart(folder)
        for _ in range(kills):
            kill_once(folder, rng)
            before, decisions = decisions, restart(folder)
            assert decisions > before, "the tracker did not resume"
    click.echo(f"After each of {kills} kills it started, resumed, and every line parsed.")
    click.echo(f"The tracker remembers {decisions:,} decisions.")


if __name__ == "__main__":
    main()
