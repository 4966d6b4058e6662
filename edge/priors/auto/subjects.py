"""Does this picture show a new subject?

A burst, or an object that stays in view, is one draw from the mix. Counted at every frame, it
would pass for a sudden new mix, and the next object would be judged by it. Two other views are no
draw at all: an object that is only partly in the picture, and the empty scene between objects.
"""

import math

import numpy as np

from edge.priors.checks import Arrays, SavedTracker

BURST_GAP_S = 10.0  # Traps and tills take their shots a second or two apart.
# Frames of a video come 4 to 80 times a second. Photos that were copied bear closer times.
VIDEO_GAPS_S = (1 / 80, 1 / 4)
# These three are changes in the scores, as a share of their spread, and were read from real scores.
SAME_IN_BURST = 0.5  # Most subjects of one class differ by more.
SAME_IN_VIDEO = 0.6  # A subject's frames differ by less, and pictures of two classes by more.
SAME_ON_RETURN = 0.25  # A still scene differs by less from itself, and hardly any two subjects do.
FEW_CLASSES = 8  # With fewer scores to compare, two subjects are often alike by chance.
# Two photos of one subject differ at least by their noise. Scores that do not differ at all, for
# longer than a burst lasts, say nothing of the subject: a saturated model gives them for any item.
COPY = 1e-4
LONGEST_BURST = 10  # Trail cameras offer no more shots than this.
STEADINESS_RATE = 0.05  # The share of steady frames is followed over about a second.
FOOTAGE = 0.5  # With fewer steady frames than this, a video is a series of separate photos.
SETTLING_S = 0.19  # A view that lasts no longer shows a subject on its way in or out.
# A view that returns is counted again after this many others. It may be the empty scene or a
# product that always looks the same, so its class is neither boosted far nor taken for absent.
REMEMBERED_VIEWS = 8


class Subjects:
    """Cuts the pictures into views, within which the scores hardly change, and counts each once."""

    def __init__(self, num_classes: int) -> None:
        self._view = np.zeros(num_classes)
        self._wait_s: float | None = None  # The view is counted if it lasts this much longer.
        self._earlier = np.zeros((0, num_classes))  # These views were counted, the latest first.
        self._steadiness = 0.0  # This is the share of pictures that continued a view.
        self._copies = 0
        self._tolerance = min((num_classes - 1) / FEW_CLASSES, 1)  # It scales what counts as alike.

    def is_new(self, scores: np.ndarray, gap_s: float) -> bool:
        """`gap_s` is the time since the previous picture."""
        scores = scores - scores.sum() / len(scores)  # A constant added to all changes nothing.
        if gap_s > BURST_GAP_S:
            self._view, self._wait_s = scores, None
            return True
        is_video = VIDEO_GAPS_S[0] < gap_s < VIDEO_GAPS_S[1]
        change = _change(scores, self._view)
        self._copies = self._copies + 1 if change < COPY and not is_video else 0
        is_steady = change <= (SAME_IN_VIDEO if is_video else SAME_IN_BURST * self._tolerance)
        self._steadiness += STEADINESS_RATE * (is_steady - self._steadiness)
        is_footage = self._steadiness > FOOTAGE
        if not is_steady:
            self._view, self._wait_s = scores, SETTLING_S if is_footage and is_video else 0.0
        elif self._wait_s is not None:
            self._wait_s -= gap_s
        if self._wait_s is None or self._wait_s > 0:
            return self._copies >= LONGEST_BURST
        self._view, self._wait_s = scores, None
        return not (is_footage and self._has_returned())

    def to_arrays(self) -> Arrays:
        return {
            "views": np.vstack([self._view, self._earlier]),
            "view_wait_s": np.array([] if self._wait_s is None else [self._wait_s]),
            "copies": np.array(self._copies),
            "steadiness": np.array(self._steadiness),
        }

    def restore(self, saved: SavedTracker) -> None:
        if "views" in saved:
            views = saved.by_class("views", None, low=-math.inf, high=math.inf)
            saved.require(len(views) > 0, "views")
            self._view, self._earlier = views[0], views[1:]
            self._wait_s = next(iter(saved.array("view_wait_s", None).tolist()), None)
            self._copies = saved.count("copies")
            self._steadiness = saved.number("steadiness", high=1)

    def _has_returned(self) -> bool:
        """Whether the view is like one that was lately counted. If not, it becomes one of those."""
        same = SAME_ON_RETURN * self._tolerance
        if any(_change(self._view, view) <= same for view in self._earlier):
            return True
        self._earlier = np.vstack([self._view, self._earlier])[:REMEMBERED_VIEWS]
        return False


def _change(scores: np.ndarray, earlier: np.ndarray) -> float:
    difference = scores - earlier
    return math.sqrt(difference.dot(difference) / (scores.dot(scores) + 1e-12))
