"""The default method, which needs no tuning. docs/method.md explains it.

confusions.py    what does a picture say about each class?
evidence.py      and how much does it say about a change in the mix?
run_lengths.py   how far back is the mix the same as now?
shapes.py        is it as counted, a set of equally likely classes, or OSQP's answer?
shrinkage.py     how much of it is safe to act on?
training_mix.py  and how much of it has the model applied already?
"""

from functools import partial

import numpy as np

from edge.priors.auto.confusions import unphotographed_confusions
from edge.priors.auto.evidence import Evidence
from edge.priors.auto.run_lengths import RunLengths
from edge.priors.auto.shapes import Shapes
from edge.priors.auto.shrinkage import Shrinkage
from edge.priors.auto.training_mix import CalibratedMix, LogitBias
from edge.priors.checks import Arrays, Saved
from edge.priors.method import Estimate, Method, State
from edge.priors.schedule import Problem
from edge.priors.solver import QpSolver

WARM_UP_DECISIONS = 20  # fewer say little about any mix
LOWEST_LOG_PROBABILITY = -100.0  # as good as 0, but no class is ever ruled out by one picture
# Counting under the present mix sharpens good scores, but it feeds an uncalibrated model's errors.
# For such a model, a typical boost above this is tempered before a picture is counted.
MAX_COUNTING_BOOST = 4.0


class Auto(Method):
    """Candidate priors compete on how well each predicted the next picture.

    That needs no label: under a prior v, a picture's likelihood is proportional to Σ p·v/π.
    """

    def set_up(self) -> None:
        self._shrinkage = Shrinkage(self.site, self.calibration)
        self._confusions = unphotographed_confusions(self.calibration)
        self._solver = QpSolver(self.calibration.confusion) if self.calibration else None
        self._start_cold()

    def learn(self, scores: np.ndarray, gap_s: float) -> None:
        logs = np.maximum(scores - scores.max(), LOWEST_LOG_PROBABILITY)
        odds = np.exp(logs)
        total = odds.sum()
        entropy = np.log(total) - odds @ logs / total
        likelihoods = odds / self.site.training_prior
        if self._confusions is not None:
            likelihoods = self._confusions @ likelihoods
        likelihoods /= likelihoods @ self.site.neutral

        posterior = self._posterior(likelihoods)
        signs = self._shrinkage.signs(entropy, posterior)
        weight = self._evidence.weigh(logs, gap_s, signs[1])
        self._training_mix.learn(logs, likelihoods, self.estimate.prior, weight)
        self._shapes.score(likelihoods, weight)
        self._run_lengths.score(likelihoods, weight)
        self._run_lengths.add(posterior, signs, weight)
        self.refresh()

    def problem(self) -> Problem | None:
        return partial(self._solver.solve, self.window.histogram()) if self._solver else None

    def forget(self) -> None:
        if len(self.window):
            self._run_lengths.trim()
        else:
            self._start_cold()
        self.refresh()

    def refresh(self) -> None:
        self._counted, memory, signs = self._run_lengths.blend()
        mix = self._shapes.blend(self._counted, self.solution)
        if self.window.end == 0:
            mix = self._counted  # a starting prior, as it was given
        prior = (1 - self.floor) * mix + self.floor * self.site.neutral
        shift, trust, backed_off = self._shrinkage.weigh(prior, self._counted, memory, signs)
        shift, held = self._training_mix.discount(shift)
        state: State = "backed off" if backed_off or (held > 0.5 and trust > 0.5) else "adapting"
        if len(self.window) < min(WARM_UP_DECISIONS, self.window.capacity):
            state = "warming up"
        memory = min(memory, len(self.window))
        self.estimate = Estimate(
            prior, shift, state, memory, trust * (1 - held), held * trust > 0.5
        )

    def to_arrays(self) -> Arrays:
        arrays = super().to_arrays()
        for part in (self._run_lengths, self._shapes, self._evidence, self._training_mix):
            arrays |= part.to_arrays()
        return arrays

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        if "block_sizes" in saved:
            for part in (self._run_lengths, self._shapes, self._evidence, self._training_mix):
                part.restore(saved)
        else:
            self._run_lengths.recount(self._shrinkage.unknown_signs)

    def _posterior(self, likelihoods: np.ndarray) -> np.ndarray:
        """The shares in which a picture is counted."""
        boosts = self._counted * self.site.per_neutral
        if self.calibration is None:
            boosts **= min(1, MAX_COUNTING_BOOST / (self._counted @ boosts))
        posterior = likelihoods * self.site.neutral * boosts
        return posterior / posterior.sum()

    def _start_cold(self) -> None:
        self._run_lengths = RunLengths(self.window, self.site)
        self._run_lengths.trim()
        self._shapes = Shapes(self.site)
        self._evidence = Evidence(len(self.site.neutral), self._shrinkage.deviation)
        self._training_mix = (
            CalibratedMix(self.site, self.calibration) if self.calibration else LogitBias(self.site)
        )
