"""Time `POST /classify` with a live loopback camera, and see what a bad webhook costs the loop.

The camera streams VIDEO's frames as Motion JPEG. The median answer must come within two frame
intervals and 50 ms. Then every frame is an event, and a webhook's receiver is away for a minute or
never answers. Neither may cost frames, and the first must get every event in order.
"""

import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from pathlib import Path

import click
import cv2
import numpy as np
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.video.sources import open_source
from tests.support.receiver import Receiver
from tests.support.runs import ask, read_events, running
from tests.support.servers import free_port, listening, wait_for

REQUESTS = 100
ALLOWANCE_S = 0.05
DROPPED_SHARE = 0.01  # A busy machine drops this many more frames by chance.


@contextmanager
def camera(video: str, rate: int) -> Iterator[str]:
    frames = islice(open_source(video).frames(), 100)
    jpegs = [cv2.imencode(".jpg", frame.picture)[1].tobytes() for frame in frames]

    class Stream(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace\r\n\r\n")
            with suppress(OSError):
                for jpeg in cycle(jpegs):
                    time.sleep(-time.monotonic() % (1 / rate))
                    self.wfile.write(b"--frame\r\n\r\n" + jpeg)

    with ThreadingHTTPServer(("127.0.0.1", 0), Stream) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@contextmanager
def serving(model: str, source: str, *flags: object) -> Iterator[int]:
    port = free_port()
    with tempfile.TemporaryDirectory() as history:
        options = "--model", model, "--source", source, "--web", port, "--history", history
        with running("run", *options, *flags):
            wait_for(lambda: listening(port) and counts(port)["connected"])
            yield port


def counts(port: int) -> dict:
    return ask(port, "/status")[1]["cameras"][0]


def answer_times_s(model: str, source: str, rate: int) -> list[float]:
    times_s = []
    with serving(model, source, "--gate", "request") as port:
        for pause in np.random.default_rng(0).uniform(1, 2, REQUESTS):
            time.sleep(pause / rate)
            started_s = time.perf_counter()
            assert ask(port, "/classify", "POST")[0] == 200
            times_s.append(time.perf_counter() - started_s)
    return times_s


def webhooks(model: str, source: str, away_s: float) -> tuple[dict[str, dict], bool]:
    """The three runs go side by side, so that a busy machine costs them alike."""
    with (
        Receiver() as away,
        Receiver(*[None] * 1000) as deaf,
        tempfile.TemporaryDirectory() as work,
    ):
        deaf.start()
        log, every_frame = Path(work, "events.jsonl"), ("--gate", "off", "--threads", 1)
        with (
            serving(model, source, *every_frame) as plain,
            serving(model, source, *every_frame, "--webhook", deaf.url) as to_deaf,
            serving(model, source, *every_frame, "--webhook", away.url, "--output", log) as to_away,
        ):
            ports = {"No webhook": plain, "Never answers": to_deaf, "Away": to_away}
            before = {name: counts(port) for name, port in ports.items()}
            time.sleep(away_s)
            during = {
                name: {key: counts(port)[key] - before[name][key] for key in ("frames", "dropped")}
                for name, port in ports.items()
            }
            owed = [event["id"] for event in read_events(log)]
            away.start()
            wait_for(lambda: len(away.posts) >= len(owed), timeout_s=120)
    return during, [event["id"] for event in away.events[: len(owed)]] == owed


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True))
@click.argument("video", type=click.Path(exists=True))
@click.option("--rate", default=15, show_default=True, help="The camera's frames a second.")
@click.option("--away", "away_s", default=60.0, show_default=True, help="In seconds.")
def main(model: str, video: str, rate: int, away_s: float) -> None:
    with camera(video, rate) as source:
        times_s = answer_times_s(model, source, rate)
        during, in_order = webhooks(model, source, away_s)
    median_s, limit_s = statistics.median(times_s), 2 / rate + ALLOWANCE_S
    click.echo(
        f"POST /classify: median {median_s * 1e3:.0f} ms, slowest {max(times_s) * 1e3:.0f} ms. "
        f"The limit is {limit_s * 1e3:.0f} ms."
    )
    rows = [[name, x["frames"], x["dropped"]] for name, x in during.items()]
    click.echo(tabulate(rows, ["Receiver", "Frames", "Dropped"]))
    click.echo(f"The one that was away got every event in order: {'yes' if in_order else 'NO'}.")
    most_dropped = rows[0][2] + DROPPED_SHARE * rows[0][1]
    is_met = median_s <= limit_s and in_order and all(row[2] <= most_dropped for row in rows)
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
