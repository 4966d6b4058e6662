"""A graph in half precision, but for the steps that overflow or round too coarsely in it.

ONNX Runtime's converter is not used, since it passes through FP16 between two FP32 steps.
"""

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs, helper, numpy_helper, shape_inference

from edge.model.graph import producers, prune, replace
from edge.model.source import opset
from edge.model.steps import OURS

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
PRECISE = "fp32/"  # An engine builder keeps the nodes with this prefix in FP32, as it does ours.
NORMALISING = {
    *("LayerNormalization", "GroupNormalization", "InstanceNormalization", "LpNormalization"),
    *("ReduceL2", "ReduceSumSquare", "Sqrt", "Softmax", "LogSoftmax"),
}
SUMS, SQUARES = {"Add", "Max", "ReduceMean", "ReduceSum"}, {"Mul", "Pow"}
# These state their own types, take some inputs only as FP32, or read tensors by name.
UNCHANGED = {"Cast", "CastLike", "Resize", "Upsample", "If", "Loop", "Scan"}
LARGEST_HALF = float(np.finfo(np.float16).max)


def to_fp16(source: ModelProto) -> ModelProto:
    """A copy with the same inputs and outputs. It may be a backbone or a whole fused graph.

    Each tensor's own name stays FP32, and a twin holds it in FP16. What is unused is pruned.
    """
    model = shape_inference.infer_shapes(source)
    graph = model.graph
    types = {x.name: x.type.tensor_type.elem_type for x in (*graph.input, *graph.output)}
    types |= {x.name: x.type.tensor_type.elem_type for x in graph.value_info}
    weights = {weight.name: weight for weight in graph.initializer}
    types |= {name: weight.data_type for name, weight in weights.items()}
    variances, twins, nodes = _variances(model), dict[str, str](), list[NodeProto]()

    def twin(name: str) -> str:
        if name not in twins and name in weights:
            values = numpy_helper.to_array(weights[name]).clip(-LARGEST_HALF, LARGEST_HALF)
            twins[name] = f"{name}/half"
            graph.initializer.append(
                numpy_helper.from_array(np.asarray(values, np.float16), twins[name])
            )
        elif name not in twins:
            twins[name] = f"half/{name}"
            nodes.append(helper.make_node("Cast", [name], [twins[name]], twins[name], to=HALF))
        return twins[name]

    for node in graph.node:
        taken = [types.get(name) for name in node.input if name]
        given = [types.get(name) for name in node.output if name]
        if node.name.startswith((OURS, PRECISE)):
            nodes.append(node)
        elif node.op_type in NORMALISING or node.output[0] in variances:
            node.name = PRECISE + node.name
            nodes.append(node)
        elif FLOAT in taken and all(taken + given) and _has_half_form(node, opset(model)):
            node.input[:] = [twin(x) if types.get(x) == FLOAT else x for x in node.input]
            floats = [name for name in node.output if types.get(name) == FLOAT]
            twins |= {name: f"{name}/half" for name in floats}
            node.output[:] = [twins.get(name, name) for name in node.output]
            nodes.append(node)
            nodes.extend(
                helper.make_node("Cast", [twins[x]], [x], f"{x}/full", to=FLOAT) for x in floats
            )
        else:
            nodes.append(node)
    replace(graph.node, nodes)
    del graph.value_info[:]
    prune(graph)
    return model


def _has_half_form(node: NodeProto, version: int) -> bool:
    if node.op_type in UNCHANGED or not defs.has(node.op_type, node.domain):
        return False
    constraints = defs.get_schema(node.op_type, version, node.domain).type_constraints
    return any("tensor(float16)" in each.allowed_type_strs for each in constraints)


def _variances(model: ModelProto) -> set[str]:
    """The squares and sums under each root, where an older opset spells a normalisation out."""
    made_by, found = producers(model), set[str]()
    pending = [node.input[0] for node in model.graph.node if node.op_type == "Sqrt"]
    while pending:
        node = made_by.get(name := pending.pop())
        if node and node.op_type in SUMS | SQUARES:
            found.add(name)
            pending.extend(node.input if node.op_type in SUMS else ())
    return found
