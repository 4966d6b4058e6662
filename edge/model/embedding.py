"""Finding a model's embedding: the input of its last linear layer, or a backbone's output."""

from collections.abc import Mapping

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edge.core.errors import InputError
from edge.core.limits import MAX_FEATURES
from edge.core.sessions import open_session
from edge.model.graph import producers, refusing
from edge.model.head import PASSING, TAILS

LINEAR = ("Gemm", "MatMul", "Conv")
# What may stand between the last linear layer and the scores, with one input from the picture.
AFTER_LINEAR = PASSING | TAILS | {"Add", "Mul", "Div", "Log", "Max", "GlobalAveragePool"}


def last_linear_input(model: ModelProto, scores: str) -> str | None:
    """The tensor from which `scores` are a linear function, if the graph shows one."""
    made_by, varying = producers(model), {model.graph.input[0].name}
    for node in model.graph.node:
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
    tensor = scores
    while (step := made_by.get(tensor)) and len(inputs := varying.intersection(step.input)) == 1:
        [tensor] = inputs
        if step.op_type in LINEAR:
            return tensor
        if step.op_type not in AFTER_LINEAR:
            break
    return None


def backbone_output(model: ModelProto, outputs: Mapping[str, np.ndarray]) -> str:
    """The embedding of a model that may have no classifier. A pooled output is preferred."""
    floats = [name for name, rows in outputs.items() if rows.dtype.kind == "f"]
    if not floats:
        raise InputError("The model gives no floating-point output, so it is no backbone.")
    name = min(floats, key=lambda name: outputs[name][0].squeeze().ndim)
    is_vector = outputs[name][0].squeeze().ndim <= 1
    return (is_vector and last_linear_input(model, name)) or name


def add_pooling(model: ModelProto, tensor: str, result: str) -> None:
    """Make `tensor` a float row, as the graph's last output. Its first input has a fixed shape.

    A feature map is averaged. Of a transformer's tokens, the first is taken.
    """
    shape, graph = _shape_of(model, tensor), model.graph
    nodes: list[NodeProto] = []

    def then(operator: str, *constants: list[int], **attributes: int) -> None:
        name = f"{result}/{len(nodes)}"
        names = [f"{name}/{number}" for number in range(len(constants))]
        arrays = (np.array(constant, np.int64) for constant in constants)
        graph.initializer.extend(map(numpy_helper.from_array, arrays, names))
        source = nodes[-1].output[0] if nodes else tensor
        nodes.append(helper.make_node(operator, [source, *names], [name], name, **attributes))  # type: ignore[arg-type]

    width = int(np.prod(shape))
    then("Cast", to=TensorProto.FLOAT)
    if len(shape) == 4 and max(shape) < width:
        if shape[1] == shape[2] != shape[3]:
            then("Transpose", perm=[0, 3, 1, 2])  # type: ignore[arg-type]
        width = shape[3] if shape[1] == shape[2] != shape[3] else shape[1]
        then("GlobalAveragePool")
    elif len(shape) == 3 and max(shape) < width:
        width = shape[2]
        then("Slice", [0], [1], [1])
    then("Reshape", [-1, width])
    if (step := -(-width // MAX_FEATURES)) > 1:
        then("Slice", [0], [width], [1], [step])
    nodes[-1].output[0] = result
    graph.node.extend(nodes)
    row = [1, len(range(0, width, step))]
    graph.output.append(helper.make_tensor_value_info(result, TensorProto.FLOAT, row))


def _shape_of(model: ModelProto, tensor: str) -> tuple[int, ...]:
    """By running it, since shape inference stops at the first operator that it does not know."""
    model.graph.output.append(helper.make_empty_tensor_value_info(tensor))
    try:
        taken = model.graph.input[0].type.tensor_type
        shape = [axis.dim_value for axis in taken.shape.dim]
        blank = np.zeros(shape, helper.tensor_dtype_to_np_dtype(taken.elem_type))
        advice = "Export it from its framework in evaluation mode, with a batch of 1."
        with refusing("The model does not run once it is cut down to one picture", advice):
            return open_session(model).run([tensor], {model.graph.input[0].name: blank})[0].shape
    finally:
        del model.graph.output[-1]
