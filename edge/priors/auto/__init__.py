"""The default method, which needs no tuning. docs/method.md explains it.

confusions.py   what does a picture say about each class?
run_lengths.py  how far back is the mix the same as now?
shapes.py       is it as counted, a set of equally likely classes, or OSQP's answer?
shrinkage.py    how much of it is safe to act on?
"""

from functools import partial

import numpy as np

from edge.priors.auto.confusions import unphotographed_confusions
from edge.priors.auto.run_lengths import RunLengths
from edge.priors.auto.shapes import Shapes
from edge.priors.auto.shrinkage import Shrinkage
from edge.priors.checks import Arrays, Saved
from edge.priors.method import Estimate, Method, State
from edge.priors.schedule import Problem
from edge.priors.solver import QpSolver

WARM_UP_DECISIONS = 20  # fewer say little about any mix
LOWEST_LOG_PROBABILITY = -100.0  # as good as 0, but no class is ever ruled out by one picture


class Auto(Method):
    """Candidate priors compete on how well each predicted the next picture.

    That needs no label: under a prior v, a picture's likelihood is proportional to Σ p·v/π.
    """

    def set_up(self) -> None:
        self._run_lengths = RunLengths(self.window, self.site)
        self._shapes = Shapes(self.site)
        self._shrinkage = Shrinkage(self.site, self.calibration)
        self._confusions = unphotographed_confusions(self.calibration)
        self._solver = QpSolver(self.calibration.confusion) if self.calibration else None

    def learn(self, scores: np.ndarray) -> None:
        logs = np.maximum(scores - scores.max(), LOWEST_LOG_PROBABILITY)
        odds = np.exp(logs)
        total = odds.sum()
        entropy = np.log(total) - odds @ logs / total
        likelihoods = odds / self.site.training_prior
        if self._confusions is not None:
            likelihoods = self._confusions @ likelihoods
        likelihoods /= likelihoods @ self.site.neutral

        posterior = likelihoods * self._counted
        posterior /= posterior.sum()
        self._shapes.score(likelihoods)
        self._run_lengths.score(likelihoods)
        self._run_lengths.add(posterior, self._shrinkage.signs(entropy, posterior))
        self.refresh()

    def problem(self) -> Problem | None:
        return partial(self._solver.solve, self.window.histogram()) if self._solver else None

    def forget(self) -> None:
        self._run_lengths.trim()
        if not len(self.window):
            self._shapes = Shapes(self.site)
        self.refresh()

    def refresh(self) -> None:
        self._counted, memory, signs = self._run_lengths.blend()
        mix = self._shapes.blend(self._counted, self.solution)
        if self.window.end == 0:
            mix = self._counted  # a starting prior, as it was given
        prior = (1 - self.floor) * mix + self.floor * self.site.neutral
        shift, trust, backed_off = self._shrinkage.weigh(prior, self._counted, memory, signs)
        state: State = "backed off" if backed_off else "adapting"
        if len(self.window) < min(WARM_UP_DECISIONS, self.window.capacity):
            state = "warming up"
        self.estimate = Estimate(prior, shift, state, min(memory, len(self.window)), trust)

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | self._run_lengths.to_arrays() | self._shapes.to_arrays()

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        if "block_sizes" in saved:
            self._run_lengths.restore(saved)
            self._shapes.restore(saved)
        else:
            self._run_lengths.recount(self._shrinkage.unknown_signs)
