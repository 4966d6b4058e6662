"""A backbone in INT8. The types in the graph are what TensorRT goes by."""

import copy
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import ModelProto, TensorProto, numpy_helper
from onnxruntime import quantization

from edge.core.errors import InputError
from edge.core.progress import track
from edge.core.records import Precision
from edge.core.sessions import open_session
from edge.model.graph import operators, refusing

Feed = dict[str, np.ndarray]

QUANTISED = {"DequantizeLinear", "QLinearConv", "ConvInteger", "MatMulInteger"}
WEIGHTED = ["Conv", "Gemm", "MatMul"]
INT8_OPTIONS = {
    # TensorRT takes only signed values with a zero point of 0, and biases left as floats.
    "ActivationSymmetric": True,
    "WeightSymmetric": True,
    "QuantizeBias": False,
    # TensorRT 8 rounds weights itself, so they stay floats, behind a Q/DQ pair.
    "AddQDQPairToWeight": True,
    # Only inputs are rounded, so a layer and the activation after it can run as one.
    "OpTypesToExcludeOutputQuantization": WEIGHTED,
    # A range is the mean of each photo's extremes: one outlier would coarsen every step.
    "CalibMovingAverage": True,
}
HEADROOMS = (1.0, 1.25, 1.5, 2.0, 3.0)  # how much wider than that mean a range may be
MAX_HEADROOM_INPUTS = 128


def own_precision(model: ModelProto) -> Precision:
    """The precision that a user's model came in."""
    if operators(model) & QUANTISED:
        return "int8"
    half = any(weight.data_type == TensorProto.FLOAT16 for weight in model.graph.initializer)
    return "fp16" if half else "fp32"


def to_int8(backbone: ModelProto, inputs: Sequence[np.ndarray]) -> ModelProto:
    """Q/DQ pairs before the weighted layers, with ranges that suit typical `inputs`."""
    layers = [node.name for node in backbone.graph.node if node.op_type in WEIGHTED]
    if not layers:
        raise InputError("The model has no convolution or matrix product to quantise.")
    feeds = [{backbone.graph.input[0].name: values} for values in inputs]
    with TemporaryDirectory() as scratch, _quietly(), refusing("The model cannot be quantised"):
        before, after = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
        onnx.save(backbone, before)
        quantization.quantize_static(
            before,
            after,
            _Reader(track(feeds, "Setting ranges")),
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=WEIGHTED,
            per_channel=True,
            # The first and last layers are small, and the most harmed by rounding.
            nodes_to_quantize=layers[1:-1] or layers[:1],
            extra_options=dict(INT8_OPTIONS),
        )
        return _with_best_headroom(onnx.load(after), backbone, feeds[:MAX_HEADROOM_INPUTS])


def _with_best_headroom(quantised: ModelProto, full: ModelProto, feeds: list[Feed]) -> ModelProto:
    """Narrow ranges clip and wide ones round coarsely. Keep whichever moves the scores least."""

    def scores(model: ModelProto) -> np.ndarray:
        session = open_session(model)
        return np.array([session.run(None, feed)[0] for feed in feeds])

    expected = scores(full)
    candidates = (_widened(quantised, factor) for factor in track(HEADROOMS, "Trying ranges"))
    return min(candidates, key=lambda model: float(np.mean((scores(model) - expected) ** 2)))


def _widened(quantised: ModelProto, factor: float) -> ModelProto:
    model = copy.deepcopy(quantised)
    weights = {tensor.name for tensor in model.graph.initializer}
    rounded = [node.input for node in model.graph.node if node.op_type == "QuantizeLinear"]
    scales = {scale for values, scale, _ in rounded if values not in weights}
    for tensor in model.graph.initializer:
        if tensor.name in scales:
            scale = np.asarray(numpy_helper.to_array(tensor) * factor, np.float32)
            tensor.CopyFrom(numpy_helper.from_array(scale, tensor.name))
    return model


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


@contextmanager
def _quietly() -> Iterator[None]:
    """ONNX Runtime's tools log advice to the root logger, and set one up if there is none."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
