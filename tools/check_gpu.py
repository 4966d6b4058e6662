"""Test and time edge on this machine's GPU, and write one report that you can send us.

It runs `edge doctor` and the GPU tests, trains a model in FP16, finds the objects of a video on the
GPU and on the CPU, and times one camera and eight. By default the photos, the video and the
backbone are generated, so it needs no network. The report holds no picture.

The status is 0 if all passed, 1 if a step failed, and 2 if there is no GPU to test.
"""

import json
import platform
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import click

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from edge import __version__  # noqa: E402
from edge.runtime.device import GpuUnavailableError, find_gpu  # noqa: E402

SPEED_TARGETS = {1: 1.5, 8: 4.0}  # For each number of cameras, as a multiple of the plain loop.
LEAST_AGREEMENT = 0.9  # FP16 rounds otherwise on a GPU, which may change a close decision.
STEP_LIMIT_S = 3 * 3600  # A Jetson builds slowly, but a step that hangs must not cost the report.
TEST_MODULES = ("pytest", "pytest_timeout", "hypothesis")
COLOURS_BGR = {"red": (40, 40, 220), "green": (40, 200, 40), "blue": (220, 80, 40)}
BELT_GREY, THING_PX, FRAMES_A_THING = 110, 72, 50


class Report:
    """Each step's output goes to the file as it comes, and its verdict to the terminal too."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.verdicts: list[str] = []

    def write(self, text: str) -> None:
        print(text, file=self._file, flush=True)

    def judge(self, verdict: str, text: str) -> None:
        self.verdicts.append(f"{verdict:<7} {text}")
        click.echo(self.verdicts[-1])

    def run(self, title: str, *arguments: object) -> bool:
        """Run a Python module as one step, and say whether it succeeded."""
        command = [sys.executable, "-m", *map(str, arguments)]
        self.write(f"\n### {title}\n$ python {' '.join(command[1:])}")
        click.echo(f"...     {title}")
        started_s = time.monotonic()
        streams = {"stdout": self._file, "stderr": subprocess.STDOUT}
        try:
            status = subprocess.run(command, cwd=ROOT, timeout=STEP_LIMIT_S, **streams).returncode
        except subprocess.TimeoutExpired:
            status = None
        self.judge(
            "ok" if status == 0 else "FAIL", f"{title} ({time.monotonic() - started_s:.0f} s)"
        )
        return status == 0


def generate(work: Path) -> dict[str, Path]:
    """Photos of coloured discs, a video of twelve on a belt, and an untrained ResNet-18."""
    import av
    import cv2
    import numpy as np

    from tests.support.models import resnet18

    random = np.random.default_rng(0)

    def belt(size: tuple[int, int], centre: tuple[int, int], colour: str) -> np.ndarray:
        picture = np.full((*size, 3), BELT_GREY, np.uint8)
        return cv2.circle(picture, centre, THING_PX // 2, COLOURS_BGR[colour], cv2.FILLED)

    for colour in COLOURS_BGR:
        (folder := work / "photos" / colour).mkdir(parents=True)
        for number in range(8):
            side = int(random.integers(THING_PX, 2 * THING_PX))
            centre = tuple(random.integers(-8, 9, 2) + side // 2)
            cv2.imwrite(str(folder / f"{number}.png"), belt((side, side), centre, colour))
    with av.open(work / "belt.mp4", "w") as video:
        stream = video.add_stream("h264", 25, width=640, height=360)
        for colour in [*COLOURS_BGR] * 4:
            for x in np.linspace(-3 * THING_PX, 640 + THING_PX, FRAMES_A_THING, dtype=int):
                frame = av.VideoFrame.from_ndarray(belt((360, 640), (x, 180), colour), "bgr24")
                video.mux(stream.encode(frame))
        video.mux(stream.encode())
    backbone = resnet18(work / "resnet18.onnx", size=224)
    return {"photos": work / "photos", "video": work / "belt.mp4", "backbone": backbone}


def main_job(report: Report, work: Path, backend: str, video: Path) -> None:
    """The same objects must be found on `backend` and on the CPU, and be named alike."""
    labels = []
    for number, name in enumerate((backend, "onnxruntime")):
        events = work / f"events-{number}.jsonl"
        options = "--model", work / "model", "--source", video, "--backend", name
        step = "edge", "run", *options, "--gate", "objects", "--output", events
        if not report.run(f"Find the objects, on {name}", *step):
            return
        labels.append([json.loads(x)["label"] for x in events.read_text("utf-8").splitlines()])
    found, expected = labels
    same = sum(ours == theirs for ours, theirs in zip(found, expected, strict=False))
    agrees = len(found) == len(expected) > 0 and same >= LEAST_AGREEMENT * len(expected)
    text = f"{len(found)} objects; {same} are named as the CPU names its {len(expected)}"
    report.judge("ok" if agrees else "FAIL", text)


def benchmarks(report: Report, work: Path, backend: str, video: Path, frames: int) -> None:
    for cameras, target in SPEED_TARGETS.items():
        figures = work / f"bench-{cameras}.json"
        options = "--model", work / "model", "--source", video, "--backend", backend
        timing = "--gate", "off", "--frames", frames, "--rounds", 3, "--cameras", cameras
        if report.run(
            f"Time --cameras {cameras}", "edge", "bench", *options, *timing, "--json", figures
        ):
            ratio = json.loads(figures.read_text())["loops"]["plain loop"]["edge_speed_ratio"]
            text = f"{ratio:.2f} times the plain loop, where a GPU's target is {target:g}"
            report.judge("ok" if ratio >= target else "slow", text)


def check(report: Report, backend: str, frames: int, given: dict[str, object]) -> int:
    report.run("Check the machine", "edge", "doctor")
    if backend == "onnxruntime":
        report.judge("note", "This is a rehearsal on the CPU. It says nothing of a GPU.")
    else:
        try:
            report.judge("ok", str(find_gpu()))
        except GpuUnavailableError as error:
            report.judge("no GPU", f"Nothing more was tested. {error}")
            return 2
        if all(map(find_spec, TEST_MODULES)):
            report.run(
                "Run the GPU tests", "pytest", "-q", "-m", "gpu", "tests/runtime", "tests/bench"
            )
        else:
            report.judge(
                "FAIL", "The GPU tests need `pip install pytest pytest-timeout hypothesis`."
            )
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        inputs = generate(work) | {name: value for name, value in given.items() if value}
        options = "--backbone", inputs["backbone"], "--precision", "fp16", "--backend", backend
        if report.run("Train", "edge", "train", inputs["photos"], *options, "-o", work / "model"):
            main_job(report, work, backend, inputs["video"])
            benchmarks(report, work, backend, inputs["video"], frames)
    return int(any(verdict.startswith("FAIL") for verdict in report.verdicts))


@click.command("check_gpu.sh", help=__doc__)
@click.option(
    "--photos", type=click.Path(True, file_okay=False, resolve_path=True), help="Your own."
)
@click.option("--video", type=click.Path(True, dir_okay=False, resolve_path=True), help="Your own.")
@click.option("--backbone", help="As for `edge train`, such as facebook/dinov2-small.")
@click.option("--frames", type=click.IntRange(2), default=300, help="In each timed round.")
@click.option("--rehearse", is_flag=True, help="Run the same steps on the CPU, with no GPU.")
@click.option("-o", "--out", type=click.Path(dir_okay=False), help="The report, a new file.")
def main(out: str | None, rehearse: bool, frames: int, **given: str | None) -> None:
    if given["backbone"] and Path(given["backbone"]).exists():
        given["backbone"] = str(Path(given["backbone"]).resolve())
    path = Path(out or time.strftime("gpu-report-%Y%m%d-%H%M%S.txt"))
    try:
        file = path.open("x", encoding="utf-8")
    except OSError as error:
        raise click.UsageError(f"Cannot write {path}: {error.strerror}.") from error
    with file:
        report = Report(file)
        report.write(f"edge {__version__} on {platform.platform()}, {time.strftime('%Y-%m-%d')}")
        try:
            status = check(report, "onnxruntime" if rehearse else "tensorrt", frames, given)
        finally:
            report.write("\n".join(["\n### Summary", *report.verdicts]))
            click.echo(f"The report is {path}.")
    sys.exit(status)


if __name__ == "__main__":
    main(prog_name="tools/check_gpu.sh")
