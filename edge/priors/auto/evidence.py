"""How much does a picture say about whether the mix has changed?

The candidates are scored as if each picture were a fresh draw of a known class. A second shot of
the same subject is not fresh, and a thing that the model has no class for is not known. Both would
pass for a sudden new mix, so they are counted as usual but weigh less in the scoring.
"""

import math

import numpy as np

from edge.priors.checks import Arrays, Saved

BURST_GAP_S = 10.0  # traps and tills take their shots a second or two apart
MAX_REPEATS = 9  # the longest burst that trail cameras offer is ten shots
# The change in the scores, as a share of their spread. Two subjects of one class differ by more.
SAME_SUBJECT = 0.35
# Unknown things make the scores vaguer than usual, at once. Dusk does so too, but it stays.
RECENT_RATE, LASTING_RATE = 0.25, 0.01
SUDDEN = 0.25  # in standard deviations of one picture's entropy: a rise that halves its weight


class Evidence:
    def __init__(self, num_classes: int, entropy_deviation: float) -> None:
        self._deviation = entropy_deviation
        self._last = np.zeros(num_classes)
        self._repeats = 0
        self._recent = self._lasting = 0.0  # means of the excess entropy

    def weigh(self, scores: np.ndarray, gap_s: float, excess_entropy: float) -> float:
        """From 0 for a repeat to 1. `gap_s` is the time since the last picture."""
        last, self._last = self._last, scores
        if gap_s <= BURST_GAP_S and self._repeats < MAX_REPEATS and _alike(scores, last):
            self._repeats += 1
            return 0.0
        self._repeats = 0
        self._recent += RECENT_RATE * (excess_entropy - self._recent)
        self._lasting += LASTING_RATE * (excess_entropy - self._lasting)
        rise = max(self._recent - self._lasting, 0) / self._deviation
        return 1 / (1 + (rise / SUDDEN) ** 4)

    def to_arrays(self) -> Arrays:
        return {
            "last_scores": self._last.copy(),
            "repeats": np.array(self._repeats),
            "excess_entropies": np.array([self._recent, self._lasting]),
        }

    def restore(self, saved: Saved) -> None:
        if "last_scores" in saved:
            self._last = saved.array("last_scores", len(self._last), low=-math.inf, high=math.inf)
            self._repeats = saved.count("repeats")
            self._recent, self._lasting = saved.array("excess_entropies", 2, low=-1e3).tolist()


def _alike(scores: np.ndarray, last: np.ndarray) -> bool:
    return bool(np.var(scores - last) <= SAME_SUBJECT**2 * np.var(scores))
