"""Kill `edge run` at random moments. Each time it must start, resume, and have lost no lesson.

State is saved 50 times a second and the log is tiny, so that kills land in saves and rotations.
Meanwhile a client names events as fast as they are acknowledged.
Needs the `test` extra.
"""

import random
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.store.history.database import FILE_NAME
from edge.store.state import SUFFIX, SavedState
from tests.support.models import colour_model
from tests.support.runs import (
    RED,
    ask,
    read_events,
    running,
    teach,
    visits,
    write_photos,
    write_video,
)
from tests.support.servers import free_port, wait_for

CONFIG = """
model: model
source: visits.avi
gate: {gate}
history: {{folder: history, max_mb: 30}}
state: state
save_every_s: 0.02
output: {{path: log/events.jsonl, max_mb: 0.3}}
"""
EARLY_SHARE = 0.2  # of the kills come during start-up
LATEST_KILL_S = 1.0


def keep_teaching(port: int, acknowledged: dict[str, str], stop: threading.Event) -> None:
    while not stop.wait(0.01):
        with suppress(OSError, HTTPException, ValueError):  # it is starting, or has been killed
            for event in ask(port, "/events?limit=3")[1]["events"]:
                label = f"class {event['id'][0]}"
                if teach(port, event["id"], label) == 200:
                    acknowledged[event["id"]] = label


def check_history(folder: Path, acknowledged: dict[str, str]) -> None:
    with closing(sqlite3.connect(folder / "history" / FILE_NAME)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        stored = dict(connection.execute("SELECT id, taught_label FROM events"))
    assert acknowledged.items() <= stored.items(), "an acknowledged lesson was lost"


def kill_once(folder: Path, rng: random.Random, port: int) -> None:
    state = folder / "state" / f"camera{SUFFIX}"
    saved_at = state.stat().st_mtime_ns
    with running("run", folder / "edge.yaml", "--web", port) as run:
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
@click.option("--gate", type=click.Choice(["on", "off", "objects"]), default="off")
def main(kills: int, seed: int, gate: str) -> None:
    rng, port, acknowledged, stop = random.Random(seed), free_port(), {}, threading.Event()
    threading.Thread(target=keep_teaching, args=[port, acknowledged, stop], daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        colour_model(folder / "model")
        write_video(folder / "visits.avi", visits(10_000))
        write_photos(folder / "photo", [RED])
        (folder / "edge.yaml").write_text(CONFIG.format(gate=gate))
        decisions = restart(folder)
        for _ in range(kills):
            kill_once(folder, rng, port)
            check_history(folder, dict(acknowledged))
            before, decisions = decisions, restart(folder)
            assert decisions > before, "the tracker did not resume"
    stop.set()
    click.echo(f"After each of {kills} kills it started, resumed, and every line parsed.")
    click.echo(f"The tracker remembers {decisions:,} decisions.")
    click.echo(f"The history was sound each time, and holds all {len(acknowledged):,} lessons.")


if __name__ == "__main__":
    main()
