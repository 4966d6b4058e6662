"""How a model takes its picture: layout, size, colours and normalisation."""

import logging
import math
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from edge.core.errors import InputError
from edge.core.limits import MAX_MODEL_SIDE_PX
from edge.core.records import Fit, Interpolation, Preprocessing
from edge.model.folder import Channels, Guess
from edge.model.graph import RESHAPING, declared_shape

log = logging.getLogger(__name__)

Triple = tuple[float, float, float]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601, as Pillow, OpenCV and torchvision make grey
PIXEL_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8)
MAX_BATCH = 256  # the source is checked on whole batches, which must fit in memory
MIN_CROP = 0.1  # a smaller one is a region of interest, which belongs to the camera


@dataclass(frozen=True)
class InputOptions:
    """What the user, or the model's hub page, says of its preprocessing. None is unsaid."""

    size: int | None = None
    crop: float | None = None
    mean: Triple | None = None
    std: Triple | None = None
    interpolation: Interpolation | None = None
    bgr: bool | None = None
    fit: Fit | None = None
    unit_scale: bool = False  # `mean` and `std` are known to be for pixel values from 0 to 1.

    def __post_init__(self) -> None:
        if self.size is not None and not 1 <= self.size <= MAX_MODEL_SIDE_PX:
            raise InputError(f"--size must be from 1 to {MAX_MODEL_SIDE_PX}, not {self.size}.")
        if self.crop is not None and not MIN_CROP <= self.crop <= 1:
            raise InputError(
                f"--crop is the share of the short side to keep, from {MIN_CROP} to 1, "
                f"not {self.crop:g}."
            )
        if self.fit not in (None, *get_args(Fit)):
            raise InputError(f"--fit is crop, stretch or pad, not {self.fit!r}.")
        if self.fit == "pad" and self.crop not in (None, 1):
            raise InputError("--fit pad keeps the whole picture, so leave out --crop.")
        if self.mean and not self.unit_scale and not all(0 <= x <= 255 for x in self.mean):
            raise InputError("--mean takes three numbers from 0 to 1, or from 0 to 255.")
        if self.std and not all(1e-6 < value < math.inf for value in self.std):
            raise InputError("--std takes three numbers above 0.")

    def over(self, other: "InputOptions") -> "InputOptions":
        """These options, with `other`'s where they say nothing."""
        said = {name: value for name, value in vars(self).items() if value is not None}
        if self.fit in ("stretch", "pad"):
            said.setdefault("crop", 1.0)
        elif self.crop:
            said["fit"] = "crop"
        said["unit_scale"] = other.unit_scale and not (self.mean or self.std)
        return replace(other, **said)

    @property
    def is_complete(self) -> bool:
        """Whether these say enough for a model's own processor to be left aside."""
        return None not in (self.size, self.fit, self.mean, self.std)


@dataclass(frozen=True)
class PictureInput:
    """The input of a user's model, and the preprocessing that is to fill it."""

    name: str
    element_type: int
    batch: int
    channels_first: bool
    channels: Channels
    preprocessing: Preprocessing

    @property
    def takes_bytes(self) -> bool:
        return self.element_type == TensorProto.UINT8

    @property
    def shape(self) -> tuple[int, ...]:
        """For a batch of one."""
        size = self.preprocessing.height, self.preprocessing.width
        depth = 1 if self.channels == "grey" else 3
        return (1, depth, *size) if self.channels_first else (1, *size, depth)

    def guessed(self, stated: InputOptions) -> tuple[Guess, ...]:
        """The parts of the preprocessing of which neither the user nor the model said anything."""
        unsaid: dict[Guess, bool] = {
            "levels": not (stated.mean or stated.std or self.takes_bytes),
            "colours": stated.bgr is None and self.channels != "grey",
            "fit": not (stated.crop or stated.fit),
        }
        return tuple(part for part, is_unsaid in unsaid.items() if is_unsaid)

    def normalise(self, picture: np.ndarray) -> np.ndarray:
        """A BGR picture as the model takes it: in NumPy, as a check on the graph's own steps."""
        rgb = picture[..., ::-1] / 255
        mean, std = np.array(self.preprocessing.mean), np.array(self.preprocessing.std)
        if self.channels == "grey":
            values = ((rgb @ LUMA - mean.mean()) / std.mean())[..., None]
        else:
            values = ((rgb - mean) / std)[..., :: -1 if self.channels == "bgr" else 1]
        if self.takes_bytes:
            values = values.round()
        values = values.transpose(2, 0, 1) if self.channels_first else values
        return values[None].astype(helper.tensor_dtype_to_np_dtype(self.element_type), order="C")


