"""Measure a run's peak memory with several live 4K cameras and an output that is stuck.

VIDEO is enlarged to 4K H.264, and each camera is a loopback stream of it. The events go to a pipe
that nobody reads, and the history, snapshots and page are on. Needs ffmpeg and the `test` extra.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from fcntl import F_SETPIPE_SZ, fcntl
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from edge.bench.free_model import LABELS, write_free_model
from edge.training.export import export
from tests.support.runs import ask, running
from tests.support.servers import free_port, listening, program, wait_for

LIMIT_MB = 1_000
PIPE_BYTES = 4_096
CLIP_S = 10


def stream(clip: Path, port: int, stack: ExitStack) -> str:
    address = f"tcp://127.0.0.1:{port}"
    command = ["-re", "-stream_loop", "-1", "-i", clip, "-c", "copy", "-f", "mpegts"]
    server = subprocess.Popen([program("ffmpeg"), "-v", "quiet", *command, f"{address}?listen"])
    stack.callback(server.wait)
    stack.callback(server.kill)
    return address


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True))
@click.option("--cameras", default=4, show_default=True)
@click.option("--gate", type=click.Choice(["on", "off", "objects"]), default="objects")
@click.option("--rate", default=10, show_default=True, help="Frames a second, for each camera.")
@click.option("--seconds", default=40, show_default=True)
def main(video: str, cameras: int, gate: str, rate: int, seconds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, port = Path(scratch), free_port()
        write_free_model(folder / "free.onnx")
        export(folder / "free.onnx", folder / "model", LABELS)
        enlarge = ["-t", str(CLIP_S), "-vf", f"fps={rate},scale=3840:2160", "-g", str(rate)]
        encode = ["-an", "-c:v", "libx264", "-preset", "ultrafast", clip := folder / "4k.ts"]
        subprocess.run(
            [program("ffmpeg"), "-v", "error", "-i", video, *enlarge, *encode], check=True
        )
        os.mkfifo(pipe := folder / "events")
        stack.callback(os.close, reader := os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))
        fcntl(reader, F_SETPIPE_SZ, PIPE_BYTES)
        sources = [f"--source={stream(clip, free_port(), stack)}" for _ in range(cameras)]
        (config := folder / "edge.yaml").write_text("model: model\nhistory: h\nsnapshots: s\n")
        flags = "--gate", gate, "--output", pipe, "--web", port
        run = stack.enter_context(running("run", config, *sources, *flags, stdout=None))
        wait_for(lambda: listening(port))
        time.sleep(seconds)
        status = ask(port, "/status")[1]
        facts = Path(f"/proc/{run.pid}/status").read_text()
    peak_mb = int(facts.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    frames, events = (sum(x[count] for x in status["cameras"]) for count in ("frames", "events"))
    click.echo(f"Peak memory {peak_mb:.0f} MB, after {frames:,} frames and {events:,} events.")
    sys.exit(0 if events and peak_mb < LIMIT_MB else 1)


if __name__ == "__main__":
    main()
