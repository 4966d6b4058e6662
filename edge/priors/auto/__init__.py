"""The default method, which needs no tuning. docs/method.md explains it.

subjects.py      does a picture show a new subject?
batch.py         may it wait, to be learnt from with others?
confusions.py    what does a picture say about each class?
strangers.py     and how much does it say about a change in the mix?
run_lengths.py   how far back is the mix the same as now?
shapes.py        is it as counted, a set of equally likely classes, or OSQP's answer?
shrinkage.py     how much of it is safe to act on?
training_mix.py  and how much of it has the model applied already?
"""

import math
from functools import partial

import numpy as np

from edge.priors.auto.batch import Batch
from edge.priors.auto.confusions import unphotographed_confusions
from edge.priors.auto.run_lengths import RunLengths
from edge.priors.auto.shapes import Shapes
from edge.priors.auto.shrinkage import Shrinkage
from edge.priors.auto.strangers import Strangers
from edge.priors.auto.subjects import Subjects
from edge.priors.auto.training_mix import CalibratedMix, LogitBias
from edge.priors.checks import Arrays, SavedTracker, Saving
from edge.priors.method import Estimate, Method, State
from edge.priors.schedule import Problem
from edge.priors.solver import QpSolver

WARM_UP_DECISIONS = 20  # fewer say little about any mix
LOWEST_LOG_PROBABILITY = -100.0  # as good as 0, but no class is ever ruled out by one picture
# Counting under the present mix sharpens good scores, but it feeds an uncalibrated model's errors.
# For such a model, a typical boost above this is tempered before a picture is counted.
MAX_COUNTING_BOOST = 4.0
# The solver's answer is for the whole window, so it hardly moves until this share of that is new.
NEW_FOR_A_SOLVE = 0.1
MOST_BETWEEN_SOLVES = 100  # A longer window still gets a fresh answer this often.


class Auto(Method):
    """Candidate priors compete on how well each predicted the next picture.

    That needs no label: under a prior v, a picture's likelihood is proportional to Σ p·v/π.
    """

    def set_up(self) -> None:
        self._shrinkage = Shrinkage(self.site, self.calibration)
        self._confusions = unphotographed_confusions(self.calibration)
        self._solver = QpSolver(self.calibration.confusion) if self.calibration else None
        self._start_cold()

    def admits(self, scores: np.ndarray, gap_s: float) -> bool:
        return self._subjects.is_new(scores, gap_s)

    def learn(self, scores: np.ndarray) -> None:
        self._batch.add(scores)
        if self._batch.is_due or not self._run_lengths.fits_window(len(self._batch.scores)):
            self._catch_up()

    def least_between_solves(self) -> int:
        return min(math.ceil(NEW_FOR_A_SOLVE * len(self.window)), MOST_BETWEEN_SOLVES)

    def problem(self) -> Problem | None:
        return partial(self._solver.solve, self.window.histogram()) if self._solver else None

    def accept(self, solution: np.ndarray | None) -> None:
        self.solution, self.solved_decisions = solution, len(self.window)
        self._catch_up()

    def forget(self) -> None:
        if not len(self.window):
            self._start_cold()
            self.refresh()
        elif not self._run_lengths.fits_window(len(self._batch.scores)):
            self._catch_up()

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
        memory = min(memory, self.window.end - len(self._batch.scores), self.window.capacity)
        self._batch.expect(self._counted, 0 if state == "warming up" else memory)
        trust, is_uneven = trust * (1 - held), held * trust > 0.5
        leader = self._shapes.leader if trust >= 0.5 else "training prior"
        self.estimate = Estimate(prior, shift, state, memory, trust, leader, is_uneven)

    def to_arrays(self) -> Arrays:
        arrays = super().to_arrays()
        for part in self._parts():
            arrays |= part.to_arrays()
        return arrays

    def restore(self, saved: SavedTracker) -> None:
        super().restore(saved)
        if "block_sizes" in saved:
            for part in self._parts():
                part.restore(saved)
        else:
            self._run_lengths.recount(self._shrinkage.unknown_signs)
        self.refresh()
        self.forget()

    def _parts(self) -> tuple[Saving, ...]:
        return (
            self._batch,
            self._run_lengths,
            self._shapes,
            self._subjects,
            self._strangers,
            self._training_mix,
        )

    def _catch_up(self) -> None:
        """Learn from the pictures that wait, and bring the estimate up to date."""
        if len(scores := self._batch.take(len(self.window))):
            self._count(scores)
        self._run_lengths.trim()
        self.refresh()

    def _count(self, scores: np.ndarray) -> None:
        """Each array here has a row for each picture."""
        logs = np.maximum(scores - scores.max(axis=1, keepdims=True), LOWEST_LOG_PROBABILITY)
        odds = np.exp(logs)
        totals = odds.sum(axis=1)
        entropies = np.log(totals) - np.einsum("nk,nk->n", odds, logs) / totals
        likelihoods = odds / self.site.training_prior
        if self._confusions is not None:
            likelihoods = np.ascontiguousarray((self._confusions @ likelihoods.T).T)
        likelihoods /= np.einsum("nk,k->n", likelihoods, self.site.neutral)[:, None]

        posteriors = self._posteriors(likelihoods)
        signs = self._shrinkage.signs(entropies, posteriors)
        evidence = np.array([self._strangers.weigh(excess) for excess in signs[:, 1].tolist()])
        self._training_mix.learn(logs, likelihoods, self.estimate.prior, evidence)
        self._shapes.score(likelihoods, evidence)
        self._run_lengths.learn(likelihoods, posteriors, signs, evidence)

    def _posteriors(self, likelihoods: np.ndarray) -> np.ndarray:
        """The shares in which each picture is counted."""
        boosts = self._counted * self.site.per_neutral
        if self.calibration is None:
            boosts **= min(1, MAX_COUNTING_BOOST / (self._counted @ boosts))
        posteriors = likelihoods * (self.site.neutral * boosts)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        return posteriors

    def _start_cold(self) -> None:
        self._run_lengths = RunLengths(self.window, self.site)
        self._run_lengths.trim()
        self._shapes = Shapes(self.site)
        self._subjects = Subjects(len(self.site.neutral))
        self._strangers = Strangers(self._shrinkage.deviation)
        self._batch = Batch(self.site.neutral)
        self._training_mix = (
            CalibratedMix(self.site, self.calibration) if self.calibration else LogitBias(self.site)
        )
