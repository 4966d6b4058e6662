"""Reading, trimming and running ONNX graphs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import onnx
from onnx import GraphProto, ModelProto, NodeProto

from edge.core.errors import EdgeError, InputError

OLDEST_IR_VERSION = 8  # has local functions, and weights that are not also inputs
RESHAPING = {"Identity", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}


def graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """`graph`, and the branches and loop bodies within it."""
    yield graph
    for node in graph.node:
        for body in _bodies(node):
            yield from graphs(body)


def _bodies(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def operators(model: ModelProto) -> set[str]:
    return {node.op_type for graph in graphs(model.graph) for node in graph.node}


def producers(model: ModelProto) -> dict[str, NodeProto]:
    return {name: node for node in model.graph.node for name in node.output}


def replace(field: Any, items: Iterable[Any]) -> None:
    """Set a repeated protobuf field, which cannot be assigned to."""
    kept = list(items)
    del field[:]
    field.extend(kept)


def prune(graph: GraphProto) -> None:
    """Drop the nodes and weights that no output depends on."""
    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(graph.node):
        if needed.intersection(filter(None, node.output)):
            kept.append(node)
            inner = [part for body in _bodies(node) for g in graphs(body) for part in g.node]
            needed.update(name for reader in (node, *inner) for name in reader.input)
    replace(graph.node, reversed(kept))
    replace(graph.initializer, (weight for weight in graph.initializer if weight.name in needed))


def add_prefix(graph: GraphProto, prefix: str) -> None:
    """Rename everything, so that nothing can share a name with what is added later."""
    for number, part in enumerate(graphs(graph)):
        for value in (*part.input, *part.output, *part.value_info, *part.initializer):
            value.name = prefix + value.name
        for index, node in enumerate(part.node):
            node.name = f"{prefix}{number}.{index}/{node.name or node.op_type}"
            node.input[:] = [name and prefix + name for name in node.input]
            node.output[:] = [name and prefix + name for name in node.output]


def lowest_ir_version(opsets: Iterable[onnx.OperatorSetIdProto]) -> int:
    needed = onnx.helper.find_min_ir_version_for(list(opsets), ignore_unknown=True)
    return max(needed, OLDEST_IR_VERSION)


def declared_shape(value: onnx.ValueInfoProto) -> list[int | None]:
    """The sizes of a value's axes, with None for a symbolic one."""
    return [max(axis.dim_value, 0) or None for axis in value.type.tensor_type.shape.dim]


@contextmanager
def refusing(what: str, advice: str = "") -> Iterator[None]:
    """Report a library's failure on a user's model. Their exceptions share no narrower base."""
    try:
        yield
    except (EdgeError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__
        raise InputError(f"{what} ({cause}). {advice}".rstrip()) from error
