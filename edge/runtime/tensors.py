"""The fused graph's inputs and outputs, which every backend binds by name."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.records import NEVER, Fusion, Scores

# A version 1 graph has no embedding and takes no lessons. A bare backbone's has no logits.
LIMITS = {"correction_floor": NEVER, "correction_ceiling": -NEVER}  # with their neutral values
SCORED = ("logits", "embedding")  # The model gives these, and the ranking takes them.
ALWAYS = {"frame", "top_indices", "top_probabilities"}
WITH_CLASSES = {"logits", "log_prior", "inverse_temperature"}
WITH_LESSONS = {"embedding", "taught_log_prior", "correction", "correction_rows", *LIMITS}

Shapes = Mapping[str, tuple[int, ...]]
Tensors = dict[str, np.ndarray]

_NO_LOGITS = np.zeros((1, 0), np.float32)


def check_names(names: Iterable[str], graph_path: Path) -> None:
    both = WITH_CLASSES | WITH_LESSONS | {"model_weight"}
    if set(names) ^ ALWAYS not in (WITH_CLASSES, WITH_LESSONS, both):
        raise InputError(f"{graph_path} is not a fused graph. Make one with `edge export`.")


def row_of(batch: Tensors, row: int) -> Tensors:
    return {name: values[row : row + 1] for name, values in batch.items()}


def scores_of(outputs: Tensors) -> Scores:
    embedding = outputs["embedding"][0] if "embedding" in outputs else None
    ranking = outputs["top_indices"][0], outputs["top_probabilities"][0]
    return Scores(outputs.get("logits", _NO_LOGITS)[0], *ranking, embedding)


class FusionInputs:
    """Turns each `Fusion` into the graph's inputs, leaving out those that are as they were."""

    def __init__(self, shapes: Shapes) -> None:
        self.num_classes = shapes["logits"][1] if "logits" in shapes else 0
        self.features = shapes["embedding"][1] if "embedding" in shapes else 0
        self._shapes = shapes
        self._last: Fusion | None = None

    def changes(self, fusion: Fusion) -> Tensors:
        """`correction` has only the rows that are in use."""
        last, known, inputs = self._last, self.num_classes, Tensors()
        correction = fusion.correction
        if correction and not self.features:
            raise InputError("This model folder cannot take lessons. Export the model again.")
        wanted = len(correction.rows) if correction else known
        if fusion.log_prior.shape != (wanted,):
            raise InputError(f"The model takes float32 ({wanted},), not {fusion.log_prior.shape}.")
        if last is None or fusion.inverse_temperature != last.inverse_temperature:
            inputs["inverse_temperature"] = np.full((1, 1), fusion.inverse_temperature, np.float32)
        is_retaught = last is None or correction is not last.correction
        if last is None or fusion.log_prior is not last.log_prior:
            inputs["log_prior"] = fusion.log_prior[None, :known].astype(np.float32, copy=False)
            if self.features and (is_retaught or wanted > known):
                taught = np.full(self._shapes["taught_log_prior"], NEVER, np.float32)
                taught[0, : wanted - known] = fusion.log_prior[known:]
                inputs["taught_log_prior"] = taught
        if self.features and is_retaught:
            inputs["correction"] = np.zeros((1, self.features), np.float32)
            inputs["correction_rows"] = np.zeros(self._shapes["correction_rows"], np.int32)
            inputs["model_weight"] = np.ones((1, 1), np.float32)
            for end, (name, neutral) in enumerate(LIMITS.items()):
                inputs[name] = np.full(self._shapes[name], neutral, np.float32)
                if correction and correction.limits is not None:
                    inputs[name][0, :wanted] = correction.limits[end]
            if correction:
                inputs["model_weight"] *= correction.model_weight
                inputs["correction"] = correction.weights
                inputs["correction_rows"][:wanted] = correction.rows
        self._last = fusion
        return {name: values for name, values in inputs.items() if name in self._shapes}


def put(frames: np.ndarray, pictures: Sequence[np.ndarray]) -> None:
    """Fill the first rows. NumPy alone would spread a grey picture, or truncate a float one."""
    for row, picture in enumerate(pictures):
        if (picture.dtype, picture.shape) != (frames.dtype, frames.shape[1:]):
            raise InputError(
                f"The model takes uint8 {frames.shape[1:]}, not {picture.dtype} {picture.shape}."
            )
        frames[row] = picture
