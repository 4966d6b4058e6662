"""Is the mix as counted, or is the site simply a set of classes?

Counts are noisy, and a class that is often mistaken for a present one collects a share of its own.
Sorting the classes into present and absent removes both faults, but would ruin a long tail. So
these shapes compete, as the run lengths do, and the solver's answer for the window competes too.
"""

import numpy as np

from edge.priors.checks import Arrays, Saved
from edge.priors.rules import Site

# A class is present if its boost, v/π, is above this fraction of the typical picture's class's.
THRESHOLDS = np.array([[1 / 8], [1 / 4], [1 / 2]])
SHARE = 0.001  # A site changes its shape far less often than its classes.
COUNTED, PRESENT, SOLVED = 0, slice(1, -1), -1


class Shapes:
    """Holds the shapes of the present mix, between `blend` and the `score` that judges them."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._shapes = np.zeros((len(THRESHOLDS) + 2, len(site.neutral)))
        self._weights = np.full(len(self._shapes), 1 / len(self._shapes))
        self._solved: np.ndarray | None = None

    def blend(self, counted: np.ndarray, solved: np.ndarray | None) -> np.ndarray:
        """The weighted mean of the shapes."""
        shapes, neutral = self._shapes, self._site.neutral
        boosts = counted * self._site.per_neutral
        # A fourth power makes a soft step: 6 % present at half the threshold, and 94 % at twice it.
        steep = np.square(np.square(boosts / (boosts @ counted)))
        present = np.divide(steep * neutral, steep + THRESHOLDS**4, out=shapes[PRESENT])
        present /= present.sum(axis=1, keepdims=True)
        shapes[COUNTED] = counted
        if solved is None:
            shapes[SOLVED], self._solved = counted, None
        elif solved is not self._solved:
            shapes[SOLVED], self._solved = self._site.allowed(solved), solved
        return np.einsum("s,sk->k", self._weights, shapes)

    @property
    def leader(self) -> str:
        """The name of the shape with the most weight."""
        counted, *present, solved = self._weights.tolist()
        if self._solved is not None and solved > max(counted, sum(present)):
            return "solver"
        return "present classes" if sum(present) > counted else "counts"

    def score(self, likelihoods: np.ndarray, evidence: np.ndarray) -> None:
        predictive = np.einsum("sk,nk->sn", self._shapes, likelihoods)
        # Each is judged half and half with the counts, so one stray picture cannot sink it.
        weights = self._weights * np.exp(np.log1p(predictive / predictive[COUNTED]) @ evidence)
        share = SHARE * len(evidence)
        self._weights = weights * ((1 - share) / weights.sum()) + share / len(weights)

    def to_arrays(self) -> Arrays:
        return {"shape_weights": self._weights.copy()}

    def restore(self, saved: Saved) -> None:
        self._weights = saved.array("shape_weights", len(self._weights), high=1)
        saved.require(np.isclose(self._weights.sum(), 1), "shape_weights")
