"""The look that all the plots share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Blue and orange stay apart for colour-blind readers.
BLUE, ORANGE, GREY, INK = "#1f6fb2", "#d1600a", "#8a939e", "#1c2430"
WIDE_IN, NARROW_IN = 9.0, 4.0  # at which text is about 12 px high on a laptop and on a phone
STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.parse_math": False,  # a $ in a label is a dollar
    "svg.fonttype": "none",  # the browser draws the text, so labels in any script show
    "svg.hashsalt": "edge",  # the same plot gives the same bytes
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


@contextmanager
def styled() -> Iterator[None]:
    """Plots are made and rendered inside this."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "(Glyph .* missing|Matplotlib currently does not support)"
        )
        yield


def new_plot(width_in: float, height_in: float) -> tuple[Figure, Axes]:
    figure = Figure((width_in, height_in))
    return figure, figure.add_subplot()


def render(figure: Figure, kind: str, keywords: str = "") -> bytes:
    """The figure as the bytes of a png, svg or pdf file."""
    file = io.BytesIO()
    metadata: dict[str, Any] = {"Keywords": keywords}
    if kind == "svg":
        metadata["Date"] = None  # so that the same plot gives the same bytes
    figure.savefig(file, format=kind, dpi=120, metadata=metadata)
    return file.getvalue()
