"""The fused graph: normalise ► the user's model ► its logits and embedding ► the ranking."""

from itertools import takewhile

import numpy as np
from onnx import ModelProto, TensorProto, helper

from edge.core.records import Preprocessing
from edge.model.folder import Channels
from edge.model.graph import declared_shape, lowest_ir_version, replace
from edge.model.head import SMALLEST_PROBABILITY, Head
from edge.model.picture import LUMA, PictureInput
from edge.model.ranking import FLOAT, add_ranking
from edge.model.steps import OURS, Steps

NARROW = "narrow"  # This Cast ends a normalisation. It is not named as ours, since it is not FP32.


def fuse(backbone: ModelProto, picture: PictureInput, head: Head | None) -> ModelProto:
    """With no `head`, the graph has no classes but those that it is taught."""
    before, after = Steps(), Steps()
    taken, value = backbone.graph.input[0], helper.make_tensor_value_info
    _normalise(before, picture, taken.name, taken.type.tensor_type.elem_type)
    features, outputs = backbone.graph.output[-1], []
    if head:
        _make_logits(after, backbone.graph.output[0].name, head)
        outputs.append(value("logits", FLOAT, [1, head.num_classes]))
    after.add("Identity", [features.name], "embedding")
    outputs.append(value("embedding", FLOAT, declared_shape(features)))
    size = picture.preprocessing
    graph = helper.make_graph(
        [*before.nodes, *backbone.graph.node, *after.nodes],
        "edge",
        [value("frame", TensorProto.UINT8, [1, size.height, size.width, 3])],
        outputs,
        [*before.constants, *backbone.graph.initializer, *after.constants],
    )
    domains = {node.domain for node in graph.node}
    opsets = [entry for entry in backbone.opset_import if entry.domain in domains | {"ai.onnx"}]
    ir_version = lowest_ir_version(opsets)  # a device's ONNX Runtime may be older than ours
    return add_ranking(
        helper.make_model(graph, opset_imports=opsets, ir_version=ir_version, producer_name="edge")
    )


def renormalised(fused: ModelProto, channels: Channels, preprocessing: Preprocessing) -> ModelProto:
    """A copy of a fused graph that gives its model other levels, or another order of colours."""
    model, steps = ModelProto(), Steps()
    model.CopyFrom(fused)
    graph = model.graph
    old = list(takewhile(lambda node: node.name.startswith((OURS, NARROW)), graph.node))
    element_type = old[-1].attribute[0].i if old[-1].name == NARROW else FLOAT
    channels_first = any(node.op_type == "Transpose" for node in old)
    picture = PictureInput("", element_type, 1, channels_first, channels, preprocessing)
    _normalise(steps, picture, old[-1].output[0], element_type)
    unused = {name for node in old for name in node.input}
    for constant in [weight for weight in graph.initializer if weight.name in unused]:
        graph.initializer.remove(constant)
    graph.initializer.extend(steps.constants)
    replace(graph.node, [*steps.nodes, *graph.node[len(old) :]])
    return model


def _normalise(steps: Steps, picture: PictureInput, result: str, element_type: int) -> None:
    mean = 255 * np.array(picture.preprocessing.mean)
    std = 255 * np.array(picture.preprocessing.std)
    # The Cast comes first: TensorRT has no other operation on bytes.
    x = steps.add("Cast", ["frame"], OURS + "pixels", to=FLOAT)
    if picture.channels == "grey":
        # It is not a MatMul, which TensorRT-RTX lacks in FP32 on Turing.
        luma = steps.constant("luma", np.reshape(LUMA[::-1], (1, 1, 1, 3)))
        x = steps.add("Mul", [x, luma], OURS + "shares")
        x = steps.add("ReduceSum", [x, steps.constant("colours", [3], np.int64)], OURS + "grey")
        mean, std = mean.mean(), std.mean()
    axis, shape = 3, (1, 1, 1, -1)
    if picture.channels_first:
        # Before the arithmetic, which is several times faster on whole planes than on pixels.
        x = steps.add("Transpose", [x], OURS + "planes", perm=[0, 3, 1, 2])
        axis, shape = 1, (1, -1, 1, 1)
    if picture.channels == "rgb":
        order = steps.constant("order", [2, 1, 0], np.int64)
        x = steps.add("Gather", [x, order], OURS + "rgb", axis=axis)
    elif picture.channels == "bgr":
        mean, std = mean[::-1], std[::-1]
    x = steps.add("Sub", [x, steps.constant("mean", np.reshape(mean, shape))], OURS + "centred")
    scale = steps.constant("scale", np.reshape(1 / std, shape))
    if element_type == FLOAT:
        steps.add("Mul", [x, scale], result)
        return
    x = steps.add("Mul", [x, scale], OURS + "normalised")
    if element_type == TensorProto.UINT8:
        x = steps.add("Round", [x], OURS + "rounded")
    steps.nodes.append(helper.make_node("Cast", [x], [result], NARROW, to=element_type))


def _make_logits(steps: Steps, scores: str, head: Head) -> None:
    if head.form == "binary":  # sigmoid(z) = softmax([0, z])[1]
        steps.add("Mul", [scores, steps.constant("second_class", [[0, 1]])], "logits")
    elif head.form == "probabilities":
        floor = steps.constant("floor", [[SMALLEST_PROBABILITY]])
        steps.add("Log", [steps.add("Max", [scores, floor], OURS + "floored")], "logits")
    else:
        steps.add("Identity", [scores], "logits")
