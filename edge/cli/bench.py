"""`edge bench`"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from edge.cli.options import PATH, loop_options
from edge.core.limits import MAX_CAMERAS, MAX_LESSONS

COLUMNS = {
    "frames_per_s": "Frames/s",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
    "edge_speed_ratio": "edge's speed ÷ this",
    "ratio_lower_quartile": "Quartiles",
    "ratio_upper_quartile": "",
}


@click.command()
@loop_options
@click.option(
    "--frames", type=click.IntRange(2), default=200, show_default=True, help="In each round."
)
@click.option(
    "--rounds", type=click.IntRange(1), default=5, show_default=True, help="For each loop."
)
@click.option("--realtime", is_flag=True, help="Play a video at its own pace, as a live source.")
@click.option(
    "--cameras", type=click.IntRange(1, MAX_CAMERAS), default=1, help="Copies of the source."
)
@click.option(
    "--lessons",
    type=click.IntRange(0, MAX_LESSONS),
    default=0,
    help="Also time the loop after this many made-up lessons over 200 classes.",
)
@click.option("--json", "json_file", type=PATH, metavar="FILE", help="Also write the figures here.")
@click.option("--force", is_flag=True, help="Replace the --json file if it exists.")
def command(
    config_file: Path | None,
    frames: int,
    rounds: int,
    realtime: bool,
    cameras: int,
    lessons: int,
    json_file: Path | None,
    force: bool,
    **flags: Any,
) -> None:
    """Time edge beside the model alone and a plain loop.

    Of CONFIG it uses the model, the first camera and the tracker. No output or state is written.
    With `--model none`, a model that costs almost nothing shows the most that this host can feed.
    """
    started_s = time.perf_counter()
    from edge.bench.comparison import compare
    from edge.config.loading import load_config
    from edge.core.storage import check_absent, check_writable

    if json_file:
        check_absent(json_file, force)
        check_writable(json_file)
    with TemporaryDirectory() as scratch:
        if str(flags["model"]).casefold() == "none":
            flags["model"] = _free_model(Path(scratch))
        config = load_config(config_file, **flags)
        figures = compare(config, frames, rounds, realtime, started_s, lessons, cameras)
    click.echo(_describe(figures))
    if json_file:
        json_file.write_text(json.dumps(figures, indent=2) + "\n", encoding="utf-8")


def _free_model(scratch: Path) -> Path:
    from edge.bench.free_model import LABELS, write_free_model
    from edge.training.export import export

    write_free_model(scratch / "free.onnx")
    export(scratch / "free.onnx", scratch / "model", LABELS, build_engine=False)
    return scratch / "model"


def _describe(figures: dict[str, Any]) -> str:
    from tabulate import tabulate

    loops = [[name, *map(loop.get, COLUMNS)] for name, loop in figures["loops"].items()]
    heading = (
        "{backend}, {precision}, {size[0]}×{size[1]} px, method {method}, gate {0}: "
        "{rounds} rounds of {frames} frames"
    )
    footing = "Peak memory {peak_memory_mb:.0f} MB. Start-up to first frame {startup_s:.1f} s."
    if "lessons" in figures:
        footing += " With {lessons:,} lessons, one more takes effect in {lesson_ms:.0f} ms."
    gate = ("objects" if figures["objects"] else "on") if figures["gate"] else "off"
    return "\n\n".join(
        [
            heading.format(gate, **figures),
            tabulate(
                loops, ["Loop", *COLUMNS.values()], floatfmt=("", ".1f", ".2f", ".2f", *[".3f"] * 3)
            ),
            tabulate(
                figures["stage_ms_per_frame"].items(), ["Stage", "ms a frame"], floatfmt=".3f"
            ),
            footing.format(**figures),
        ]
    )
