"""How far may a class that is present be lowered?

For the best accuracy, a rare class gives up most of its pictures to its common lookalikes, and the
last points of accuracy cost it the most. So a class is lowered only as far as pays when its recall
has a price. Both sides of that trade are read from the pictures that were lately decided for it.
"""

import numpy as np
from scipy.special import expit, ndtr

from edge.priors.auto.recent import Recent
from edge.priors.checks import Arrays, SavedTracker
from edge.priors.rules import Site

# A class's whole recall is worth this much accuracy, over the root of the number that are present.
# On real scores that leaves a rare class about 80 % of its recall, and wins about 85 % of the gain.
RECALL_PRICE = 0.2
PRESENT_SHARE = 0.025  # A weak model's errors alone can give an absent class 2 % of the count.
STEEPNESS = 8  # So protection fades quickly below that share, as this power of it.
# A class is taken to have this part of its training share. So every class of a small model is
# guarded, however seldom it comes, and the thousand of a general model are not.
LEAST_BOOST = 0.15
SURE_NATS = 0.5  # A picture that the prior overturns by this much is a nearly sure gain.
EVEN_NATS = 2.0  # Within about this much of being overturned, a picture may be of either class.
MARGIN_RANGE = (0.5, 10.0)  # These are the mean margins of models that are 70 and 99 % right.
USUAL_PICTURES = 4  # A class that is hardly seen is taken to have the model's usual margin.
CLEARANCE = 0.1  # The prior moves, so a limit lies this far past the last picture it overturns.
UNLIMITED = 100.0
# The limits are found again once this share of the pictures since the last change is new.
REVIEW_SHARE = 0.25
REVIEW_RANGE = (8, 100)  # It is kept between these numbers of pictures.
FEWEST_PICTURES = 50  # They rest on at least this many, even where the memory is shorter.


class Guard:
    """Holds each class's limit: how many nats it may lie below the mean shift of the mix."""

    def __init__(self, site: Site, recent: Recent) -> None:
        self._site, self._recent = site, recent
        self._limits = np.full(len(site.neutral), UNLIMITED)
        self._unreviewed = 0

    def is_due(self, pictures: int, calm: int) -> bool:
        """Take note of some more pictures, when the mix has seemed steady for `calm` of them."""
        self._unreviewed += pictures
        soonest, latest = REVIEW_RANGE
        return self._unreviewed >= min(max(REVIEW_SHARE * calm, soonest), latest)

    def review(self, shift: np.ndarray, mix: np.ndarray, memory: float) -> None:
        """Find the limits again. `shift` is what would be applied with no guard."""
        self._unreviewed = 0
        self._limits = self._best_limits(shift, mix, max(memory, FEWEST_PICTURES))

    def apply(self, shift: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """`shift`, with no class that is present lowered past its limit."""
        return np.maximum(shift, mix @ shift - self._limits + self._log_presence(mix))

    def to_arrays(self) -> Arrays:
        return {"guard_limits": self._limits.copy(), "unreviewed": np.array(self._unreviewed)}

    def restore(self, saved: SavedTracker) -> None:
        if "guard_limits" in saved:
            self._limits = saved.by_class("guard_limits", high=UNLIMITED, new=UNLIMITED)
            self._unreviewed = saved.count("unreviewed")

    def _log_presence(self, mix: np.ndarray) -> np.ndarray:
        shares = np.maximum(mix, LEAST_BOOST * self._site.training_prior)
        return STEEPNESS * np.log(np.minimum(shares / PRESENT_SHARE, 1))

    def _best_limits(self, shift: np.ndarray, mix: np.ndarray, pictures: float) -> np.ndarray:
        classes, logs = self._recent.last(pictures)
        # A picture is overturned once its class lies further below the mean shift than its margin.
        rivals = (logs[:, 1:] + shift[classes[:, 1:]]).max(axis=1)
        order = np.lexsort((-rivals, classes[:, 0]))
        decided, rivals = classes[order, 0], rivals[order]
        margins, excess = mix @ shift - rivals, rivals - shift[decided]
        # Each picture stands for the limit that just overturns it, and all with smaller margins.
        gains = np.tanh(np.maximum(excess, 0) / SURE_NATS) / len(decided)
        totals = np.bincount(decided, gains, len(mix))
        gained = np.cumsum(gains) - (np.cumsum(totals) - totals)[decided]
        usual = float(np.minimum(-logs[:, 1], MARGIN_RANGE[1]).mean())
        mean_margins = _mean_margins(decided, margins, expit(-excess / EVEN_NATS), usual)
        present = max(np.exp(self._log_presence(mix)).sum(), 2)
        worth = gained - RECALL_PRICE / present**0.5 * _lost_recall(margins, mean_margins[decided])
        best = np.full(len(mix), -np.inf)
        np.maximum.at(best, decided, worth)
        chosen = worth == best[decided]
        limits = np.full(len(mix), UNLIMITED)
        limits[decided[chosen]] = np.clip(margins[chosen] + CLEARANCE, 0, UNLIMITED)
        return limits


def _mean_margins(
    decided: np.ndarray, margins: np.ndarray, chances: np.ndarray, usual: float
) -> np.ndarray:
    """Each class's mean, with a picture weighed by its chance of having been rightly decided."""
    least, most = MARGIN_RANGE
    sums = np.bincount(decided, chances * np.minimum(margins, most)) + USUAL_PICTURES * usual
    return np.clip(sums / (np.bincount(decided, chances) + USUAL_PICTURES), least, most)


def _lost_recall(lowering: np.ndarray, mean_margins: np.ndarray) -> np.ndarray:
    """The share that a class loses. Calibrated margins with a mean of m are about N(m, 2m)."""
    deviations = np.sqrt(2 * mean_margins)
    kept = ndtr((mean_margins - np.maximum(lowering, 0)) / deviations)
    return 1 - kept / ndtr(mean_margins / deviations)
