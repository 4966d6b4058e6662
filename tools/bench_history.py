"""Time a history of a million events, and measure its wear and the memory that its lessons take.

A year of events from 4 cameras and 50 classes is inserted directly, without pictures or scores,
and is queried during a run. Then events with a crop, 1,000 logits and 512 features are added.
Last, `edge run` starts on 20,000 lessons and on 200,000, which have 100 logits and 512 features.
"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.core.lessons import Observation
from edge.core.records import Event
from edge.store.history import Filter, History, Model, counts
from edge.store.history.clock import Reading, local_time
from edge.store.history.history import INSERT_EVENT
from edge.store.history.rows import Entry, scores_row
from edge.training.export import export
from tests.support.events import make_event
from tests.support.history import Site, running_site
from tests.support.models import colour_model, resnet18
from tests.support.runs import RED, ask, edge, write_photos

YEAR_S, CROP_BYTES = 365 * 86_400, 20_000
LABELS = [f"class {index}" for index in range(1000)]
REQUESTS = {
    "The newest page": "/events",
    "A rare label at one camera": "/events?camera=c3&label=class+49",
    "A common label, half a year back": "/events?camera=c1&label=class+0&until=180d",
    "The review queue": "/events?queue=1&camera=c2",
    "A year by day": "/counts?by=day&since=365d",
    "A year by week, one camera": "/counts?by=week&camera=c1",
    "Two days by hour": "/counts?by=hour&since=2d",
}
LESSON_CLASSES, FEATURES = 100, 512
PEAK = """from edge.cli import main
main(standalone_mode=False)
print(open("/proc/self/status").read())"""


def fill(folder: Path, count: int) -> None:
    rng, usual = np.random.default_rng(0), entry(make_event(labels=LABELS)).event
    shares = 1 / np.arange(1, 51)
    drawn = zip(
        np.sort(time.time() - YEAR_S * rng.random(count)).tolist(),
        rng.choice(50, count, p=shares / shares.sum()).tolist(),
        rng.integers(4, size=count).tolist(),
        (rng.random(count) < 0.1).tolist(),
        strict=True,
    )
    made = (
        usual._replace(
            id=str(uuid.uuid4()),
            camera=f"c{camera}",
            at=at,
            local=local_time(at),
            stored_at=at,
            label=LABELS[index],
            doubtful=is_doubtful,
        )
        for at, index, camera, is_doubtful in drawn
    )
    with closing(History(folder)) as history, history.database.writing() as connection:
        connection.execute("PRAGMA cache_size = -400000")
        connection.executemany(INSERT_EVENT, made)


def entry(event: Event, jpeg: bytes | None = None) -> Entry:
    return Entry.of(event, jpeg, Reading.take(), 0)


def bytes_written(folder: Path, events_a_commit: int, count: int = 400) -> float:
    def so_far() -> int:
        return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

    def new_entry(index: int) -> Entry:
        event = make_event(index, labels=LABELS)
        seen = Observation(rng.normal(size=FEATURES), *rng.normal(size=(2, len(LABELS))))
        frame = replace(event.frame, taken_at=datetime.now())
        return entry(replace(event, observation=seen, frame=frame), rng.bytes(CROP_BYTES))

    rng, before = np.random.default_rng(0), so_far()
    with closing(History(folder, Model("wide", LABELS))) as history:
        for first in range(0, count, events_a_commit):
            history.store([new_entry(n % 50) for n in range(first, first + events_a_commit)])
    return (so_far() - before) / count


def add_lessons(folder: Path, count: int) -> None:
    """Insert named events directly. Each class has one look, so that they can be learnt."""
    rng = np.random.default_rng(0)
    looks, no_prior = rng.normal(size=(LESSON_CLASSES, FEATURES)), np.zeros(LESSON_CLASSES)
    usual = entry(make_event(labels=LABELS)).event
    with closing(History.existing(folder, writable=True)) as history:
        identity = history.model.identity
        with history.database.writing() as connection:
            for index in rng.integers(LESSON_CLASSES, size=count).tolist():
                seq = connection.execute(
                    INSERT_EVENT, usual._replace(id=str(uuid.uuid4()))
                ).lastrowid
                naming = "UPDATE events SET taught_label = ?, revision = seq WHERE seq = ?"
                connection.execute(naming, (LABELS[index], seq))
                logits = 6 * (np.arange(LESSON_CLASSES) == index) + rng.normal(size=LESSON_CLASSES)
                seen = Observation(looks[index] + rng.normal(size=FEATURES), logits, no_prior)
                row = seq, identity, *scores_row(seen)
                connection.execute("INSERT INTO scores VALUES (?, ?, 0, ?, ?, ?)", row)


def start_up_megabytes(folder: Path, lesson_counts: tuple[int, ...]) -> list[float]:
    """The peak memory of a whole run on one photo, with each count of lessons."""
    source = resnet18(folder / "net.onnx", classes=LESSON_CLASSES)
    export(source, folder / "net", LABELS[:LESSON_CLASSES])
    run = "run", "--model", folder / "net", "--history", folder / "till", "--threads", 1
    edge(*run, "--source", write_photos(folder / "first", [RED]))
    peaks = []
    for number, (before, count) in enumerate(pairwise((0, *lesson_counts))):
        add_lessons(folder / "till", count - before)
        # A child inherits its parent's peak, so it reports its own.
        arguments = map(str, (*run, "--source", write_photos(folder / f"{count}", [(number,) * 3])))
        done = subprocess.run(
            [sys.executable, "-c", PEAK, *arguments], capture_output=True, text=True
        )
        assert "Lessons in the history: 20,000." in done.stderr or count < 25_000, done.stderr
        peaks.append(int(done.stdout.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
    return peaks


def median_ms(work: Callable[[], object], times: int = 7) -> tuple[float, float]:
    """The time that the work takes, and the CPU time of all this process's threads."""
    each_s = []
    for _ in range(times):
        started_s = np.array([time.perf_counter(), time.process_time()])
        work()
        each_s.append([time.perf_counter(), time.process_time()] - started_s)
    return tuple(1000 * np.median(each_s, axis=0))


