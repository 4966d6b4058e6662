"""A model that costs almost nothing, as a real one does on a GPU, so the host sets the pace."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE_PX, FEATURES, CLASSES = 224, 512, 1_000  # These are a ResNet-18's.
GRID = 4  # The model looks at this many pixels along each side.
LABELS = tuple(f"class {number}" for number in range(CLASSES))


def write_free_model(path: Path) -> None:
    """Its scores vary with the picture, so that the tracker has its usual work."""
    random = np.random.default_rng(0)
    weights = {
        "hidden_weights": random.normal(0, 0.3, (FEATURES, 3 * GRID**2)),
        "class_weights": random.normal(0, 0.25, (CLASSES, FEATURES)),
        "class_bias": np.zeros(CLASSES),
    }
    sampling = {"kernel_shape": [1, 1], "strides": [SIDE_PX // GRID] * 2}
    nodes = [
        helper.make_node("AveragePool", ["picture"], ["pixels"], **sampling),  # type: ignore[arg-type]
        helper.make_node("Flatten", ["pixels"], ["flat"]),
        helper.make_node("Gemm", ["flat", "hidden_weights"], ["hidden"], transB=1),
        helper.make_node("Relu", ["hidden"], ["features"]),
        helper.make_node("Gemm", ["features", "class_weights", "class_bias"], ["y"], transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "free",
        [helper.make_tensor_value_info("picture", TensorProto.FLOAT, ["n", 3, SIDE_PX, SIDE_PX])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", CLASSES])],
        [numpy_helper.from_array(x.astype(np.float32), name) for name, x in weights.items()],
    )
    opset = helper.make_opsetid("", 17)
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=8), path)
