"""Run a small model with every output on, and see that memory, threads and files stay level.

By default every frame is an event, and a viewer polls the page and names events. Caps are small,
so that rotation and eviction run all the time. Needs mosquitto, ffmpeg and the `test` extra.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import click
import numpy as np
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.broker import Broker
from tests.support.models import colour_model
from tests.support.receiver import Receiver
from tests.support.runs import running, teach, visits, write_video
from tests.support.servers import free_port, program

CONFIG = """
model: model
source: long.avi
threads: 1
state: state
history: {{folder: history, max_mb: 10}}
save_every_s: 1
record: scores.npz
output: {{path: events.jsonl, max_mb: 1}}
snapshots: {{folder: snapshots, max_mb: 1}}
video: {{folder: video, max_mb: 10, frames_per_s: 1}}
web: 127.0.0.1:{web}
webhook: {{url: "{webhook}", labels: [blue], picture: on}}
mqtt: {{host: 127.0.0.1, port: {broker}, fleet: soak, pictures: on}}
"""
PAGES = ("status", "history", "picture.jpg", "metrics", "healthz", "counts", "events?suggestions=1")
WARM, LATE = (0.2, 0.4), (0.75, 0.95)  # shares of the run, the second before it starts to close
MEMORY_GROWTH = 0.05
FILES_IN_USE = 2  # a snapshot, a save or a request may be open at any one sample


def make_video(folder: Path, frames: int) -> None:
    clip = write_video(folder / "clip.avi", visits(900))
    loop = ["-stream_loop", "-1", "-i", clip, "-frames:v", str(frames), "-c", "copy"]
    subprocess.run([program("ffmpeg"), "-v", "error", *loop, folder / "long.avi"], check=True)


def sample(pid: int, port: int, named: list[str]) -> list[float]:
    """Frames so far, megabytes of its own, threads and open files."""
    pages = {page: urlopen(f"http://127.0.0.1:{port}/{page}", timeout=30).read() for page in PAGES}
    # Six events at most stay named, since named ones are meant to use more room as time goes by.
    if events := json.loads(pages[PAGES[-1]])["events"]:
        teach(port, events[0]["id"], random.choice(["red", "blue", "a new class"]))
        named.append(events[0]["id"])
    if len(named) > 6:
        teach(port, named.pop(0), None)
    process = Path(f"/proc/{pid}")
    facts = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return [
        json.loads(pages["status"])["cameras"][0]["frames"],
        int(facts["RssAnon"].split()[0]) / 1024,  # VmRSS would fall as libraries are paged out
        int(facts["Threads"]),
        len(list((process / "fd").iterdir())),
    ]


def soak(frames: int, gate: str) -> np.ndarray:
    samples, named, port = [], [], free_port()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Broker(scratch) as broker,
        Receiver() as receiver,
    ):
        folder = Path(scratch)
        colour_model(folder / "model")
        make_video(folder, frames)
        (folder / "edge.yaml").write_text(
            CONFIG.format(web=port, broker=broker.port, webhook=receiver.start().url)
        )
        with running("run", folder / "edge.yaml", "--gate", gate, stderr=None) as run:
            while run.poll() is None:
                with suppress(OSError, KeyError):  # it is starting or ending
                    samples.append(sample(run.pid, port, named))
                time.sleep(0.25)
            click.echo(summary := run.stdout.read())
    assert run.returncode == 0
    assert f"Frames   {frames:,} " in summary
    return np.array(samples)


@click.command(help=__doc__)
@click.option("--frames", default=1_000_000)
@click.option("--gate", type=click.Choice(["on", "off", "objects"]), default="off")
def main(frames: int, gate: str) -> None:
    samples = soak(frames, gate)
    done = samples[:, 0] / frames
    warm, late = (np.median(samples[(a <= done) & (done < b), 1:], axis=0) for a, b in (WARM, LATE))
    rows = [["after warm-up", *warm], ["near the end", *late]]
    click.echo(tabulate(rows, ["Median", "Memory MB", "Threads", "Open files"]))
    level = late <= warm + np.array([MEMORY_GROWTH * warm[0], 0, FILES_IN_USE])
    click.echo("Level." if level.all() else "NOT level.")
    sys.exit(0 if level.all() else 1)


if __name__ == "__main__":
    main()
