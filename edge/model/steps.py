"""The nodes that export adds around a user's model."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OURS = "edge/"  # an engine builder keeps the nodes with this prefix in FP32


class Steps:
    """Nodes and constants, each named after its one result."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, inputs: list[str], result: str, **attributes: Any) -> str:
        name = OURS + result.removeprefix(OURS)
        self.nodes.append(helper.make_node(operator, inputs, [result], name, **attributes))
        return result

    def constant(self, name: str, values: Any, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), OURS + name))
        return OURS + name

    def unit(self, embedding: str, result: str) -> str:
        """The embedding at length 1, in operators that every opset spells alike."""
        squares = self.add("Mul", [embedding, embedding], f"{result}/squares")
        axis = self.constant(f"{result}/axis", [1], np.int64)
        total = self.add("ReduceSum", [squares, axis], f"{result}/sum")
        total = self.add(
            "Add", [total, self.constant(f"{result}/tiny", [[1e-12]])], f"{result}/all"
        )
        return self.add("Div", [embedding, self.add("Sqrt", [total], f"{result}/length")], result)
