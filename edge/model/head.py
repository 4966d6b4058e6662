"""Finding a classifier's logits, and telling it from other kinds of model."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from onnx import ModelProto, NodeProto
from scipy.special import log_softmax

from edge.core.errors import InputError
from edge.core.limits import MAX_CLASSES
from edge.model.graph import RESHAPING, operators, producers

log = logging.getLogger(__name__)

PASSING = RESHAPING | {"Cast", "QuantizeLinear", "DequantizeLinear"}
TAILS = {"Softmax", "LogSoftmax", "Sigmoid"}
SUM_TOLERANCE = 0.01  # half-precision probabilities sum to 1 only roughly
SMALLEST_PROBABILITY = 1e-30  # keeps a logarithm finite, and is a normal float32
ONLY_CLASSIFIERS = "Only a classifier, with one class a picture, can be exported."


@dataclass(frozen=True)
class Head:
    """Where a model's scores are, and what turns them into logits."""

    output: str
    tensor: str  # before any tail
    tail: str | None  # the operator between `tensor` and `output`
    form: Literal["logits", "probabilities", "binary"]  # of `tensor`
    num_classes: int
    gives_probabilities: bool  # at `output`

    def log_probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """What the model's own outputs, a row a picture, say of each class."""
        rows = outputs.reshape(len(outputs), -1).astype(np.float64)
        if self.form == "binary":
            rows = np.hstack([1 - rows if self.gives_probabilities else 0 * rows, rows])
        if self.gives_probabilities:
            rows = np.log(np.maximum(rows, SMALLEST_PROBABILITY))
        with np.errstate(invalid="ignore"):  # infinite scores become NaN, which is refused later
            return log_softmax(rows, axis=1)


def refuse_detector(model: ModelProto) -> None:
    """Refuse on the graph's look alone, since a detector's inputs are often odd too."""
    boxes = [output.name for output in model.graph.output if re.search("box", output.name, re.I)]
    suppression = [name for name in operators(model) if re.search("NonMaxSupp|NMS", name)]
    if suppression or (boxes and len(model.graph.output) > 1):
        sign = f"uses {suppression[0]}" if suppression else f"has an output {boxes[0]!r}"
        raise InputError(f"The model looks like an object detector: it {sign}. {ONLY_CLASSIFIERS}")


def find_head(
    model: ModelProto, outputs: Mapping[str, np.ndarray], name: str | None, label_count: int | None
) -> Head:
    """The head, judged from the graph and from `outputs`, which have a row a sample picture."""
    if name is not None:
        if name not in outputs:
            raise InputError(f"The model has no output {name!r}. It has {_list(outputs)}.")
        outputs = {name: outputs[name]}
    heads = [_head(model, *output) for output in _score_vectors(outputs).items()]
    head = _choose(heads, label_count, outputs)
    if len(outputs) > 1:
        log.info("Using the output %r. Choose another with --output-name.", head.output)
    if head.num_classes > MAX_CLASSES:
        raise InputError(
            f"The model has {head.num_classes:,} classes, over the limit of {MAX_CLASSES:,}."
        )
    if head.tail == "Sigmoid" and head.form != "binary":
        raise InputError(
            f"The model looks multi-label: it ends in a Sigmoid, which scores each of its "
            f"{head.num_classes} classes apart from the rest. {ONLY_CLASSIFIERS}"
        )
    if head.form == "binary" and head.tail != "Sigmoid" and (head.tail or label_count != 2):
        raise InputError(
            "The model gives one number a picture, like a regression. If that is the logit of "
            "the second of two classes, name both with --labels."
        )
    scores = outputs[head.output]
    if not (head.tail or head.gives_probabilities) and 0 <= scores.min() < scores.max() <= 1:
        log.warning(
            "The scores are taken as logits, but all lie between 0 and 1, as a multi-label "
            "model's do. If they come from a Sigmoid or a Softmax, export the model without it."
        )
    return head


def _score_vectors(outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The outputs that could be one score a class."""
    grids = {name: rows for name, rows in outputs.items() if rows[0].squeeze().ndim > 1}
    vectors = {name: rows for name, rows in outputs.items() if name not in grids}
    vectors = {name: rows for name, rows in vectors.items() if rows.dtype.kind == "f"}
    has_boxes = any(rows[0].squeeze().shape[1:] == (4,) for rows in grids.values())
    if vectors and not has_boxes:
        return vectors
    if not grids:
        kind = "one whose scores cannot be found"
    elif has_boxes or len(grids) > 1 or all(rows.ndim == 3 for rows in grids.values()):
        kind = "an object detector"
    else:
        kind = "a segmentation model, a detector or a backbone with no head"
    raise InputError(f"The model looks like {kind}: it gives {_list(outputs)}. {ONLY_CLASSIFIERS}")


def _head(model: ModelProto, output: str, rows: np.ndarray) -> Head:
    rows = rows.reshape(len(rows), -1).astype(np.float64)
    sums_to_one = bool(rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=SUM_TOLERANCE))
    tail, logged = _tail(producers(model), output)
    tensor, operator = (tail.input[0], tail.op_type) if tail else (output, None)
    probabilities = sums_to_one if tail is None else operator != "LogSoftmax" and not logged
    if rows.shape[1] == 1:
        return Head(output, tensor, operator, "binary", 2, probabilities)
    if tail is None and probabilities:
        return Head(output, tensor, None, "probabilities", rows.shape[1], True)
    return Head(output, tensor, operator, "logits", rows.shape[1], probabilities)


def _tail(made_by: Mapping[str, NodeProto], tensor: str) -> tuple[NodeProto | None, bool]:
    """The Softmax or Sigmoid that `tensor` comes from, and whether a Log follows it."""
    logged = False
    while (node := made_by.get(tensor)) and node.op_type in PASSING | {"Log"}:
        logged |= node.op_type == "Log"
        tensor = node.input[0]
    return (node if node and node.op_type in TAILS else None), logged


def _choose(heads: list[Head], label_count: int | None, outputs: Mapping[str, np.ndarray]) -> Head:
    """The one head that is left once features and repeats of the same scores are set aside."""
    heads = [head for head in heads if head.num_classes == label_count] or heads
    heads = [head for head in heads if "aux" not in head.output.lower()] or heads
    heads = [head for head in heads if head.tail or "logit" in head.output.lower()] or heads
    answers = [head.log_probabilities(outputs[head.output]) for head in heads]
    if all(a.shape == answers[0].shape and _same(a, answers[0]) for a in answers[1:]):
        return heads[0]
    choices = _list({head.output: outputs[head.output] for head in heads})
    raise InputError(f"The model has several sets of scores: {choices}. Give --output-name.")


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(np.exp(first), np.exp(second), rtol=1e-3, atol=1e-6)


def _list(outputs: Mapping[str, np.ndarray]) -> str:
    return ", ".join(f"{name!r} {[1, *rows.shape[1:]]}" for name, rows in [*outputs.items()][:6])
