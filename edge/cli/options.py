"""The arguments that `edge run` and `edge bench` share. The config's schema checks their values."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)

_LOOP_OPTIONS = (
    click.argument("config_file", metavar="[CONFIG]", type=PATH, required=False),
    click.option("--model", type=PATH, metavar="DIR", help="A folder that `edge export` wrote."),
    click.option(
        "--source",
        metavar="URI",
        help="A camera (0, /dev/video0, csi://0, rtsp://, http://, a GStreamer pipeline), "
        "a video, a photo or a folder of photos.",
    ),
    click.option("--backend", metavar="auto|tensorrt|onnxruntime", help="[default: auto]"),
    click.option("--threads", metavar="N", help="For ONNX Runtime. [default: one a core]"),
    click.option("--method", metavar="M", help="auto (default), none, naive, inverse, qp or em."),
    click.option(
        "--window",
        metavar="N",
        help="The longest memory, in decisions or as 90s, 15m, 12h. [default: 1000]",
    ),
    click.option("--solve-every", metavar="N", help="Decisions, or a duration. [default: 20]"),
    click.option(
        "--gate",
        metavar="on|off|objects",
        help="An event a visit, of the whole region (default); an event a frame; "
        "or an event for each object, cut out by itself.",
    ),
)


def loop_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_LOOP_OPTIONS):
        command = option(command)
    return command
