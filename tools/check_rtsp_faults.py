"""Break a real RTSP camera again and again under `edge run`, and time each recovery.

It passes if events resume within 10 s each time, none comes while the camera is away, threads
and open files stay level, and the password is in no output. A history is kept, and an event is
named before each fault. Needs mediamtx, ffmpeg and the `test` extra.
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

import click
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.models import colour_model
from tests.support.rtsp import PASSWORD, PASSWORD_PIECES, RtspCamera
from tests.support.runs import ask, running, teach
from tests.support.servers import free_port, wait_for

FAULTS = {
    "server killed": RtspCamera.kill,
    "server frozen": RtspCamera.freeze,
    "camera restarted": RtspCamera.stop_publishing,
    "camera frozen": RtspCamera.freeze_publisher,
}
VISITS = (  # a red square, for one second in every three
    "color=gray:size=160x120:rate=10,"
    "drawbox=50:30:60:60:red:fill:enable='gte(mod(t,3),2)',noise=alls=6:allf=t"
)
AWAY_S = (2, 14)  # from less than the watchdog's limit to more than the server's own
IN_FLIGHT_S = 1.5  # for the frames read before the fault to reach the file
WORKING_S = 1.0
RESUME_LIMIT_S = 10.0
COLUMNS = ("Fault", "Away s", "Events while away", "Resumed after s", "Threads", "Open files")


def suffer(camera: RtspCamera, fault: str, away_s: float, events: Path, pid: int) -> list:
    def count() -> int:
        return events.read_bytes().count(b"\n")

    FAULTS[fault](camera)
    time.sleep(IN_FLIGHT_S)
    before = count()
    time.sleep(away_s - IN_FLIGHT_S)
    at_return, returned_s = count(), time.monotonic()
    camera.serve_until(lambda: count() > at_return)
    resumed_s = time.monotonic() - returned_s
    time.sleep(WORKING_S)
    held = [len(list(Path(f"/proc/{pid}/{part}").iterdir())) for part in ("task", "fd")]
    return [fault, away_s, at_return - before, resumed_s, *held]


def run_through(faults: int, seed: int, gate: str, folder: Path) -> tuple[list[list], str]:
    """A row for each fault, and everything that the run printed, served or wrote."""
    rng, port, rows = random.Random(seed), free_port(), []
    events, printed = folder / "events.jsonl", folder / "printed.txt"
    colour_model(folder / "model")
    with RtspCamera(folder, VISITS) as camera, printed.open("w") as log:
        (folder / "edge.yaml").write_text(
            f"model: model\nsource: {camera.url('${CAMERA_PASSWORD}')}\ngate: {gate}\n"
            f"output: {events.name}\nhistory: history\nweb: 127.0.0.1:{port}\n"
        )
        environment = os.environ | {"CAMERA_PASSWORD": PASSWORD}
        with running("run", folder / "edge.yaml", stdout=log, env=environment) as run:
            camera.serve_until(lambda: events.exists() and events.stat().st_size)
            for number in range(faults):
                latest = wait_for(lambda: ask(port, "/events?limit=1")[1]["events"])[0]
                assert teach(port, latest["id"], "a square") == 200, "the lesson was refused"
                fault = list(FAULTS)[number % len(FAULTS)]
                rows.append(suffer(camera, fault, rng.uniform(*AWAY_S), events, run.pid))
                click.echo(f"{number + 1}: {fault}, back in {rows[-1][3]:.1f} s", err=True)
            pages = [urlopen(f"http://127.0.0.1:{port}/{p}").read() for p in ("status", "metrics")]
            run.terminate()
            assert run.wait() == 0, printed.read_text()
    written = [file.read_bytes() for file in (printed, events, *(folder / "history").iterdir())]
    return rows, b"".join(pages + written).decode(errors="replace")


@click.command(help=__doc__)
@click.option("--faults", default=20)
@click.option("--seed", default=0)
@click.option("--gate", type=click.Choice(["on", "off", "objects"]), default="off")
def main(faults: int, seed: int, gate: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows, output = run_through(faults, seed, gate, Path(scratch))
    click.echo(tabulate(rows, COLUMNS, floatfmt=".1f"))
    _, _, while_away, resumed_s, threads, files = zip(*rows, strict=True)
    checks = {
        f"Every recovery took under {RESUME_LIMIT_S:.0f} s": max(resumed_s) < RESUME_LIMIT_S,
        "No event came while the camera was away": not any(while_away),
        "Threads and open files are level": threads[-1] <= threads[0] and files[-1] <= files[0],
        "The password is in no output": not any(piece in output for piece in PASSWORD_PIECES),
    }
    for check, passed in checks.items():
        click.echo(f"{check}: {'yes' if passed else 'NO'}")
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
