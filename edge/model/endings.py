"""Finds the scores of a model that gives only a decision, a table or whole numbers."""

from collections.abc import Mapping

from onnx import ModelProto, NodeProto, TensorProto, helper

from edge.model.graph import RESHAPING, producers, prune, replace

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UNDEFINED)
TAKE_SCORES = {"ArgMax", "TopK", "ZipMap", "QuantizeLinear"}
# The operators that may follow those, each with the input that leads back.
LEAD_BACK = dict.fromkeys([*RESHAPING, "Cast", "LabelEncoder", "CategoryMapper"], 0) | {
    "Gather": 1,
    "ArrayFeatureExtractor": 1,
}
SCALE_INPUTS = {"QLinearConv": 6, "QLinearMatMul": 6, "QLinearAdd": 6, "QLinearSoftmax": 3}


def table_labels(model: ModelProto) -> list[str]:
    """The class names of a ZipMap, as Custom Vision and scikit-learn export them."""
    tables = (node for node in model.graph.node if node.op_type == "ZipMap")
    names = (
        x.strings for node in tables for x in node.attribute if x.name == "classlabels_strings"
    )
    return [name.decode(errors="replace") for name in next(names, ())]


def expose_scores(model: ModelProto) -> None:
    """If no output is floating-point, make the scores behind the outputs the outputs."""
    graph = model.graph
    kinds = (output.type for output in graph.output)
    if any(
        x.WhichOneof("value") in ("tensor_type", None) and x.tensor_type.elem_type in FLOATS
        for x in kinds
    ):
        return
    made_by = producers(model)
    found = (_scores_behind(output.name, made_by, model) for output in graph.output)
    if scores := list(dict.fromkeys(filter(None, found))):
        replace(graph.output, map(helper.make_empty_tensor_value_info, scores))
        prune(graph)


def _scores_behind(tensor: str, made_by: Mapping[str, NodeProto], model: ModelProto) -> str | None:
    while (node := made_by.get(tensor)) and node.op_type in LEAD_BACK:
        tensor = node.input[LEAD_BACK[node.op_type]]
    if node and node.op_type in SCALE_INPUTS:
        first, result = SCALE_INPUTS[node.op_type], f"{tensor}/dequantised"
        if result not in producers(model):
            inputs = [tensor, *node.input[first : first + 2]]
            model.graph.node.append(helper.make_node("DequantizeLinear", inputs, [result]))
        return result
    if not node or node.op_type not in TAKE_SCORES:
        return None
    is_quantised = node.op_type in ("ArgMax", "TopK") and _scores_behind(
        node.input[0], made_by, model
    )
    return is_quantised or node.input[0]
