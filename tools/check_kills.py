"""Kill `edge run` at random moments. Each time it must start, resume, and have lost no lesson.

State is saved 50 times a second and the log is tiny, so that kills land in saves and rotations.
Meanwhile a client names events as fast as they are acknowledged. One kill in five is aimed at a
salvage, and one in five at the upgrade of a version 1 history. Needs the `test` extra.
"""

import multiprocessing
import os
import random
import re
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from http.client import HTTPException
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path

import click
from tqdm import tqdm

sys.path.insert(0, str(ROOT := Path(__file__).resolve().parents[1]))

from edge import cli
from edge.store.history.layout import FILE_NAME, PAGE_BYTES, PARTIAL_NAME, WHOLE_NAME
from edge.store.state import SUFFIX, SavedState
from tests.support.runs import (
    ask,
    read_events,
    teach,
    visits,
    write_photos,
    write_video,
)
from tests.support.servers import wait_for

RELEASED = ROOT / "tests" / "released" / "d1e7faf"
CONFIG = """
model: model
source: visits.avi
gate: {gate}
history: {{folder: history, max_mb: 30}}
state: state
save_every_s: 0.02
output: {{path: log/events.jsonl, max_mb: 0.3}}
"""
# The released history is made larger, so that copying it takes long enough to be interrupted.
# It is also made ten years older, so that new events are the newest whatever the clock says.
ENLARGE = """
DELETE FROM settings WHERE key LIKE 'areas/%';
UPDATE events SET at = at - 87600 * 3600, hour = hour - 87600, stored_at = stored_at - 87600 * 3600;
WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 50)
INSERT INTO events (seq, id, camera, at, hour, stored_at, label, confidence, doubtful, fields)
    SELECT 100 * n + seq, n || id, camera, at, hour, stored_at, label, confidence, 0,
        json_set(fields, '$.id', n || id)
    FROM copies, events;
INSERT INTO pictures SELECT events.seq, jpeg FROM events JOIN pictures
    ON events.seq > 100 AND pictures.seq = events.seq % 100;
"""
EARLY_SHARE = 0.2  # This share of the kills in a run come during its start.
LATEST_KILL_S = 1.0
LATEST_KILL_IN_COPY_S = 0.2
VIDEO_FRAMES = 3_000
# Each run is forked with these imported, so that its early kills land in our own start-up.
PRELOADED = ["edge.cli.run", "edge.run.assembly", "edge.web.server", "edge.runtime.cpu", "av"]

Lessons = dict[str, str]


