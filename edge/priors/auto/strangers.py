"""Does this picture show a class that the model knows?

A run of things that the model has no class for would pass for a sudden new mix. Such pictures
weigh less when the candidates are judged. Where one mix has held for long, they are also counted
as that mix, and not as the classes that they happen to resemble.
"""

import numpy as np

from edge.priors.checks import Arrays, SavedTracker

# Unknown things make the scores vaguer than usual, at once. Dusk does so too, but it stays.
RECENT_RATE, LASTING_RATE = 0.25, 0.01
# A rise of this many standard deviations in the entropy halves a picture's weight. The first is for
# a mix that often changes, since each change also raises it, and the second for a settled mix.
SUDDEN_IF_CHANGING, SUDDEN_IF_SETTLED = 0.3, 0.11


class Strangers:
    """Watches for a sudden rise in the entropy of the scores."""

    def __init__(self, entropy_deviation: float) -> None:
        self._deviation = entropy_deviation
        self._recent = self._lasting = 0.0  # These are means of the excess entropy.

    def weigh(self, excess_entropies: np.ndarray, settled: float) -> np.ndarray:
        """The next pictures' weights, from 0 for a sure stranger to 1."""
        sudden = SUDDEN_IF_CHANGING + settled * (SUDDEN_IF_SETTLED - SUDDEN_IF_CHANGING)
        weights = []
        for excess in excess_entropies.tolist():
            self._recent += RECENT_RATE * (excess - self._recent)
            self._lasting += LASTING_RATE * (excess - self._lasting)
            rise = max(self._recent - self._lasting, 0) / self._deviation
            weights.append(1 / (1 + (rise / sudden) ** 4))
        return np.array(weights)

    def to_arrays(self) -> Arrays:
        return {"excess_entropies": np.array([self._recent, self._lasting])}

    def restore(self, saved: SavedTracker) -> None:
        if "excess_entropies" in saved:
            self._recent, self._lasting = saved.array("excess_entropies", 2, low=-1e3).tolist()