def find_picture_input(model: ModelProto, options: InputOptions) -> PictureInput:
    if len(model.graph.input) != 1:
        names = ", ".join(repr(value.name) for value in model.graph.input[:5]) or "none"
        raise InputError(f"A classifier has one input, the picture. This model's are: {names}.")
    value = model.graph.input[0]
    shape, element_type = declared_shape(value), value.type.tensor_type.elem_type
    if len(shape) != 4 or element_type not in PIXEL_TYPES:
        raise InputError(
            f"The model's input is {helper.printable_type(value.type)}. A classifier takes floats "
            "or bytes as [batch, channels, height, width] or [batch, height, width, channels]."
        )
    channels_first = _is_channels_first(shape)
    depth, height, width = shape[1:] if channels_first else (shape[3], *shape[1:3])
    if depth == 1 and options.bgr:
        raise InputError("--bgr does not apply: the model takes grey pictures.")
    preprocessing = Preprocessing(
        *_size(height, width, options.size),
        float(options.crop or 1),
        *_normalisation(model, options),
        options.interpolation or "bilinear",
        options.fit or "crop",
    )
    channels: Channels = "grey" if depth == 1 else "bgr" if options.bgr else "rgb"
    if (batch := shape[0] or 1) > MAX_BATCH:
        raise InputError(
            f"The model takes {batch:,} pictures at once. Export it with a batch of 1."
        )
    return PictureInput(value.name, element_type, batch, channels_first, channels, preprocessing)


def first_steps(model: ModelProto) -> list[NodeProto]:
    """The nodes that first compute with the picture, after any change of its layout."""
    views, steps = {model.graph.input[0].name}, []
    for node in model.graph.node:
        if views.isdisjoint(node.input) or node.op_type == "Shape":
            continue
        if node.op_type in RESHAPING:
            views.update(node.output)
        else:
            steps.append(node)
    return steps


def _is_channels_first(shape: list[int | None]) -> bool:
    for depth in (3, 1):
        if depth in (shape[1], shape[3]):
            return shape[1] == depth
    if shape[1] is None and shape[2] == shape[3]:
        return True  # Hugging Face's exporter leaves even the channels symbolic
    sizes = ", ".join(str(size or "?") for size in shape)
    raise InputError(f"The model's input is [{sizes}]. Pictures have one or three channels.")


def _size(height: int | None, width: int | None, wanted: int | None) -> tuple[int, int]:
    if wanted and {height, width} - {None, wanted}:
        raise InputError(
            f"The model takes only {width or 'any'}×{height or 'any'} pixels. Leave out --size."
        )
    height, width = height or wanted, width or wanted
    if height is None or width is None:
        raise InputError("The model takes pictures of any size. Give --size, as it was trained.")
    if max(height, width) > MAX_MODEL_SIDE_PX:
        raise InputError(
            f"The model takes {width}×{height} pixels. The limit a side is {MAX_MODEL_SIDE_PX}."
        )
    return height, width


def _normalisation(model: ModelProto, options: InputOptions) -> tuple[Triple, Triple]:
    """The mean and deviation, for pixel values from 0 to 1."""
    if model.graph.input[0].type.tensor_type.elem_type == TensorProto.UINT8:
        if options.mean or options.std:
            raise InputError("The model takes raw bytes, so --mean and --std do not apply.")
        return _over((0, 0, 0), 1), _over((1, 1, 1), 255)
    mean, std = options.mean or IMAGENET_MEAN, options.std or IMAGENET_STD
    if options.unit_scale or max(*mean, *std) <= 1:
        return _over(mean, 1), _over(std, 1)
    if min(std) < 1 or 0 < max(mean) <= 1:
        raise InputError(
            f"The mean {mean} and the deviation {std} are on different scales. "
            "Give both --mean and --std, for pixel values from 0 to 1 or from 0 to 255."
        )
    log.info("Reading --mean and --std as for pixel values from 0 to 255.")
    return _over(mean, 255), _over(std, 255)


def _over(values: Triple, divisor: float) -> Triple:
    return values[0] / divisor, values[1] / divisor, values[2] / divisor
