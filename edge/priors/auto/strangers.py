"""How much does a picture say about whether the mix has changed?

A run of things that the model has no class for would pass for a sudden new mix. Such pictures are
counted as usual, but they weigh less when the candidates are judged.
"""

import numpy as np

from edge.priors.checks import Arrays, SavedTracker

# Unknown things make the scores vaguer than usual, at once. Dusk does so too, but it stays.
RECENT_RATE, LASTING_RATE = 0.25, 0.01
SUDDEN = 0.25  # A rise of this many standard deviations in the entropy halves a picture's weight.


class Strangers:
    """Watches for a sudden rise in the entropy of the scores."""

    def __init__(self, entropy_deviation: float) -> None:
        self._deviation = entropy_deviation
        self._recent = self._lasting = 0.0  # These are means of the excess entropy.

    def weigh(self, excess_entropy: float) -> float:
        """The next picture's weight, from 0 for a sure stranger to 1."""
        self._recent += RECENT_RATE * (excess_entropy - self._recent)
        self._lasting += LASTING_RATE * (excess_entropy - self._lasting)
        rise = max(self._recent - self._lasting, 0) / self._deviation
        return 1 / (1 + (rise / SUDDEN) ** 4)

    def to_arrays(self) -> Arrays:
        return {"excess_entropies": np.array([self._recent, self._lasting])}

    def restore(self, saved: SavedTracker) -> None:
        if "excess_entropies" in saved:
            self._recent, self._lasting = saved.array("excess_entropies", 2, low=-1e3).tolist()