def loop_latency_ms(site: Site) -> float:
    """From a frame's capture to its event, as the median of 200."""
    each_s = []
    site.send = lambda event: (
        each_s.append(time.monotonic() - event.frame.time_s),
        site.append(event),
    )
    for _ in range(200):
        site.show_camera(RED)
    return 1000 * statistics.median(each_s)


@click.command(help=__doc__)
@click.option("--events", default=1_000_000)
def main(events: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        fill(folder := Path(scratch, "history"), events)
        with closing(History.existing(folder)) as history:
            assert counts.counts(history, Filter())["total"] == events
        with running_site(colour_model(Path(scratch, "model")), history=folder) as site:
            assert all(ask(site.port, path)[0] == 200 for path in REQUESTS.values())
            table = [(k, *median_ms(lambda x=x: ask(site.port, x))) for k, x in REQUESTS.items()]
            quiet_ms, stop = loop_latency_ms(site), threading.Event()

            def keep_asking() -> None:
                while not stop.wait(0.2):
                    ask(site.port, REQUESTS["A year by day"])

            (viewer := threading.Thread(target=keep_asking)).start()
            busy_ms = loop_latency_ms(site)
            stop.set()
            viewer.join()
        click.echo(
            tabulate(table, [f"Over HTTP, with {events:,} events", "ms", "CPU ms"], floatfmt=".0f")
        )
        click.echo(
            f"Frame to event: {quiet_ms:.2f} ms, and {busy_ms:.2f} ms while a year is counted."
        )
        for size in (1, 10):
            click.echo(f"{size} to a commit: {bytes_written(folder, size) / 1e3:.0f} kB an event.")
        few, many = start_up_megabytes(Path(scratch), (20_000, 200_000))
        click.echo(
            f"Peak memory: {few:.0f} MB with 20,000 lessons, and {many:.0f} MB with 200,000."
        )
        click.echo(f"That is {many / few:.2f} times as much.")


if __name__ == "__main__":
    main()
