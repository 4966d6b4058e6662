"""A fused graph's backbone, under a new linear head or under none."""

import numpy as np
from onnx import ModelProto, helper

from edge.model.embedding import add_pooling, last_linear_input
from edge.model.graph import prune, replace
from edge.model.ranking import FLOAT, add_ranking
from edge.model.steps import OURS, Steps


def with_head(
    fused: ModelProto, weights: np.ndarray | None = None, bias: np.ndarray | None = None
) -> ModelProto:
    """The head takes the embedding at length 1. With none, the graph is a bare backbone's."""
    model = ModelProto()
    model.CopyFrom(fused)
    graph = model.graph
    replace(graph.input, [value for value in graph.input if value.name == "frame"])
    if "embedding" not in {value.name for value in graph.output}:  # a version 1 graph
        add_pooling(model, last_linear_input(model, "logits") or "scores", "embedding")
    replace(graph.output, [value for value in graph.output if value.name == "embedding"])
    prune(graph)
    if weights is not None and bias is not None:
        steps = Steps()
        inputs = [steps.constant("head/weights", weights), steps.constant("head/bias", bias)]
        direction = steps.unit("embedding", OURS + "head/direction")
        steps.add("Gemm", [direction, *inputs], "logits", transB=1)
        graph.node.extend(steps.nodes)
        graph.initializer.extend(steps.constants)
        graph.output.insert(0, helper.make_tensor_value_info("logits", FLOAT, [1, len(bias)]))
    return add_ranking(model)
