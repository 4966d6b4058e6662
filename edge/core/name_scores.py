"""How well a picture fits any of a model's names, where the model was made from names."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

# SigLIP expects a whole caption. A bare name's logit was 0 to −4 on pictures of its class, with the
# least for small crops of a road, and about −10 on unrelated ones. This keeps the first kind known.
BARE_NAME_ALLOWANCE = 3.0


@dataclass(frozen=True, eq=False)
class NameScores:
    """SigLIP gives each pair of a picture and a text its own probability of being a match."""

    weights: np.ndarray  # Each class has a row, which is multiplied by the unit-length embedding.
    bias: float

    def novelty(self, embedding: np.ndarray) -> float:
        """The probability that the best name is no match."""
        logit = float(np.einsum("cd,d->c", self.weights, embedding).max()) + self.bias
        return (1 - math.tanh((logit + BARE_NAME_ALLOWANCE) / 2)) / 2

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"name_weights": self.weights.astype(np.float32), "name_bias": np.array(self.bias)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "NameScores | None":
        if "name_weights" not in arrays:
            return None
        return cls(arrays["name_weights"], float(arrays["name_bias"]))
