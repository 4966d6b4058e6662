"""The end of the fused graph: logits ► + taught correction ► + log prior ► top-k.

docs/models.md lists its tensors. The inputs that carry lessons have defaults under which they do
nothing, so a program that knows only of `log_prior` runs the graph as ever.
"""

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from edge.core.limits import MAX_LESSON_CLASSES
from edge.core.records import NEVER
from edge.model.graph import declared_shape
from edge.model.steps import OURS, Steps

TOP_K = 5
FLOAT = TensorProto.FLOAT


def add_ranking(scorer: ModelProto) -> ModelProto:
    """`scorer` takes `frame`, and gives `embedding` and, unless it is bare, `logits`."""
    model, value = ModelProto(), helper.make_tensor_value_info
    model.CopyFrom(scorer)
    graph = model.graph
    widths = {output.name: declared_shape(output)[1] or 0 for output in graph.output}
    classes, features = widths.get("logits", 0), widths["embedding"]
    top, width = min(TOP_K, classes or TOP_K), classes + MAX_LESSON_CLASSES
    steps = Steps()
    _rank(steps, _fused_scores(steps, classes), top)
    defaults = {
        "taught_log_prior": np.full((1, MAX_LESSON_CLASSES), NEVER, np.float32),
        "correction": np.zeros((1, features), np.float32),
        "correction_rows": np.zeros(width, np.int32),
        "correction_floor": np.full((1, width), NEVER, np.float32),
        "correction_ceiling": np.full((1, width), -NEVER, np.float32),
    }
    if classes:
        defaults["model_weight"] = np.ones((1, 1), np.float32)
    graph.node.extend(steps.nodes)
    graph.initializer.extend(steps.constants)
    graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in defaults.items())
    if classes:
        graph.input.append(value("log_prior", FLOAT, [1, classes]))
        graph.input.append(value("inverse_temperature", FLOAT, [1, 1]))
        graph.input.append(value("model_weight", FLOAT, [1, 1]))
    graph.input.append(value("taught_log_prior", FLOAT, [1, MAX_LESSON_CLASSES]))
    graph.input.append(value("correction", FLOAT, ["rows", features]))
    graph.input.append(value("correction_rows", TensorProto.INT32, [width]))
    graph.input.extend(
        value(f"correction_{end}", FLOAT, [1, width]) for end in ("floor", "ceiling")
    )
    del graph.output[-1]
    graph.output.append(value("top_indices", TensorProto.INT32, [1, top]))
    graph.output.append(value("top_probabilities", FLOAT, [1, top]))
    graph.output.append(value("embedding", FLOAT, [1, features]))
    return model


def _fused_scores(steps: Steps, classes: int) -> str:
    x = "taught_log_prior"
    if classes:
        known = steps.add("Mul", ["logits", "inverse_temperature"], OURS + "tempered")
        # Taught classes are raised by the Softmax's normaliser, which leaves the logits exact.
        best = steps.add("ReduceMax", [known], OURS + "best logit")
        best_log = steps.add("LogSoftmax", [known], OURS + "logs", axis=1)
        best_log = steps.add("ReduceMax", [best_log], OURS + "best log")
        level = steps.add("Sub", [best, best_log], OURS + "normaliser")
        level = steps.add("Mul", [level, "model_weight"], OURS + "level")
        known = steps.add("Mul", [known, "model_weight"], OURS + "weighted")
        known = steps.add("Add", [known, "log_prior"], OURS + "known")
        taught = steps.add("Add", [x, level], OURS + "taught")
        x = steps.add("Concat", [known, taught], OURS + "all", axis=1)
    unit = steps.unit("embedding", OURS + "direction")
    # Not a Gemm, which TensorRT-RTX lacks in FP32 on Turing.
    terms = steps.add("Mul", ["correction", unit], OURS + "terms")
    by_row = steps.add("ReduceSum", [terms, steps.constant("along", [1], np.int64)], OURS + "sums")
    by_row = steps.add("Transpose", [by_row], OURS + "by row", perm=[1, 0])
    by_class = steps.add("Gather", [by_row, "correction_rows"], OURS + "by class", axis=1)
    by_class = steps.add("Max", [by_class, "correction_floor"], OURS + "floored correction")
    by_class = steps.add("Min", [by_class, "correction_ceiling"], OURS + "limited correction")
    return steps.add("Add", [x, by_class], OURS + "fused")


def _rank(steps: Steps, scores: str, top: int) -> None:
    # Ranked before the Softmax, in which unlikely classes would all round to a tie at 0.
    inputs = [scores, steps.constant("k", [top], np.int64)]
    ranks = OURS + "ranks"
    steps.nodes.append(helper.make_node("TopK", inputs, [OURS + "best", ranks], ranks, axis=1))
    steps.add("Cast", [ranks], "top_indices", to=TensorProto.INT32)
    x = steps.add("Softmax", [scores], OURS + "probabilities", axis=1)
    steps.add("GatherElements", [x, ranks], "top_probabilities", axis=1)
