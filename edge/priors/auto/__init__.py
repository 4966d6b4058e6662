"""The default method, which needs no tuning. docs/method.md explains it.

subjects.py      Does a picture show a new subject?
batch.py         May it wait, to be learnt from with others?
confusions.py    What does it say about each class?
strangers.py     Is it of a class that the model knows?
run_lengths.py   How far back is the mix the same as now?
solving.py       Which mix does OSQP find for the window?
shapes.py        Is the mix that one, or as counted, or a set of equally likely classes?
shrinkage.py     How much of it is safe to act on?
guard.py         How far may a rare class be lowered?
training_mix.py  How much of it has the model applied already?
"""

import math

import numpy as np

from edge.priors.auto.batch import Batch
from edge.priors.auto.confusions import Lookalikes
from edge.priors.auto.guard import Guard
from edge.priors.auto.recent import LOWEST_LOG, Recent
from edge.priors.auto.run_lengths import RunLengths
from edge.priors.auto.shapes import Shapes
from edge.priors.auto.shrinkage import Shrinkage
from edge.priors.auto.solving import Solving
from edge.priors.auto.strangers import Strangers
from edge.priors.auto.subjects import Subjects
from edge.priors.auto.training_mix import CalibratedMix, LogitBias
from edge.priors.checks import Arrays, SavedTracker, Saving
from edge.priors.method import Estimate, Method, State
from edge.priors.schedule import Problem

WARM_UP_DECISIONS = 20  # Fewer say little about any mix.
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
        self._lookalikes = Lookalikes(self.calibration)
        self._solving = Solving(len(self.site.neutral), self.calibration)
        self._start_cold()

    def admits(self, scores: np.ndarray, gap_s: float) -> bool:
        return self._subjects.is_new(scores, gap_s)

    def learn(self, scores: np.ndarray) -> None:
        self._batch.add(scores)
        if self._batch.is_due or not self._run_lengths.fits_window(len(self._batch)):
            self._catch_up()

    def least_between_solves(self) -> int:
        return min(math.ceil(NEW_FOR_A_SOLVE * len(self.window)), MOST_BETWEEN_SOLVES)

    def problem(self) -> Problem:
        return self._solving.problem(self.window.histogram(), self._recent)

    def accept(self, solution: np.ndarray | None) -> None:
        self.solution, self.solved_decisions = solution, len(self.window)
        self._catch_up()

    def forget(self) -> None:
        if not len(self.window):
            self._start_cold()
            self.refresh()
        elif not self._run_lengths.fits_window(len(self._batch)):
            self._catch_up()

    def refresh(self) -> None:
        counted, memory, signs = self._run_lengths.blend()
        mix = self._shapes.blend(counted, self.solution)
        if self.window.end == 0:
            mix = counted  # A starting prior is kept as it was given.
        prior = (1 - self.floor) * mix + self.floor * self.site.neutral
        trust, is_backed_off = self._shrinkage.trust(counted, memory, signs, self._recent)
        shift = trust * self._shrinkage.shift(prior)
        self._counted, self._unguarded = counted, shift
        if self.site.goal != "accuracy":
            shift = self._guard.apply(shift, counted, memory)
        shift, held = self._training_mix.discount(shift)

        state: State = "backed off" if is_backed_off or min(held, trust) > 0.5 else "adapting"
        if len(self.window) < min(WARM_UP_DECISIONS, self.window.capacity):
            state = "warming up"
        memory = min(memory, self.window.end - len(self._batch), self.window.capacity)
        self._batch.expect(counted, 0 if state == "warming up" else memory)
        trust, is_uneven = trust * (1 - held), trust * held > 0.5
        leader = self._shapes.leader if trust >= 0.5 else "training prior"
        self.estimate = Estimate(prior, shift, state, memory, trust, leader, is_uneven)

    def to_arrays(self) -> Arrays:
        arrays = super().to_arrays()
        for part in self._parts:
            arrays |= part.to_arrays()
        return arrays

    def restore(self, saved: SavedTracker) -> None:
        super().restore(saved)
        if RunLengths.is_in(saved):
            for part in self._parts:
                part.restore(saved)
        else:
            self._run_lengths.recount(self._shrinkage.unknown_signs)
        self.refresh()
        if not self._run_lengths.fits_window(len(self._batch)):
            self._catch_up()

    def _catch_up(self) -> None:
        """Learn from the pictures that wait, and bring the estimate up to date."""
        if len(scores := self._batch.take(len(self.window))):
            self._count(scores)
        self._run_lengths.trim()
        before = self._counted
        self.refresh()
        self._batch.slow_down_if_moved(before)

    def _count(self, scores: np.ndarray) -> None:
        """Each array here has a row for each picture."""
        logs = np.maximum(scores - scores.max(axis=1, keepdims=True), LOWEST_LOG)
        odds = np.exp(logs)
        totals = odds.sum(axis=1)
        entropies = np.log(totals) - np.einsum("nk,nk->n", odds, logs) / totals
        likelihoods = self._lookalikes.at_site(odds / self.site.training_prior)
        likelihoods /= np.einsum("nk,k->n", likelihoods, self.site.neutral)[:, None]

        posteriors = self._posteriors(likelihoods)
        signs = self._shrinkage.signs(entropies, posteriors)
        settled = self._run_lengths.settled
        evidence = self._strangers.weigh(signs[:, 1], settled)
        posteriors += settled * (1 - evidence[:, None]) * (self._counted - posteriors)
        self._training_mix.learn(logs, likelihoods, self.estimate.prior, evidence)
        self._shapes.score(likelihoods, evidence)
        self._run_lengths.learn(likelihoods, posteriors, signs, evidence)
        self._recent.add(logs)
        if self._guard.is_due(len(logs), self._batch.calm):
            self._guard.review(self._unguarded, self._counted, self.estimate.memory)

    def _posteriors(self, likelihoods: np.ndarray) -> np.ndarray:
        """The shares in which each picture is counted."""
        boosts = self._counted * self.site.per_neutral
        if self.calibration is None:
            boosts **= min(1, MAX_COUNTING_BOOST / (self._counted @ boosts))
        elif self.solution is not None:
            self._lookalikes.discount(boosts, self.solution, self.window.histogram())
        posteriors = likelihoods * (self.site.neutral * boosts)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        return posteriors

    def _start_cold(self) -> None:
        self._subjects = Subjects(len(self.site.neutral))
        self._batch = Batch(self.site.neutral)
        self._strangers = Strangers(self._shrinkage.deviation)
        self._run_lengths = RunLengths(self.window, self.site)
        self._run_lengths.trim()
        self._shapes = Shapes(self.site)
        self._recent = Recent(self.window)
        self._guard = Guard(self.site, self._recent)
        self._training_mix = (
            CalibratedMix(self.site, self.calibration) if self.calibration else LogitBias(self.site)
        )
        self._parts: list[Saving] = [self._subjects, self._batch, self._strangers, self._recent]
        self._parts += [self._run_lengths, self._shapes, self._guard, self._training_mix]
