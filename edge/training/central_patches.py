"""An embedding that tells what is in the middle of a picture apart from what is around it.

A transformer's class token sums up the whole scene. Shown a whole photo of a shelf, it says as much
of the neighbouring products as of the one in the middle. A centre crop mends that, but cuts off
what stands at the edge. With the mean of the central patches beside the class token, a discriminant
has both, from one pass, and weighs them as its photos show.
"""

import math

import numpy as np
from onnx import ModelProto, TensorProto, helper

from edge.core.sessions import open_session
from edge.model.graph import declared_shape, producers
from edge.model.steps import OURS, Steps

MARGIN = 0.25  # This share of the patches is left out at each side.
TO_CLASS_TOKEN = {"Identity", "Reshape", "Cast", "Gather", "Slice"}


def with_central_patches(fused: ModelProto) -> ModelProto:
    """A bare backbone's graph with `embedding` twice as wide, if that was a class token.

    The nodes that follow the embedding no longer fit it, so `with_head` must replace them.
    """
    model = ModelProto()
    model.CopyFrom(fused)
    graph, made_by = model.graph, producers(model)
    tokens = "embedding"
    while tokens in made_by and made_by[tokens].op_type in TO_CLASS_TOKEN:
        tokens = made_by[tokens].input[0]
    if tokens not in made_by or made_by[tokens].op_type != "LayerNormalization":
        return fused
    shape = _shape_of(model, tokens)
    if len(shape) != 3 or shape[2] != declared_shape(graph.output[-1])[1]:
        return fused
    _, count, width = shape

    steps = Steps()
    made_by["embedding"].output[0] = made_by["embedding"].name = OURS + "class token"
    x = steps.add("Cast", [tokens], OURS + "tokens", to=TensorProto.FLOAT)
    x = steps.add("Mul", [x, steps.constant("centre", _weights(count))], OURS + "central tokens")
    axis = steps.constant("token axis", [1], np.int64)
    x = steps.add("ReduceSum", [x, axis], OURS + "central mean", keepdims=0)
    steps.add("Concat", [OURS + "class token", x], "embedding", axis=1)
    graph.node.extend(steps.nodes)
    graph.initializer.extend(steps.constants)
    graph.output[-1].CopyFrom(
        helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [1, 2 * width])
    )
    return model


def _shape_of(model: ModelProto, tensor: str) -> tuple[int, ...]:
    """By running the model, since shape inference stops where a shape is computed."""
    model.graph.output.append(helper.make_empty_tensor_value_info(tensor))
    frame = np.zeros([size or 1 for size in declared_shape(model.graph.input[0])], np.uint8)
    shape = open_session(model).run([tensor], {"frame": frame})[0].shape
    del model.graph.output[-1]
    return shape


def _weights(count: int) -> np.ndarray:
    """Each token's share of the mean. The patches form a square, and come after the others."""
    side = math.isqrt(count - 1)
    margin = int(MARGIN * side)
    patches = np.pad(np.ones((side - 2 * margin,) * 2), margin).ravel()
    return np.pad(patches / patches.sum(), (count - side**2, 0)).reshape(1, count, 1)
