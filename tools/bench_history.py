"""Time a history of a million events, and count the bytes that each event writes to the disk.

A year of events from 4 cameras and 50 classes is inserted directly, without pictures or scores.
Then real events, with a crop, 1,000 logits and 512 features, are added while queries run.
"""

import statistics
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click
import numpy as np
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.core.lessons import Observation
from edge.store.history import Filter, History, Model, queries, rows
from tests.support.events import make_event
from tests.support.history import running_site
from tests.support.models import colour_model
from tests.support.runs import RED, ask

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


def fill(folder: Path, count: int) -> None:
    rng, usual = np.random.default_rng(0), rows.event_row(make_event(labels=LABELS))
    shares = 1 / np.arange(1, 51)
    drawn = zip(
        np.sort(time.time() - YEAR_S * rng.random(count)).tolist(),
        rng.choice(50, count, p=shares / shares.sum()).tolist(),
        rng.integers(4, size=count).tolist(),
        (rng.random(count) < 0.1).tolist(),
        strict=True,
    )
    made = (
        (
            str(uuid.uuid4()),
            f"c{camera}",
            at,
            int(at // 3600),
            at,
            LABELS[k],
            0.7,
            doubt,
            usual.fields,
        )
        for at, k, camera, doubt in drawn
    )
    with closing(History(folder)) as history, history.database.writing() as connection:
        connection.execute("PRAGMA cache_size = -400000")
        columns = ", ".join(usual._fields)
        connection.executemany(f"INSERT INTO events ({columns}) VALUES (?,?,?,?,?,?,?,?,?)", made)


def bytes_written(folder: Path, events_a_commit: int, count: int = 400) -> float:
    def so_far() -> int:
        return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

    rng, before = np.random.default_rng(0), so_far()
    with closing(History(folder, Model("wide", LABELS))) as history:
        for number in range(count):
            event, (logits, shift) = (
                make_event(number % 50, labels=LABELS),
                rng.normal(size=(2, 1000)),
            )
            seen = Observation(rng.normal(size=512), logits, shift, rng.normal(size=512))
            frame = replace(event.frame, taken_at=datetime.now())
            history.add(replace(event, observation=seen, frame=frame), rng.bytes(CROP_BYTES))
            if number % events_a_commit == 0:
                history.commit()
    return (so_far() - before) / count


def median_ms(work, times: int) -> float:
    each_s = []
    for _ in range(times):
        started_s = time.perf_counter()
        work()
        each_s.append(time.perf_counter() - started_s)
    return 1000 * statistics.median(each_s)


def loop_latency_ms(site) -> float:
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
            assert sum(x["count"] for x in queries.counts(history, Filter())["labels"]) == events
        with running_site(colour_model(Path(scratch, "model")), history=folder) as site:
            assert all(ask(site.port, path)[0] == 200 for path in REQUESTS.values())
            table = [(k, median_ms(lambda x=x: ask(site.port, x), 7)) for k, x in REQUESTS.items()]
            quiet_ms, stop = loop_latency_ms(site), threading.Event()

            def keep_asking() -> None:
                while not stop.wait(0.2):
                    ask(site.port, REQUESTS["A year by day"])

            (viewer := threading.Thread(target=keep_asking)).start()
            busy_ms = loop_latency_ms(site)
            stop.set()
            viewer.join()
        click.echo(tabulate(table, [f"Over HTTP, with {events:,} events", "ms"], floatfmt=".0f"))
        click.echo(
            f"Frame to event: {quiet_ms:.2f} ms, and {busy_ms:.2f} ms while a year is counted."
        )
        for size in (1, 10):
            click.echo(f"{size} to a commit: {bytes_written(folder, size) / 1e3:.0f} kB an event.")


if __name__ == "__main__":
    main()
