"""The fused graph's inputs and outputs, which every backend binds by name."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edge.core.errors import InputError

INPUTS = {"frame": np.uint8, "log_prior": np.float32, "inverse_temperature": np.float32}
OUTPUTS = {"logits": np.float32, "top_indices": np.int32, "top_probabilities": np.float32}


def check_names(names: Iterable[str], graph_path: Path) -> None:
    if set(names) != {*INPUTS, *OUTPUTS}:
        raise InputError(f"{graph_path} is not a fused graph. Make one with `edge export`.")


def put(tensor: np.ndarray, values: np.ndarray) -> None:
    """Fill a batch of one. NumPy alone would spread a grey picture, or truncate a float one."""
    if values.shape != tensor.shape[1:] or not np.can_cast(values.dtype, tensor.dtype, "same_kind"):
        raise InputError(
            f"The model takes {tensor.dtype} {tensor.shape[1:]}, not {values.dtype} {values.shape}."
        )
    tensor[0] = values
