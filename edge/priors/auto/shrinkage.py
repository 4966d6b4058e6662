"""How much of an estimate is safe to act on?

A classifier's own errors look like a shift: under blur they pile onto a few classes, and acting on
that feeds them. So the apparent shift, KL(v ‖ π), is set against the doubt, which is how much of a
shift the errors alone could fake. Both are in nats.
"""

import math

import numpy as np

from edge.priors.calibration import Calibration
from edge.priors.rules import Site

# Doubt for each nat of entropy above what the calibration photos had. Blur, darkness and noise
# faked from 0.3 to 1.8 times their excess.
DOUBT_PER_EXCESS = 2.0
# Doubt for each nat of entropy where no photos have checked the model's biases.
DOUBT_PER_ENTROPY = 0.6
HALF_CHECKED_PHOTOS = 5  # a class with this many photos is half way from unchecked to checked
# An unchecked model can tell which classes are present, but not their shares: a lookalike may
# collect most of a class's count. With boosts capped, it gains nothing on the true class.
MAX_UNCHECKED_BOOST = 15.0  # for a class with no photos. It rises quickly with their number
# The estimate is a mean over candidates with pseudo-counts, so it is flatter than the true mix.
SHARPENING = 1.2
# A rare visitor matters more than its share. So no class is played down below this part of its
# training share, unless the site's own classes are boosted so little that it stays within the odds.
VISITOR_BOOST = 0.185
VISITOR_ODDS = 50.0


class Shrinkage:
    """Turns an estimate into the shift that the engine applies."""

    def __init__(self, site: Site, calibration: Calibration | None) -> None:
        self._site = site
        nothing = np.zeros(len(site.neutral))
        photos = calibration.photos_per_class if calibration else nothing
        self._checked = photos / (photos + HALF_CHECKED_PHOTOS)
        usual = self._checked * (calibration.usual_entropy if calibration else nothing)
        self._by_class = np.array([self._checked, usual])
        # Entropies and shifts run from 0 to log K. This is about one picture's standard deviation.
        self.deviation = math.log(len(site.neutral)) / 4
        self.unknown_signs = (4 * self.deviation, 0.0)
        self._caps = MAX_UNCHECKED_BOOST / (1 - self._checked) ** 2

    def signs(self, entropies: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
        """For each picture, its entropy and the excess over what is usual for its class."""
        checked, usual = np.einsum("sk,nk->sn", self._by_class, posteriors)
        return np.array([entropies, entropies * checked - usual]).T

    def weigh(
        self, prior: np.ndarray, counted: np.ndarray, memory: float, signs: np.ndarray
    ) -> tuple[np.ndarray, float, bool]:
        """The shift, the trust that scaled it, and whether it is being held back."""
        entropy, excess = signs.tolist()
        unchecked = 1 - float(counted @ self._checked)
        degraded = DOUBT_PER_EXCESS * max(excess - self.deviation / math.sqrt(memory + 1), 0)
        doubt = degraded + unchecked * min(DOUBT_PER_ENTROPY * entropy, self.deviation)
        apparent = float(counted @ np.log(counted * self._site.per_neutral + 1e-300))
        trust = 1 - (doubt / apparent) ** 2 if apparent > doubt + 1e-9 else 0.0
        # With no shift there is nothing to trust, but nothing is being held back either.
        backed_off = trust < 0.5 and max(apparent, degraded) > self.deviation / 2
        return trust * np.log(self._boosts(prior)), trust, backed_off

    def _boosts(self, prior: np.ndarray) -> np.ndarray:
        """v/π, held between the visitors' floor and the cap."""
        boosts = np.minimum(prior * self._site.per_neutral, self._caps) ** SHARPENING
        boosts /= boosts @ self._site.neutral
        typical = (boosts * self._site.neutral) @ boosts
        return np.maximum(boosts, min(VISITOR_BOOST, typical / VISITOR_ODDS))
