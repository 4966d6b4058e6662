"""How much of an estimate is safe to act on?

A classifier's own errors look like a shift: under blur they pile onto a few classes, and acting on
that feeds them. So the apparent shift, KL(v ‖ π), is set against the doubt, which is how much of a
shift the errors alone could fake. Both are in nats.
"""

import math

import numpy as np

from edge.priors.auto.recent import Recent
from edge.priors.calibration import Calibration
from edge.priors.rules import Site

# Each nat of entropy above what the calibration photos had adds this much doubt. Blur, darkness and
# noise faked from 0.3 to 1.8 times their excess.
DOUBT_PER_EXCESS = 2.0
# The photos' mean entropy is off by chance, and stays so for as long as the calibration is used. So
# an excess must pass this many of its standard errors. At one, a site in six seems degraded.
PHOTO_ERRORS = 3.0
DOUBT_PER_ENTROPY = 0.6  # Each nat adds this much where no photos have checked the model's biases.
HALF_CHECKED_PHOTOS = 5  # A class with this many photos is half way from unchecked to checked.
# A real shift shows most in the clearest pictures, and a pile of errors does not. On real scores,
# clarity correlated with the decided class's boost up to about the first figure when blur, noise,
# fog or darkness faked the shift, and from about the second when the shift was real.
FAKED_TO_REAL = 0.45, 0.55
# With no calibration even clear pictures raise doubt, and their real shift can agree as little as
# 0.4. So they get this credit. It fades between the doubts, in standard deviations, that clear
# pictures stayed under and that degraded ones exceeded.
CLEAR_CREDIT = 0.15
CLEAR_TO_DEGRADED = 0.7, 0.9
# Errors can pile onto one class, so a shift that looks faked is no likelier for being large. A
# share of it is doubted, which is all of it once the doubt reaches this many standard deviations.
WHOLLY_FAKED = 0.7
RARE_BOOST = 0.1  # A class that is never seen is known only to be rarer than this.
# An unchecked model can tell which classes are present, but not their shares: a lookalike may
# collect most of a class's count. With boosts capped, it gains nothing on the true class.
MAX_UNCHECKED_BOOST = 15.0  # This is for a class with no photos. It rises with their number.
# The estimate is a mean over candidates with pseudo-counts, so it is flatter than the true mix.
SHARPENING = 1.4
# A rare visitor matters more than its share. So no class is played down below this part of its
# training share, unless the site's own classes are boosted so little that it stays within the odds.
VISITOR_BOOST = 0.185
VISITOR_ODDS = 50.0


class Shrinkage:
    """Turns an estimate into the shift that the engine applies."""

    def __init__(self, site: Site, calibration: Calibration | None) -> None:
        self._site = site
        photos = calibration.photos_per_class if calibration else np.zeros(len(site.neutral))
        checked = photos / (photos + HALF_CHECKED_PHOTOS)
        self._usual = calibration.usual_entropy if calibration else None
        self._unchecked = 1 - checked
        self._caps = MAX_UNCHECKED_BOOST / (1 - checked) ** 2
        # The unit of this is one picture's variance.
        self._usual_variance = (PHOTO_ERRORS * checked) ** 2 / np.maximum(photos, 1)
        # Entropies and shifts run from 0 to log K. This is about one picture's standard deviation.
        self.deviation = math.log(len(site.neutral)) / 4
        self.unknown_signs = (4 * self.deviation, 0.0)

    def signs(self, entropies: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
        """For each picture, its entropy and the excess over what is usual for its class.

        A class with no photos is held to the mean of the others, since errors may pile onto it.
        """
        usual = entropies if self._usual is None else np.einsum("k,nk->n", self._usual, posteriors)
        return np.array([entropies, entropies - usual]).T

    def trust(
        self, counted: np.ndarray, memory: float, signs: np.ndarray, recent: Recent
    ) -> tuple[float, bool]:
        """The share of the shift to act on, and whether a shift is being held back."""
        entropy, excess = signs.tolist()
        # The excess is a difference of two means, one over pictures and one over photos.
        chance = self.deviation * math.sqrt(1 / (memory + 1) + counted**2 @ self._usual_variance)
        degraded = DOUBT_PER_EXCESS * max(excess - chance, 0)
        unchecked = float(counted @ self._unchecked)
        doubt = degraded + unchecked * min(DOUBT_PER_ENTROPY * entropy, self.deviation)
        boosts = counted * self._site.per_neutral
        apparent = float(counted @ np.log(boosts + 1e-300))
        if apparent > doubt > 0:
            agreement = _agreement(boosts, apparent, *recent.last(memory))
            if self._usual is None:
                agreement += np.interp(doubt / self.deviation, CLEAR_TO_DEGRADED, (CLEAR_CREDIT, 0))
            faked = np.interp(agreement, FAKED_TO_REAL, (1, 0))
            doubt += faked * apparent * (doubt / (WHOLLY_FAKED * self.deviation)) ** 2
        trust = 1 - (doubt / apparent) ** 2 if apparent > doubt + 1e-9 else 0.0
        # With no shift there is nothing to trust, but nothing is being held back either.
        return trust, trust < 0.5 and max(apparent, degraded) > self.deviation / 2

    def shift(self, prior: np.ndarray) -> np.ndarray:
        """log(v/π), held between the visitors' floor and the cap."""
        boosts = np.minimum(prior * self._site.per_neutral, self._caps) ** SHARPENING
        boosts /= boosts @ self._site.neutral
        typical = (boosts * self._site.neutral) @ boosts
        return np.log(np.maximum(boosts, min(VISITOR_BOOST, typical / VISITOR_ODDS)))


def _agreement(boosts: np.ndarray, apparent: float, classes: np.ndarray, logs: np.ndarray) -> float:
    """The correlation of a picture's confidence with its decision's boost, plus its standard error.

    It is 1 where either is constant, since there is then no sign of a fake.
    """
    if not (count := len(logs)):
        return 1.0
    clarity = -np.log(np.exp(logs).sum(axis=1))
    favour = np.log(boosts[classes[:, 0]] + RARE_BOOST)
    clarity -= clarity.sum() / count
    favour -= favour.sum() / count
    spread = math.sqrt(favour @ favour / count)
    if (scale := spread * math.sqrt(clarity @ clarity * count)) < 1e-9:
        return 1.0
    # With few classes, a real shift is small beside that spread, and correlates less in proportion.
    return (float(clarity @ favour) / scale + count**-0.5) * max(spread / apparent, 1)
