"""Making TensorRT compute in the precisions that a graph's own types state.

A strongly typed network does so by itself. Older releases choose each layer's precision from
those that the builder's flags allow, so there the FP32 parts have to be pinned.
"""

from collections.abc import Iterator
from typing import Any

import onnx

from edge.core.records import Precision
from edge.runtime.device import version_of

FP32_PREFIXES = ("edge/", "fp32/")  # Export names so its own nodes, and those that must stay FP32.
STRONG_TYPING_FROM = (10, 12)  # the flag is older, but NVIDIA calls it complete from here


def graph_precisions(model: onnx.ModelProto) -> set[Precision]:
    """Every precision that the graph computes in."""
    graph = model.graph
    found: set[Precision] = {"fp32"}
    cast_types = [a.i for node in graph.node for a in node.attribute if a.name == "to"]
    if onnx.TensorProto.FLOAT16 in [*cast_types, *(w.data_type for w in graph.initializer)]:
        found.add("fp16")
    if any(node.op_type == "DequantizeLinear" for node in graph.node):
        found.add("int8")
    return found


def network_flags(trt: Any) -> int:
    flags = trt.NetworkDefinitionCreationFlag
    return 1 << int(flags.STRONGLY_TYPED if _strongly_typed(trt) else flags.EXPLICIT_BATCH)


def request_precisions(trt: Any, network: Any, config: Any, precisions: set[Precision]) -> None:
    if _strongly_typed(trt):
        return
    if "int8" in precisions:
        config.set_flag(trt.BuilderFlag.INT8)  # with Q/DQ nodes, it applies only between them
    if "fp16" in precisions:
        config.set_flag(trt.BuilderFlag.FP16)
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        for layer in fp32_layers(trt, network):
            layer.precision = trt.DataType.FLOAT
            layer.set_output_type(0, trt.DataType.FLOAT)


def fp32_layers(trt: Any, network: Any) -> Iterator[Any]:
    """Casts state their own types, and pinning a layer of integers fails the build."""
    for layer in map(network.get_layer, range(network.num_layers)):
        is_cast = layer.type in (trt.LayerType.CAST, trt.LayerType.IDENTITY)
        if layer.name.startswith(FP32_PREFIXES) and layer.num_inputs and not is_cast:
            source = layer.get_input(0)
            if (
                source is not None
                and source.dtype == layer.get_output(0).dtype == trt.DataType.FLOAT
            ):
                yield layer


def _strongly_typed(trt: Any) -> bool:
    return not hasattr(trt.BuilderFlag, "FP16") or version_of(trt) >= STRONG_TYPING_FROM
