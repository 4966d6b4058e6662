"""How far may a class that is present be lowered?

For the best accuracy, a rare class gives up most of its pictures to its common lookalikes, and the
last points of accuracy cost it the most. So a class is lowered only as far as pays when its recall
has a price, and never so far that it should lose much more than a third of that. Both sides of the
trade are read from the pictures that were lately decided for it.
"""

import math

import numpy as np
from scipy.special import expit, ndtr

from edge.priors.auto.recent import Recent
from edge.priors.checks import Arrays, SavedTracker
from edge.priors.rules import PRESENT_SHARE, Site

# A class's whole recall is worth this much accuracy, over the root of the number that are present.
# On real scores, these two leave a rare class about 80 % of its recall, and win 85 % of the gain.
RECALL_PRICE = 0.2
MOST_LOST = 0.37  # A weak model gains so much that the price alone would give the class away.

STEEPNESS = 8  # Protection fades quickly below the share that is present, as this power of it.
# A class with this training share is guarded however seldom it comes. That covers every class of a
# small model, and none of the thousand of a general model.
ALWAYS_PRESENT = 1 / 6

EVEN_NATS = 2.0  # Within about this much of being overturned, a picture may be of either class.
MARGIN_RANGE = (0.5, 10.0)  # These are the mean margins of models that are 70 and 99 % right.
USUAL_PICTURES = 4  # A class that is hardly seen is taken to have the model's usual margin.
CLEARANCE = 0.02  # A limit lies this far past the last picture that it gives up, for rounding.
LEAST_LIMIT = 0.7  # Any class's odds may be halved, since a few pictures cannot show every gain.

# The limits are found again once this share of the pictures since the last change is new.
REVIEW_SHARE = 0.25
REVIEW_RANGE = (8, 100)  # It is kept between these numbers of pictures.
FEWEST_PICTURES = 50  # They rest on at least this many, even where the memory is shorter.


class Guard:
    """Holds each class's limit: how many nats its shift may lie below that of the other classes."""

    def __init__(self, site: Site, recent: Recent) -> None:
        self._site, self._recent = site, recent
        self._least_presence = site.training_prior / ALWAYS_PRESENT
        self._limits = np.full(len(site.neutral), LEAST_LIMIT)
        self._unreviewed = 0

    def is_due(self, pictures: int, calm: int) -> bool:
        """Take note of some more pictures, when the mix has seemed steady for `calm` of them."""
        self._unreviewed += pictures
        soonest, latest = REVIEW_RANGE
        return self._unreviewed >= min(max(REVIEW_SHARE * calm, soonest), latest)

    def review(self, shift: np.ndarray, mix: np.ndarray, memory: float) -> None:
        """Find the limits again. `shift` is what would be applied with no guard."""
        self._unreviewed = 0
        classes, logs = self._recent.last(max(memory, FEWEST_PICTURES))
        # NumPy finds the maxima of short rows faster in Fortran order.
        rivals = np.asfortranarray(logs + shift[classes])[:, 1:].max(axis=1)
        order = np.lexsort((-rivals, classes[:, 0]))
        decided, rivals = classes[order, 0], rivals[order]
        # A class gives up a picture once it lies further below the others than its margin there.
        # So each picture stands for a limit, which gives it up along with all of smaller margins.
        margins = _mean_of_others(shift, mix)[decided] - rivals
        given_up = np.arange(1, len(decided) + 1) - np.searchsorted(decided, decided)
        usual = float(np.minimum(-logs[:, 1], MARGIN_RANGE[1]).mean())
        chances = expit((shift[decided] - rivals) / EVEN_NATS)
        lost = _lost_recall(margins, _mean_margins(decided, margins, chances, usual)[decided])
        price = RECALL_PRICE / math.sqrt(max(np.exp(self._log_presence(mix, len(logs))).sum(), 2))
        worth = np.where(lost <= MOST_LOST, given_up / len(decided) - price * lost, -1)
        best = np.zeros(len(mix))
        np.maximum.at(best, decided, worth)
        chosen = worth == best[decided]
        self._limits = np.full(len(mix), LEAST_LIMIT)
        self._limits[decided[chosen]] = np.maximum(margins[chosen] + CLEARANCE, LEAST_LIMIT)

    def apply(self, shift: np.ndarray, mix: np.ndarray, memory: float) -> np.ndarray:
        """`shift`, with no class that is present lowered past its limit."""
        lowest = _mean_of_others(shift, mix) - self._limits + self._log_presence(mix, memory)
        return np.maximum(shift, lowest)

    def to_arrays(self) -> Arrays:
        return {"guard_limits": self._limits.copy(), "unreviewed": np.array(self._unreviewed)}

    def restore(self, saved: SavedTracker) -> None:
        if "guard_limits" in saved:
            self._limits = saved.by_class("guard_limits", new=LEAST_LIMIT)
            self._unreviewed = saved.count("unreviewed")

    def _log_presence(self, mix: np.ndarray, memory: float) -> np.ndarray:
        """0 for a class that is present. Its share must be clear of chance by a standard error."""
        least_share = PRESENT_SHARE + math.sqrt(PRESENT_SHARE / (memory + 1))
        return STEEPNESS * np.log(np.clip(mix / least_share, self._least_presence, 1))


def _mean_of_others(shift: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """For each class, the mean shift of the rest of the mix."""
    return (mix @ shift - mix * shift) / np.maximum(1 - mix, 1e-9)


def _mean_margins(
    decided: np.ndarray, margins: np.ndarray, chances: np.ndarray, usual: float
) -> np.ndarray:
    """Each class's mean, with a picture weighed by its chance of having been rightly decided."""
    least, most = MARGIN_RANGE
    sums = np.bincount(decided, chances * np.minimum(margins, most)) + USUAL_PICTURES * usual
    return np.maximum(sums / (np.bincount(decided, chances) + USUAL_PICTURES), least)


def _lost_recall(lowering: np.ndarray, mean_margins: np.ndarray) -> np.ndarray:
    """The share that a class loses. Calibrated margins with a mean of m are about N(m, 2m)."""
    deviations = np.sqrt(2 * mean_margins)
    kept = ndtr((mean_margins - np.maximum(lowering, 0)) / deviations)
    return 1 - kept / ndtr(mean_margins / deviations)
