"""Does this picture show a new subject?

A burst, or an object that stays in view, is one draw from the mix. Counted at every frame, it
would pass for a sudden new mix, and the next object would be judged by it.
"""

import math

import numpy as np

from edge.priors.checks import Arrays, SavedTracker

BURST_GAP_S = 10.0  # Traps and tills take their shots a second or two apart.
# Frames of a video come 4 to 80 times a second. Photos that were copied bear closer times.
VIDEO_GAPS_S = (1 / 80, 1 / 4)
# These two are changes in the scores, as a share of their spread, and were read from real scores.
SAME_IN_BURST = 0.5  # Most subjects of one class differ by more.
SAME_IN_VIDEO = 0.6  # A subject's frames differ by less, and pictures of two classes by more.
FEW_CLASSES = 8  # With fewer scores to compare, two subjects are often alike by chance.
# Two photos of one subject differ at least by their noise. Scores that do not differ at all, for
# longer than a burst lasts, say nothing of the subject: a saturated model gives them for any item.
COPY = 1e-4
LONGEST_BURST = 10  # Trail cameras offer no more shots than this.
STEADINESS_RATE = 0.05  # The share of steady frames is followed over about a second.
FOOTAGE = 0.5  # With fewer steady frames than this, a video is a series of separate photos.


class Subjects:
    """Compares each picture's scores with those of the last subject that was counted."""

    def __init__(self, num_classes: int) -> None:
        self._counted = self._previous = np.zeros(num_classes)
        self._steadiness = 0.0  # This is the share of frames that were like the one before.
        self._copies = 0
        self._same_in_burst = SAME_IN_BURST * min((num_classes - 1) / FEW_CLASSES, 1)

    def is_new(self, scores: np.ndarray, gap_s: float) -> bool:
        """`gap_s` is the time since the previous picture."""
        scores = scores - scores.sum() / len(scores)  # A constant added to all changes nothing.
        if VIDEO_GAPS_S[0] < gap_s < VIDEO_GAPS_S[1]:
            is_new = self._is_new_in_video(scores)
        else:
            is_new = gap_s > BURST_GAP_S or self._is_new_in_burst(scores)
        self._previous = scores
        if is_new:
            self._counted = scores
        return is_new

    def to_arrays(self) -> Arrays:
        return {
            "subject_scores": np.array([self._counted, self._previous]),
            "copies": np.array(self._copies),
            "steadiness": np.array(self._steadiness),
        }

    def restore(self, saved: SavedTracker) -> None:
        if "subject_scores" in saved:
            scores = saved.by_class("subject_scores", 2, low=-math.inf, high=math.inf)
            self._counted, self._previous = scores
            self._copies = saved.count("copies")
            self._steadiness = saved.number("steadiness", high=1)

    def _is_new_in_burst(self, scores: np.ndarray) -> bool:
        change = _change(scores, self._counted)
        self._copies = self._copies + 1 if change < COPY else 0
        return change > self._same_in_burst or self._copies >= LONGEST_BURST

    def _is_new_in_video(self, scores: np.ndarray) -> bool:
        is_steady = _change(scores, self._previous) <= SAME_IN_VIDEO
        self._steadiness += STEADINESS_RATE * (is_steady - self._steadiness)
        if not is_steady and self._steadiness > FOOTAGE:
            return False  # A subject is coming into view or leaving it, and is only partly seen.
        if self._counted is self._previous:
            return not is_steady
        return _change(scores, self._counted) > SAME_IN_VIDEO


def _change(scores: np.ndarray, earlier: np.ndarray) -> float:
    difference = scores - earlier
    return math.sqrt(difference.dot(difference) / (scores.dot(scores) + 1e-12))
