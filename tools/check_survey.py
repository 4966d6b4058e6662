"""Read a survey of many stations with `edge run --card --camera-folders`, and kill it halfway.

It passes if progress is shown, if time and memory grow no faster than the photos, and if the
reading after the kill decodes only what is left and ends with the right count at every station.
The stations' bursts all fall in the same seconds. Needs the `test` extra.
"""

import csv
import os
import pty
import re
import signal
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import click
import numpy as np
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.models import colour_model
from tests.support.runs import edge, running, write_dated

BURST = 4
COLOURS = ("blue", "green", "red")  # These are in the order of a BGR pixel.
MAX_COST_RATIO = 1.3  # This allows for noise. Were the time quadratic, the ratio would be 5.
MAX_KB_A_PHOTO = 4.0  # A decoded photo of this survey is 9 kB, so keeping each would show.
PROGRESS = re.compile(r"([0-9,]+) of [0-9,]+ frames")


@dataclass
class Reading:
    cpu_s: float
    peak_mb: float
    updates: int  # The status line showed progress this many times.
    events: int


def make_survey(folder: Path, stations: int, photos: int) -> Counter[tuple[str, str]]:
    """Returns the true number of visits of each colour at each station."""
    rng, truth = np.random.default_rng(0), Counter[tuple[str, str]]()
    for station in (f"station {number}" for number in range(stations)):
        for burst in range(max(photos // stations // BURST, 1)):
            pixel, channel = rng.integers(0, 60, 3), rng.integers(3)
            pixel[channel] = 200
            truth[station, COLOURS[channel]] += 1
            for shot in range(BURST):
                taken = datetime(2026, 5, 3) + timedelta(hours=burst, seconds=shot)
                path = folder / station / f"DCIM/100MEDIA/IMG_{BURST * burst + shot + 1:04}.JPG"
                write_dated(path, tuple(pixel), f"{taken:%Y:%m:%d %H:%M:%S}")
    return truth


def read(model: Path, survey: Path, history: Path, kill_at_frames: float = np.inf) -> Reading:
    """One run on a terminal, where it prints its events and keeps a status line."""
    options = "--card", "--camera-folders", "--threads", 1, "--history", history
    screen, terminal = pty.openpty()
    pieces, updates, peak_mb = [], 0, 0.0
    with running("run", "--model", model, "--source", survey, *options, stdout=terminal) as run:
        os.close(terminal)
        with suppress(OSError):  # A terminal reports its end as an error.
            while text := os.read(screen, 2**16).decode(errors="replace"):
                pieces.append(text)
                peak_mb = max(peak_mb, peak_so_far_mb(run.pid))
                for frames in PROGRESS.findall(text):
                    updates += 1
                    if int(frames.replace(",", "")) >= kill_at_frames:
                        os.kill(run.pid, signal.SIGKILL)
        _, status, usage = os.wait4(run.pid, 0)
    os.close(screen)
    shown = "".join(pieces)
    if status and kill_at_frames == np.inf:
        raise click.ClickException(f"The run failed:\n{shown[-2000:]}")
    return Reading(usage.ru_utime + usage.ru_stime, peak_mb, updates, shown.count(".JPG  "))


def peak_so_far_mb(pid: int) -> float:
    """The peak that `wait4` reports would include this process, from which the run was forked."""
    found = re.search(r"VmHWM:\s*([0-9]+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0


def counts(history: Path) -> Counter[tuple[str, str]]:
    table = edge("history", history, "--by", "camera", "--format", "csv").splitlines()
    rows = list(csv.DictReader(table))
    return Counter({(x["camera"], colour): int(x[colour]) for x in rows for colour in COLOURS})


@click.command(help=__doc__)
@click.option("--stations", default=20, show_default=True)
@click.option("--photos", default=20_000, show_default=True)
def main(stations: int, photos: int) -> None:
    sizes, readings = (stations * BURST, photos // 4, photos), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model = colour_model(folder / "model")
        for size in sizes:
            truth = make_survey(survey := folder / f"survey-{size}", stations, size)
            readings.append(read(model, survey, whole := folder / f"history-{size}"))
        read(model, survey, resumed := folder / "resumed", kill_at_frames=photos / 2)
        kept = counts(resumed).total()
        after_kill, again = read(model, survey, resumed), read(model, survey, resumed)
        is_right = counts(whole) == counts(resumed) == truth

    start, quarter, full = readings
    names = [*(f"{size:,} photos" for size in sizes), "After the kill", "Once more"]
    rows = zip(names, (*readings, after_kill, again), strict=True)
    table = [[name, x.events, x.cpu_s, x.peak_mb] for name, x in rows]
    click.echo(tabulate(table, ["Reading", "Events", "CPU s", "Peak MB"], floatfmt=".1f"))
    costs_ms = [
        1000 * (x.cpu_s - start.cpu_s) / n for x, n in ((quarter, sizes[1]), (full, photos))
    ]
    kb_a_photo = 1024 * (full.peak_mb - quarter.peak_mb) / (photos - sizes[1])
    click.echo(
        f"A photo costs {costs_ms[0]:.2f} ms and then {costs_ms[1]:.2f} ms, and {kb_a_photo:.1f} "
        f"kB. The kill left {kept:,} of {truth.total():,} events."
    )
    checks = {
        "progress is shown": full.updates > 1,
        "time grows no faster than the photos": costs_ms[1] <= MAX_COST_RATIO * costs_ms[0],
        "memory holds no photo": kb_a_photo <= MAX_KB_A_PHOTO,
        "the kill came midway": 0 < kept < truth.total(),
        "it goes on where it was": (after_kill.events, again.events) == (truth.total() - kept, 0),
        "every station's counts are right": is_right,
    }
    if failed := [name for name, passed in checks.items() if not passed]:
        raise click.ClickException(f"It is not so that {', or that '.join(failed)}.")
    click.echo("Nothing was lost or counted twice.")


if __name__ == "__main__":
    main()
