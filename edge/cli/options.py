"""The arguments that several commands share."""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import click

from edge.core.records import Fit, Interpolation

PATH = click.Path(path_type=Path)
THREADS = click.option(
    "--threads", type=click.IntRange(1, 256), metavar="N", help="For the CPU. [default: one a core]"
)

_LOOP_OPTIONS = (
    click.argument("config_file", metavar="[CONFIG]", type=PATH, required=False),
    click.option("--model", type=PATH, metavar="DIR", help="From `edge train` or `edge export`."),
    click.option(
        "--source",
        metavar="URI",
        multiple=True,
        help="A camera (0, csi://0, rtsp://, http://, tcp://, udp://, a GStreamer pipeline), a "
        "video, a photo, a folder, or a quoted pattern such as '*.jpg'. Repeat it for several.",
    ),
    click.option(
        "--card",
        is_flag=True,
        default=None,
        help="Read the folder as a trail camera's card: in order of capture, with one event for "
        "each burst or clip.",
    ),
    click.option(
        "--verify-tls/--no-verify-tls",
        default=None,
        help="Whether an rtsps:// or https:// camera's certificate is checked. [default: it is]",
    ),
    click.option("--backend", metavar="auto|tensorrt|onnxruntime", help="[default: auto]"),
    click.option("--threads", metavar="N", help="For ONNX Runtime. [default: one a core]"),
    click.option("--method", metavar="M", help="auto (default), none, naive, inverse, qp or em."),
    click.option(
        "--window",
        metavar="N",
        help="How far back the site's mix is learnt from: decisions, 15m or 12h. [default: 1000]",
    ),
    click.option(
        "--solve-every", metavar="N", help="How often to solve for the mix. [default: 20]"
    ),
    click.option(
        "--gate",
        metavar="on|off|objects|request",
        help="on (default) classifies the whole region once for each thing that comes. objects "
        "cuts out each thing and classifies it by itself. off classifies every frame. request "
        "classifies only when another program asks.",
    ),
)

RGB: dict[str, Any] = {"type": float, "nargs": 3, "metavar": "R G B"}
_PREPROCESSING_OPTIONS = (
    click.option(
        "--size", type=int, metavar="N", help="Pixels a side, if the model leaves it open."
    ),
    click.option("--crop", type=float, metavar="F", help="The share of the short side to keep."),
    click.option(
        "--fit",
        type=click.Choice(get_args(Fit), case_sensitive=False),
        help="How training brought other shapes to the model's.  [default: crop]",
    ),
    click.option("--mean", **RGB, help="Subtracted from each pixel, on a scale to 1 or to 255."),
    click.option("--std", **RGB, help="What each pixel is then divided by, on the same scale."),
    click.option(
        "--bgr", is_flag=True, default=None, help="The model takes blue first, as Caffe's do."
    ),
    click.option(
        "--interpolation",
        type=click.Choice(get_args(Interpolation), case_sensitive=False),
        help="How pictures were resized in training.",
    ),
)


def _together(options: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


loop_options, preprocessing_options = _together(_LOOP_OPTIONS), _together(_PREPROCESSING_OPTIONS)


def one_of(*words: str) -> click.Choice:
    return click.Choice(words, case_sensitive=False)
