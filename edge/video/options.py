"""What can be asked of a local camera, as in `csi://0?width=1280&height=720&fps=30&flip=180`."""

from dataclasses import dataclass
from urllib.parse import parse_qsl

from edge.core.errors import InputError, suggest

# The largest of each, well above any camera's.
LIMITS = {"width": 16_384, "height": 16_384, "fps": 1_000}
# The values are those of nvvidconv's `flip-method`. Left and right are quarter turns.
FLIPS = {"none": 0, "left": 1, "180": 2, "right": 3, "horizontal": 4, "vertical": 6}


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the camera."""

    width: int | None = None
    height: int | None = None
    fps: int | None = None
    flip_method: int = 0

    @classmethod
    def parse(cls, query: str, *, can_flip: bool) -> "Options":
        known = [*LIMITS, "flip"] if can_flip else [*LIMITS]
        typed: dict[str, str] = {}
        for name, value in parse_qsl(query.lower(), keep_blank_values=True):
            if name not in known:
                hint = suggest(name, known) or f" It takes {', '.join(known)}."
                raise InputError(f"This camera has no option {name!r}.{hint}")
            if name in typed:
                raise InputError(f"The camera option {name!r} is given twice.")
            typed[name] = value.strip()
        if ("width" in typed) != ("height" in typed):
            raise InputError("Give the camera both a width and a height, or neither.")
        flip = typed.pop("flip", "none")
        if flip not in FLIPS:
            raise InputError(f"The camera's flip is one of {', '.join(FLIPS)}, not {flip!r}.")
        numbers = {name: _number(name, value) for name, value in typed.items()}
        return cls(**numbers, flip_method=FLIPS[flip])


def _number(name: str, value: str) -> int:
    if not (value.isdecimal() and 1 <= float(value) <= LIMITS[name]):
        raise InputError(
            f"The camera's {name} is a whole number from 1 to {LIMITS[name]:,}, not {value!r}."
        )
    return int(value)
