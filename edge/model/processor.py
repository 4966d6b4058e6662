"""Finding the preprocessing that gives a model the pixels that its own processor does.

Each family of models reads its settings in its own way, so the processor is run and not read.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import cast, get_args

import numpy as np
from PIL import Image

from edge.core.errors import InputError
from edge.core.records import Fit, Interpolation, Preprocessing
from edge.model.picture import MIN_CROP, InputOptions

Processor = Callable[[Image.Image], np.ndarray]  # It gives channels × height × width floats.
Prepare = Callable[[np.ndarray, Preprocessing], np.ndarray]

SEARCH_PX = 2  # A ramp of grey shows the size that a picture is resized to within this.
LEVEL_DIGITS = 5  # The processor computes in FP32, so any further digit is its rounding.
# A match is off by under 1 grey level on average, and a crop that is 2 % too tight by over 4.
TOLERANCE_LEVELS = 2.0
PATCH_PX = 8  # The test picture has hard edges this far apart, which show any shift or filter.
FIRST_SIZE = (400, 300)
ADVICE = (
    "If you know how it was trained, give --size, --fit, --mean and --std, and any --crop or --bgr."
)


def output_size(processor: Processor) -> tuple[int, int]:
    """The height and width that the processor brings every picture to."""
    wide, tall = (processor(Image.new("RGB", x)).shape for x in (FIRST_SIZE, FIRST_SIZE[::-1]))
    if wide != tall or len(wide) != 3:
        raise InputError(f"The model's processor gives pictures of no one size. {ADVICE}")
    return wide[1], wide[2]


def match_processor(processor: Processor, prepare: Prepare) -> InputOptions:
    """The options under which `prepare` and the graph do what the processor does."""
    height, width = output_size(processor)
    black, span, order = _levels(processor)

    def shown(picture: np.ndarray) -> np.ndarray:
        """What the processor shows the model, turned back into RGB levels."""
        values = processor(Image.fromarray(picture)).transpose(1, 2, 0)[..., order]
        return ((values - black) / span * 255).astype(np.float32)

    side = 2 * max(height, width)
    ramp = np.linspace(0, 255, side).round().astype(np.uint8)[:, None, None]
    middle = shown(np.tile(ramp, (1, 2 * side, 3)))[height // 4 : -height // 4, width // 2, 0]
    levels_a_row = np.polyfit(np.arange(len(middle)), middle, 1)[0]
    resized = round(np.clip(255 / max(levels_a_row, 1e-6), height, height / MIN_CROP - SEARCH_PX))
    heights = range(max(resized - SEARCH_PX, height), resized + SEARCH_PX + 1)
    crops = [_crop(height, each) for each in heights]
    shapes = [*product(("crop", "stretch"), crops), ("pad", 1.0)]
    candidates = [
        Preprocessing(height, width, crop, (0, 0, 0), (1, 1, 1), interpolation, cast(Fit, fit))
        for (fit, crop), interpolation in product(shapes, get_args(Interpolation))
    ]
    wide = _patchwork(side, 2 * side)
    tall, wanted = np.ascontiguousarray(wide.transpose(1, 0, 2)), shown(wide)
    errors = {steps: _difference(prepare(wide, steps), wanted) for steps in candidates}
    best = min(errors, key=errors.__getitem__)
    worst = max(errors[best], _difference(prepare(tall, best), shown(tall)))
    if not worst <= TOLERANCE_LEVELS:
        raise InputError(
            "The model's processor changes pictures in a way that edge cannot repeat: the nearest "
            f"match is {worst:.0f} grey levels off. {ADVICE}"
        )
    mean, std = ([float(f"{x:.{LEVEL_DIGITS}g}") + 0 for x in v] for v in (-black / span, 1 / span))
    return InputOptions(
        crop=best.crop,
        mean=(mean[0], mean[1], mean[2]),
        std=(std[0], std[1], std[2]),
        interpolation=best.interpolation,
        bgr=order[0] == 2,
        fit=best.fit,
        unit_scale=True,
    )


def _levels(processor: Processor) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """For red, green and blue: the value at 0, its rise up to 255, and the channel that has it."""

    def centre(colour: str) -> np.ndarray:
        values = processor(Image.new("RGB", FIRST_SIZE, colour))
        return values[:, values.shape[1] // 2, values.shape[2] // 2].astype(float)

    black, red, white = centre("black"), centre("red"), centre("white")
    if len(black) != 3 or not (white > black).all():
        raise InputError(f"The model's processor does not keep red, green and blue. {ADVICE}")
    order = [0, 1, 2] if red[0] > black[0] else [2, 1, 0]
    return black[order], (white - black)[order], order


def _crop(side: int, resized: int) -> float:
    """The shortest decimal under which a picture is `resized` before `side` is cut from it."""
    shares = (math.floor(side / resized * 10**n + 1e-9) / 10**n for n in range(1, 7))
    return next(share for share in shares if int(side / share) == resized)


def _patchwork(height: int, width: int) -> np.ndarray:
    shape = (height // PATCH_PX + 1, width // PATCH_PX + 1, 3)
    patches = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    return patches[np.arange(height) // PATCH_PX][:, np.arange(width) // PATCH_PX].copy()


def _difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """In grey levels. Libraries round an odd margin up or down, so a shift of 1 px is allowed."""
    rows, columns = ours.shape[0] - 1, ours.shape[1] - 1
    step = max(1, rows // 64) | 1  # A sample is enough, and an odd step meets every phase.
    sample = ours[:rows:step, :columns:step]
    shifted = (
        theirs[down : rows + down : step, across : columns + across : step]
        for down, across in product((0, 1), repeat=2)
    )
    return min(float(np.abs(sample - each).mean()) for each in shifted)
