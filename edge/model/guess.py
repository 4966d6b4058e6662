"""Signs, which need no photo, that a model does not take ImageNet's mean and deviation."""

import operator
import re

import numpy as np
from onnx import ModelProto, numpy_helper

from edge.core.errors import InputError
from edge.model.graph import RESHAPING

ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": np.divide}
RAW_LEVELS = "--mean 0 0 0 --std 0.0039216 0.0039216 0.0039216"
CAFFE_LEVELS = "--bgr --mean 123.68 116.779 103.939 --std 1 1 1"
# Models are trained on values of about unit size around 0. So the level that a model's own scaling
# takes to 0 is a mid grey, or else it divides by between ImageNet's deviation of 58 and 255.
MID_GREY = (0.3, 0.65)
BYTE_DIVISORS = (50, 260)
# These say how far log-probabilities vary between pictures, against how far they do between
# classes. A trained ResNet-18 is above 0.45 at its own scale, and under 0.16 at a 60th of that.
UNRESPONSIVE, RESPONSIVE = 0.2, 0.4
TRAINED_SPREAD = 0.3  # An untrained model's log-probabilities differ by less between classes.
SATURATED = 2  # Inputs that are 60 times too large widen the two together by more than this.
OTHER_FRAMEWORKS = re.compile(r"(?i)tf2onnx|tflite|tensorflow|keras|caffe(?!2\b)")


def refuse_other_framework(model: ModelProto) -> None:
    """ImageNet's mean and deviation are PyTorch's custom, which these frameworks seldom follow."""
    if OTHER_FRAMEWORKS.search(model.producer_name):
        raise InputError(
            f"The model comes from {model.producer_name}, and does not say what pixels it takes. "
            "Give --mean 0.5 0.5 0.5 --std 0.5 0.5 0.5 for −1 to 1, as MobileNets and Teachable "
            f"Machine have them; --mean 0 0 0 --std 1 1 1 for 0 to 1; {RAW_LEVELS} for 0 to 255; "
            f"or {CAFFE_LEVELS} for Caffe's and Keras' ResNet-50 and VGG."
        )


def refuse_own_scaling(model: ModelProto) -> None:
    """Refuse a model whose first steps normalise the picture, which would be done twice."""
    black, white = _first_arithmetic(model)
    if not white > black:
        return
    divisor, zero = 1 / (white - black), -black / (white - black)
    if BYTE_DIVISORS[0] < divisor < BYTE_DIVISORS[1] or MID_GREY[0] < zero / 255 < MID_GREY[1]:
        taken, options = "0 to 255", RAW_LEVELS
    elif MID_GREY[0] < zero < MID_GREY[1]:
        taken, options = "0 to 1", "--mean 0 0 0 --std 1 1 1"
    else:
        return
    raise InputError(
        f"The model normalises its own input, as if that ran from {taken}. Give {options}, and "
        "--bgr if it takes blue first."
    )


def refuse_unresponsive(guessed: np.ndarray, raw: np.ndarray) -> None:
    """Refuse a model that tells pictures apart only when they run from 0 to 255.

    The arguments are its log-probabilities for the same pictures, a row each, at the two scales.
    """
    if not np.isfinite([guessed, raw]).all():
        return
    (change, spread), (raw_change, raw_spread) = _spreads(guessed), _spreads(raw)
    is_trained = spread > TRAINED_SPREAD and raw_change + raw_spread < SATURATED * (change + spread)
    if is_trained and change < UNRESPONSIVE * spread and raw_change > RESPONSIVE * raw_spread:
        raise InputError(
            "The model gives every picture nearly the same scores, unless its pixels run from 0 to "
            f"255. Give {RAW_LEVELS}; for a Caffe model, {CAFFE_LEVELS}; or whichever --mean and "
            "--std it was trained with."
        )


def _spreads(rows: np.ndarray) -> tuple[float, float]:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return float(centred.std(axis=0).mean()), float(centred.mean(axis=0).std())


def _first_arithmetic(model: ModelProto) -> np.ndarray:
    """What the model's first steps with a constant make of the inputs 0 and 1."""
    graph = model.graph
    constants = {weight.name: weight for weight in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    tensor, ends = graph.input[0].name, np.array([0.0, 1.0])
    for node in graph.node:
        if tensor not in node.input or node.op_type == "Shape":
            continue
        others = [constants.get(name) for name in node.input if name != tensor]
        if node.op_type in ARITHMETIC and others and others[0] and others[0].data_type:
            constant = numpy_helper.to_array(others[0]).astype(float).mean()
            operands = (ends if name == tensor else constant for name in node.input)
            with np.errstate(all="ignore"):
                ends = ARITHMETIC[node.op_type](*operands)  # type: ignore[operator]
        elif node.op_type not in RESHAPING | {"Cast", "Gather"}:
            break
        tensor = node.output[0]
    return ends
