"""A fused graph's backbone, under a new head or under none.

Each kind of head gives its logits in NumPy, for validation, and as nodes of the graph.
"""

from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, helper

from edge.model.embedding import add_pooling, last_linear_input
from edge.model.graph import prune, replace
from edge.model.ranking import FLOAT, add_ranking
from edge.model.steps import OURS, Steps


@dataclass(frozen=True, eq=False)
class Linear:
    """logits = weights · the unit-length embedding + bias"""

    weights: np.ndarray
    bias: np.ndarray

    def __len__(self) -> int:
        return len(self.bias)

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings @ self.weights.T + self.bias

    def scaled(self, factor: float) -> "Linear":
        return Linear(factor * self.weights, factor * self.bias)

    def add_to(self, steps: Steps, embeddings: str, name: str) -> str:
        """A product and a sum stand in for a Gemm, which TensorRT-RTX lacks in FP32 on Turing."""
        shape = steps.constant(f"{name}/shape", [-1, 1, self.weights.shape[1]], np.int64)
        rows = steps.add("Reshape", [embeddings, shape], f"{OURS}{name}/rows")
        weights = steps.constant(f"{name}/weights", self.weights[None])
        products = steps.add("Mul", [rows, weights], f"{OURS}{name}/products")
        axis = steps.constant(f"{name}/axis", [2], np.int64)
        sums = steps.add("ReduceSum", [products, axis], f"{OURS}{name}/sums", keepdims=0)
        bias = steps.constant(f"{name}/bias", self.bias[None])
        return steps.add("Add", [sums, bias], f"{OURS}{name}/scores")


@dataclass(frozen=True, eq=False)
class MixedHead:
    """Some classes have photos, and the others have only names.

    Scores from photos cannot be compared with scores from names. So `by_photos` ranks the classes
    that have photos, and the best of them is given the highest score of `levels`, which is on the
    scale of `by_names`.
    """

    by_photos: Linear
    levels: Linear
    by_names: Linear
    has_photos: np.ndarray  # It holds a truth value for each class.

    def __len__(self) -> int:
        return len(self.has_photos)

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        return self.joined(self.by_photos.logits(embeddings), embeddings)

    def joined(self, ranked: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        """Every class's logits, where those of `by_photos` are given."""
        shift = self.levels.logits(embeddings).max(axis=1) - ranked.max(axis=1)
        both = np.hstack([ranked + shift[:, None], self.by_names.logits(embeddings)])
        return both[:, self._columns]

    def add_to(self, steps: Steps, embeddings: str, name: str) -> str:
        ranked = self.by_photos.add_to(steps, embeddings, f"{name}/photos")
        levels = self.levels.add_to(steps, embeddings, f"{name}/levels")
        named = self.by_names.add_to(steps, embeddings, f"{name}/names")
        best = [steps.add("ReduceMax", [x], f"{x}/best", axes=[1]) for x in (levels, ranked)]
        shift = steps.add("Sub", best, f"{OURS}{name}/shift")
        shifted = steps.add("Add", [ranked, shift], f"{OURS}{name}/shifted")
        both = steps.add("Concat", [shifted, named], f"{OURS}{name}/both", axis=1)
        columns = steps.constant(f"{name}/columns", self._columns, np.int64)
        return steps.add("Gather", [both, columns], f"{OURS}{name}/scores", axis=1)

    @property
    def _columns(self) -> np.ndarray:
        """Each class's place, where those with photos stand before the others."""
        return np.argsort(np.argsort(~self.has_photos, kind="stable"))


def with_head(fused: ModelProto, head: Linear | MixedHead | None) -> ModelProto:
    """With no head, the graph is a bare backbone's."""
    model = ModelProto()
    model.CopyFrom(fused)
    graph = model.graph
    replace(graph.input, [value for value in graph.input if value.name == "frame"])
    if "embedding" not in {value.name for value in graph.output}:  # This is a version 1 graph.
        add_pooling(model, last_linear_input(model, "logits") or "scores", "embedding")
    replace(graph.output, [value for value in graph.output if value.name == "embedding"])
    prune(graph)
    if head is not None:
        steps = Steps()
        direction = steps.unit("embedding", OURS + "head/direction")
        steps.add("Identity", [head.add_to(steps, direction, "head")], "logits")
        graph.node.extend(steps.nodes)
        graph.initializer.extend(steps.constants)
        graph.output.insert(0, helper.make_tensor_value_info("logits", FLOAT, [1, len(head)]))
    return add_ranking(model)