class Site:
    """A folder with a config, and the lessons that runs in it have acknowledged."""

    def __init__(self, folder: Path, gate: str, seed: int) -> None:
        self.folder, self.random = folder, random.Random(seed)
        self._numbers, self._said = count(), folder / "said.txt"
        shutil.copytree(RELEASED / "model", folder / "model")
        (folder / "edge.yaml").write_text(CONFIG.format(gate=gate))
        self.acknowledged = self.write_old_history(folder / "history")

    def write_old_history(self, folder: Path) -> Lessons:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(RELEASED / "history", folder)
        with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
            connection.executescript(ENLARGE)
        return stored_lessons(folder)[0]

    def keep_teaching(self, stop: threading.Event) -> None:
        """Name one run's events. The port is its own only from its announcement until its kill."""
        while not (found := re.search(r"127\.0\.0\.1:([0-9]+)/", self._said.read_text())):
            if stop.wait(0.01):
                return
        port = int(found[1])
        with suppress(OSError, HTTPException):  # The run has been killed.
            while not stop.wait(0.01):
                for event in ask(port, "/events?limit=3")[1]["events"]:
                    label = f"class {event['id'][-1]}"
                    if not event["taught_label"] and teach(port, event["id"], label) == 200:
                        self.acknowledged[event["id"]] = label

    def kill_run(self) -> bool:
        number = next(self._numbers)  # A video that was read before would add no events.
        write_video(self.folder / "visits.avi", visits(VIDEO_FRAMES + number, seed=number))
        state = self.folder / "state" / f"camera{SUFFIX}"
        saved_at, lessons = state.stat().st_mtime_ns, len(self.acknowledged)

        def is_under_way() -> bool:
            return state.stat().st_mtime_ns != saved_at and len(self.acknowledged) > lessons

        with self._teaching(), self._running("--web", "127.0.0.1:0") as run:
            if self.random.random() > EARLY_SHARE:
                wait_for(lambda: is_under_way() or not run.is_alive())
            time.sleep(self.random.uniform(0, LATEST_KILL_S))
            assert not run.exitcode, f"it failed before the kill: {self._said.read_text()}"
            is_hit = run.is_alive()
        check(self.folder / "history", self.acknowledged)
        assert "set aside" not in (said := self.restart(self.folder / "history")), said
        return is_hit

    def kill_salvage(self) -> bool:
        history = self.folder / "history"
        events = stored_lessons(history)[1]
        with (history / FILE_NAME).open("r+b") as file:
            file.write(bytes(PAGE_BYTES))
        is_hit = self._kill_copying(history, self.acknowledged, events)
        for aside in history.glob("*.aside-*"):
            aside.unlink()
        return is_hit

    def kill_upgrade(self) -> bool:
        lessons = self.write_old_history(history := self.folder / "old")
        return self._kill_copying(history, lessons, stored_lessons(history)[1])

    def restart(self, history: Path) -> str:
        """Run on one new photo, check what the kill left, and return what the run said."""
        with self._running_on_photo(history) as run:
            run.join()
        said = self._said.read_text()
        assert run.exitcode == 0, said
        ids = [x["id"] for file in (self.folder / "log").iterdir() for x in read_events(file)]
        assert len(ids) == len(set(ids)) > 0, "the log is empty, or repeats an event"
        assert len([*(self.folder / "state").iterdir()]) == 2, "a torn state file was left behind"
        return said

    @property
    def decisions(self) -> int:
        return SavedState.load(self.folder / "state" / f"camera{SUFFIX}").decisions

    def _kill_copying(self, history: Path, lessons: Lessons, events: int) -> bool:
        """Says whether the kill came before the new file had taken the old one's place."""

        def is_copying() -> bool:
            return (history / PARTIAL_NAME).exists() or (history / WHOLE_NAME).exists()

        with self._running_on_photo(history) as run:
            while run.is_alive() and not is_copying():
                time.sleep(0.002)
            time.sleep(self.random.uniform(0, LATEST_KILL_IN_COPY_S))
        is_hit = is_copying()
        self.restart(history)
        assert check(history, lessons) > events, "events were lost"
        return is_hit

    @contextmanager
    def _teaching(self) -> Iterator[None]:
        """Every acknowledgement has been noted when the block has ended."""
        self._said.write_text("")
        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            client = pool.submit(self.keep_teaching, stop)
            try:
                yield
            finally:
                stop.set()
            client.result()

    def _running_on_photo(self, history: Path) -> AbstractContextManager[BaseProcess]:
        shutil.rmtree(photo := self.folder / "photo", ignore_errors=True)
        write_photos(photo, [self._new_colour()])
        return self._running("--source", photo, "--history", history)

    @contextmanager
    def _running(self, *flags: object) -> Iterator[BaseProcess]:
        """`edge run` in a process of its own, which gets SIGKILL at the end of the block."""
        arguments = list(map(str, ("run", self.folder / "edge.yaml", *flags)))
        run = multiprocessing.Process(target=run_command, args=(arguments, self._said))
        run.start()
        try:
            yield run
        finally:
            run.kill()
            run.join()

    def _new_colour(self) -> tuple[int, int, int]:
        number = next(self._numbers)
        return 4 * (number % 24), 4 * (number // 24 % 24), 200


def run_command(arguments: list[str], output: Path) -> None:
    with output.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leave behind.
    cli.main(arguments)


def stored_lessons(history: Path) -> tuple[Lessons, int]:
    """The lessons of a sound file, and how many events it has."""
    with closing(sqlite3.connect(history / FILE_NAME)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        names = dict(connection.execute("SELECT id, taught_label FROM events"))
    return {event: label for event, label in names.items() if label}, len(names)


def check(history: Path, acknowledged: Lessons) -> int:
    stored, events = stored_lessons(history)
    lost = {event: (x, stored.get(event)) for event, x in acknowledged.items() - stored.items()}
    assert not lost, f"acknowledged lessons were lost or changed: {lost}"
    return events


@click.command(help=__doc__)
@click.option("--kills", default=100)
@click.option("--seed", default=0)
@click.option("--gate", type=click.Choice(["on", "off", "objects"]), default="on")
def main(kills: int, seed: int, gate: str) -> None:
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload(PRELOADED)
    hits = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(Path(scratch), gate, seed)
        site.restart(site.folder / "history")
        kinds: list[Callable[[], bool]] = [site.kill_run, site.kill_salvage, site.kill_upgrade]
        kinds += [site.kill_run] * 2
        for number in range(kills):
            kill, before = kinds[number % len(kinds)], site.decisions
            hits[kill.__name__] += kill()
            assert site.decisions > before, "the tracker did not resume"
        check(site.folder / "history", site.acknowledged)
        click.echo(f"After each of {kills} kills it started, resumed, and every line parsed.")
        click.echo(
            f"Of those, {hits['kill_run']} came during a run, {hits['kill_salvage']} during a "
            f"salvage and {hits['kill_upgrade']} during an upgrade."
        )
        click.echo(f"The tracker remembers {site.decisions:,} decisions.")
        click.echo(
            f"The history was sound each time, and holds all {len(site.acknowledged):,} lessons."
        )


if __name__ == "__main__":
    main()
