"""The part of a user's model that is kept: one picture in, its scores and its embedding out."""

import logging
import re

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper, shape_inference

from edge.model.embedding import add_pooling
from edge.model.graph import add_prefix, prune, replace
from edge.model.head import Head
from edge.model.picture import PictureInput, first_steps
from edge.model.source import NEWEST_OPSET, opset, portable

log = logging.getLogger(__name__)

PREFIX = "model/"


def cut_backbone(
    source: ModelProto, picture: PictureInput, head: Head | None, embedding: str
) -> ModelProto:
    """A copy of `source` with a fixed input shape, named under PREFIX.

    Its outputs are rows of floats: `scores` if there is a head, and then `features`.
    """
    model = ModelProto()
    model.CopyFrom(source)
    graph = model.graph
    element_type = picture.element_type
    if picture.takes_bytes and all(node.op_type == "Cast" for node in first_steps(model)):
        element_type = TensorProto.FLOAT  # TensorRT holds no bytes past the engine's input
    replace(graph.input, [helper.make_tensor_value_info(picture.name, element_type, picture.shape)])
    del graph.value_info[:]  # they hold the source's batch size
    if picture.batch > 1:
        _reshape_one_picture(model, picture.batch)
    add_prefix(graph, PREFIX)
    kept = dict.fromkeys([PREFIX + embedding, *([PREFIX + head.tensor] if head else [])])
    replace(graph.output, map(helper.make_empty_tensor_value_info, kept))
    prune(graph)
    model = portable(model)
    del model.graph.output[:]
    if head:
        _add_scores(model, PREFIX + head.tensor, 1 if head.form == "binary" else head.num_classes)
    add_pooling(model, PREFIX + embedding, "features")
    _warn_of_tensorrt_limits(model)
    return shape_inference.infer_shapes(model)


def _add_scores(model: ModelProto, tensor: str, width: int) -> None:
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array([-1, width], np.int64), "as_row"))
    graph.node.append(helper.make_node("Reshape", [tensor, "as_row"], ["row"], "row"))
    graph.node.append(helper.make_node("Cast", ["row"], ["scores"], "scores", to=TensorProto.FLOAT))
    graph.output.append(helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, width]))


def _warn_of_tensorrt_limits(model: ModelProto) -> None:
    """These run on the CPU, so they would otherwise come to light only on the device."""
    if opset(model) > NEWEST_OPSET:
        log.warning(
            "The model stays at opset %d, and TensorRT 8.6 (JetPack 6.0) reads %d at most. "
            "For that version, export it from its framework at the lower opset.",
            *(opset(model), NEWEST_OPSET),
        )
    unfit = [
        node.op_type
        for node in model.graph.node
        if node.domain not in ("", "ai.onnx") or re.search("QLinear|Integer$", node.op_type)
    ]
    unfit += ["uint8" for w in model.graph.initializer if w.data_type == TensorProto.UINT8]
    if unfit:
        log.warning(
            "The model uses %s, which TensorRT is unlikely to take. For a GPU, start from its "
            "plain FP32 form, before any optimising or quantising.",
            unfit[0],
        )


def _reshape_one_picture(model: ModelProto, batch: int) -> None:
    """A model traced at a fixed batch size has that size in the target of each Reshape."""
    graph = model.graph
    targets = {node.input[1] for node in graph.node if node.op_type == "Reshape"}
    constants = [(weight.name, weight) for weight in graph.initializer]
    constants += [(n.output[0], n.attribute[0].t) for n in graph.node if n.op_type == "Constant"]
    for name, tensor in constants:
        if name in targets and tensor.dims:
            shape = numpy_helper.to_array(tensor).copy()
            if shape[0] > 0 and shape[0] % batch == 0:
                shape[0] //= batch
                tensor.CopyFrom(numpy_helper.from_array(shape, tensor.name))
