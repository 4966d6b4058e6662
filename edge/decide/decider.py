"""The one class through which the live loop, replay, review and users' own loops decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edge.core.errors import InputError
from edge.core.lessons import Observation, is_nothing
from edge.core.records import UNKNOWN_FROM, Fusion, Scores, unit
from edge.decide.learner import Fitted, Learner
from edge.priors.calibration import Calibration
from edge.priors.checks import numbers
from edge.priors.reindex import reindexed
from edge.priors.rules import ClassRules
from edge.priors.tracker import PriorTracker, Ranking, rank

CENTRE_PICTURES = 1_000  # the mean embedding follows about this many


@dataclass(frozen=True, eq=False)
class LabelledDecision:
    """One decision. `index` and `label` are None if there is a `reason`, or no class yet."""

    index: int | None
    label: str | None
    confidence: float
    top: Ranking
    raw_index: int | None  # the decision without the prior
    raw_label: str | None
    novelty: float | None  # from 0 to 1, where there are examples to compare with
    reason: str | None  # "unsure" or "unknown"
    observation: Observation | None = field(repr=False)  # None if there was no embedding
    evidence: np.ndarray = field(repr=False)  # the logits as the lessons have corrected them

    @property
    def is_ignored(self) -> bool:
        """Whether it shows what was taught as "nothing of interest"."""
        return is_nothing(self.label)


class Decider:
    """Decides with a camera's prior, a model's lessons and the rules. It does no I/O.

    >>> decider = Decider([])
    >>> decider.teach(decider.step(None, [1.0, 0.1]), "robin")
    >>> decider.teach(decider.step(None, [0.1, 1.0]), "wren")
    >>> decider.step(None, [0.9, 0.2]).label
    'robin'

    `step` ranks in NumPy. Where an engine ranks, call `fusion`, `decide` and `learn` in turn.
    Deciders that are given one `learner` share their lessons. `options` are `PriorTracker`'s.
    """

    def __init__(
        self,
        labels: Sequence[str],
        calibration: Calibration | None = None,
        *,
        learner: Learner | None = None,
        reject_unknown: bool = False,
        **options: Any,
    ) -> None:
        if isinstance(labels, str) or len(labels) == 1:
            raise InputError("Give a list of two or more labels, or an empty one for a backbone.")
        self.learner = Learner(labels, calibration) if learner is None else learner
        self.reject_unknown = reject_unknown
        self.labels = tuple(labels)  # the model's, and then the taught ones
        self._calibration, self._options = calibration, options
        self._rules: ClassRules = options.pop("rules", None) or ClassRules()
        self._vacant: list[int] = []
        self._seen, self._centre = 0, np.zeros(1, np.float32)
        self._fused: tuple[Fitted, np.ndarray, Fusion] | None = None
        self.tracker = self._new_tracker()
        self._follow_learner()

    @property
    def prior(self) -> np.ndarray:
        """The estimated mix, with a share for each of `labels`."""
        return self.tracker.prior[: len(self.labels)]

    def step(
        self,
        logits: ArrayLike | None,
        embedding: ArrayLike | None = None,
        time_s: float | None = None,
    ) -> LabelledDecision:
        """Decide under the present prior and lessons, and then count the picture."""
        logits = numbers(() if logits is None else logits, "The logits").astype(float).ravel()
        if len(logits) != self.learner.known:
            raise InputError(f"Expected {self.learner.known} logits, not {len(logits)}.")
        if embedding is not None:
            embedding = np.atleast_1d(numbers(embedding, "The embedding").squeeze())
            self.learner.check(embedding := embedding.astype(np.float32))
        fusion = self.fusion(time_s)
        top = rank(fusion.apply(logits, embedding)) if self.labels else ()
        decision = self._decide(top, logits, embedding)
        self.learn(decision, time_s)
        return decision

    def teach(self, decision: LabelledDecision, label: str) -> None:
        """Say what a picture really showed. Teaching it again replaces the lesson."""
        if getattr(decision, "observation", None) is None:
            raise InputError("Only a decision that `step` made with an embedding can be taught.")
        assert decision.observation
        self.learner.teach(decision.observation, decision.observation, label)
        self._follow_learner()

    def withdraw(self, decision: LabelledDecision) -> None:
        """Take back the lesson on this decision, if there is one."""
        self.learner.withdraw(decision.observation)
        self._follow_learner()

    def fusion(self, time_s: float | None = None) -> Fusion:
        """What the engine needs in order to rank a picture that was taken at `time_s`."""
        self._follow_learner()
        self.tracker.advance(time_s)
        log_prior, fit = self.tracker.log_prior, self.learner.fit
        if fit is None:
            return Fusion(log_prior[: len(self.labels)], self.tracker.inverse_temperature)
        if self._fused is None or self._fused[0] is not fit or self._fused[1] is not log_prior:
            self._fused = fit, log_prior, self._with_lessons(fit, log_prior[: len(self.labels)])
        return self._fused[2]

    def decide(self, scores: Scores) -> LabelledDecision:
        """Apply the rules to the engine's own ranking. Nothing is learnt."""
        top = zip(scores.top_indices.tolist(), scores.top_probabilities.tolist(), strict=True)
        return self._decide(tuple(top), scores.logits.astype(float), scores.embedding)

    def learn(self, decision: LabelledDecision, time_s: float | None = None) -> None:
        """Count one sighting towards the prior, unless it is unknown or of no interest."""
        if decision.observation:
            self._seen, self._centre = self._seen + 1, decision.observation.centre
        if len(self.labels) > 1 and decision.reason != "unknown" and not decision.is_ignored:
            self.tracker.observe(decision.evidence, time_s)

    def restore(
        self, arrays: Mapping[str, np.ndarray], labels: Sequence[str], time_s: float | None = None
    ) -> None:
        """Resume the tracker from arrays that it saved when the classes were `labels`."""
        self._follow_learner()
        known = self.learner.known
        taught = {label: k for k, label in enumerate(labels) if k >= known}
        sources = [*range(known), *(taught.get(label, -1) for label in self.labels[known:])]
        sources += [-1] * (self.tracker.num_classes - len(sources))
        unchanged = tuple(labels[known:]) == self.labels[known:]
        self.tracker.restore(arrays if unchanged else reindexed(arrays, sources), time_s)

    def _decide(
        self, top: Ranking, logits: np.ndarray, embedding: np.ndarray | None
    ) -> LabelledDecision:
        top = tuple(pair for pair in top if pair[0] < len(self.labels))
        top = tuple(pair for pair in top if pair[0] not in self._vacant)
        direction = None if embedding is None else unit(embedding)
        novelty = None if direction is None else self.learner.novelty(direction)
        evidence = self._corrected(logits, embedding)
        index = raw_index = 0 if self.labels else None
        if len(self.labels) > 1:
            judged = self.tracker.judge(top, evidence)
            index, raw_index, top = judged.index, judged.raw_index, judged.top
        reason = "unsure" if index is None else None
        if not top or (self.reject_unknown and (novelty or 0) >= UNKNOWN_FROM):
            index, reason = None, "unknown"
        label, raw_label = (None if k is None else self.labels[k] for k in (index, raw_index))
        seen = None
        if embedding is not None and direction is not None:
            seen = Observation(embedding, logits, self._shift(), self._moved(direction), label)
        confidence = top[0][1] if top else 0.0
        return LabelledDecision(
            index, label, confidence, top, raw_index, raw_label, novelty, reason, seen, evidence
        )

    def _moved(self, direction: np.ndarray) -> np.ndarray:
        """The mean embedding, with one more. After a restart it goes on from the lessons' own."""
        if not self._seen and len(self.learner):
            self._seen, self._centre = len(self.learner), self.learner.centre
        # Starting as if from two embeddings of zeros keeps a first picture off the centre.
        return self._centre + (direction - self._centre) / min(self._seen + 3, CENTRE_PICTURES)

    def _shift(self) -> np.ndarray:
        shift = self.tracker.log_prior[: self.learner.known]
        return shift - self._calibration.bias if self._calibration else shift

    def _corrected(self, logits: np.ndarray, embedding: np.ndarray | None) -> np.ndarray:
        """Were the tracker given the model's own, it would count a taught class as a lookalike."""
        if (fit := self.learner.fit) is None:
            return logits
        scale = self.tracker.inverse_temperature
        lessons = Fusion(np.maximum(fit.offsets, -1e4), scale, fit.correction)
        return lessons.apply(logits, embedding) / scale

    def _with_lessons(self, fit: Fitted, log_prior: np.ndarray) -> Fusion:
        total = log_prior + fit.offsets
        if self._rules.goal != "balanced":
            total += fit.frequencies
        # A class that has just been taught is here, although the tracker has yet to count it.
        total[self.learner.known :] -= np.minimum(log_prior[self.learner.known :], 0)
        total[self._vacant] = fit.offsets[self._vacant]
        return Fusion(total.astype(np.float32), self.tracker.inverse_temperature, fit.correction)

    def _follow_learner(self) -> None:
        """Give the tracker the learner's present classes, keeping what it has learnt."""
        if self.labels is self.learner.labels and self._vacant == self.learner.vacant:
            return
        before = self.labels, self._vacant
        self.labels, self._vacant = self.learner.labels, self.learner.vacant
        if before != (self.labels, self._vacant):
            arrays, self.tracker = self.tracker.to_arrays(), self._new_tracker()
            self.restore(arrays, before[0])

    def _new_tracker(self) -> PriorTracker:
        calibration, options, rules = self._calibration, dict(self._options), self._rules
        if self.learner.known and (more := len(self.labels) - self.learner.known):
            calibration = calibration and calibration.with_more_classes(more)
            if options.get("training_prior") is not None:
                shares = np.asarray(options["training_prior"], float)
                options["training_prior"] = np.pad(shares, (0, more), "mean")
            if rules.start is not None:
                rules = replace(rules, start=np.pad(np.asarray(rules.start), (0, more)))
        rules = replace(rules, impossible=[*rules.impossible, *self._vacant])
        return PriorTracker(max(len(self.labels), 2), calibration, rules=rules, **options)
