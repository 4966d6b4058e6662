"""The one class through which the live loop, replay, review and users' own loops decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edge.core.classes import Classes
from edge.core.errors import InputError
from edge.core.lessons import Observation, is_nothing
from edge.core.records import NEVER, UNKNOWN_FROM, Fusion, Scores, unit
from edge.decide import rules
from edge.decide.learner import Fitted, Learner
from edge.decide.voting import pooled, vote
from edge.priors.calibration import Calibration
from edge.priors.checks import numbers
from edge.priors.reindex import reindexed
from edge.priors.rules import ClassRules
from edge.priors.tracker import PriorTracker, Ranking, rank

REVIEW_BELOW = 0.5  # a decision with less confidence is more likely wrong than right
SURELY_NOTHING = 0.5  # with less confidence, something is more likely there than not
LOWEST_OFFSET = -1e4  # as good as impossible, and still safe for the tracker's arithmetic


@dataclass(frozen=True, eq=False)
class LabelledDecision:
    """One decision. `index` and `label` are None if there is a `reason`."""

    index: int | None
    label: str | None
    confidence: float
    top: Ranking
    raw_index: int | None  # the decision without the prior
    raw_label: str | None
    novelty: float | None  # from 0 to 1, where there are examples to compare with
    reason: str | None  # "unsure", "unknown" or "retired"
    view: int  # the position of the view that speaks for the sighting
    classes: Classes = field(repr=False)  # those that the indices refer to
    observation: Observation | None = field(repr=False)  # None if there was no embedding
    evidence: np.ndarray = field(repr=False)  # the logits as the lessons have corrected them

    @property
    def is_ignored(self) -> bool:
        """Whether it surely shows what was taught as "nothing of interest"."""
        return is_nothing(self.label)

    @property
    def needs_review(self) -> bool:
        """Whether a person should look at it: it has no label, or is unsure or unfamiliar."""
        is_odd = self.confidence < REVIEW_BELOW or (self.novelty or 0) >= UNKNOWN_FROM
        return self.label is None or (is_odd and not self.is_ignored)


class Decider:
    """Decides with a camera's prior, a model's lessons and the rules. It does no I/O.

    >>> decider = Decider([])
    >>> decider.teach(decider.step(None, [1.0, 0.1]), "robin")
    >>> decider.teach(decider.step(None, [0.1, 1.0]), "wren")
    >>> decider.step(None, [0.9, 0.2]).label
    'robin'

    `step` ranks in NumPy. Where an engine ranks, call `fusion`, `decide` and `learn` in turn.
    Deciders that are given one `learner` share their lessons and their classes. `options` are
    `PriorTracker`'s, but its `rules` may give classes by name.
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
        self._calibration, self._options = calibration, options
        self._bias = calibration.bias if calibration else np.zeros(len(labels))
        self._rules: ClassRules = options.pop("rules", None) or ClassRules()
        self._fused: tuple[Fitted, np.ndarray, Fusion] | None = None
        rules.check_conflicts(self._rules, self.learner.classes)
        self._adopt(self.learner.classes, self._new_tracker(self.learner.classes))

    @property
    def classes(self) -> Classes:
        return self._current[0]

    @property
    def tracker(self) -> PriorTracker:
        """It is replaced when the classes change."""
        return self._current[1]

    @property
    def labels(self) -> tuple[str, ...]:
        """The model's classes and then the taught ones, by their present names."""
        return self.classes.labels

    @property
    def prior(self) -> np.ndarray:
        """The estimated mix, with a share for each of `labels`."""
        return self.published[1]

    @property
    def published(self) -> tuple[Classes, np.ndarray]:
        """The classes and their estimated mix, which always match. Safe from any thread."""
        classes, tracker = self._current
        if len(classes.labels) < 2:
            return classes, np.ones(len(classes.labels))
        return classes, classes.pooled(tracker.prior) if classes.merged else tracker.prior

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
        top = self._rank(self.fusion(time_s), logits, embedding)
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

    def rename(self, old: str, new: str) -> None:
        """Give a class another name. If a class has that name already, the two become one."""
        self.learner.apply(self.learner.classes.renaming(old, new))
        self._follow_learner()

    def retire(self, name: str) -> None:
        """From now on, reject what would have been decided as this class."""
        self.learner.apply(self.learner.classes.retiring(name))
        self._follow_learner()

    def reinstate(self, name: str) -> None:
        """Undo `retire`."""
        self.learner.apply(self.learner.classes.retiring(name, retired=False))
        self._follow_learner()

    def check_rules(self) -> None:
        """Refuse rules that name no class. Call it once the stored lessons have been given."""
        rules.check_names(self._rules, self.learner.classes)
        rules.check_conflicts(self._rules, self.learner.classes)

    def fusion(self, time_s: float | None = None) -> Fusion:
        """What the engine needs in order to rank a picture that was taken at `time_s`."""
        self._follow_learner()
        self.tracker.advance(time_s)
        log_prior, fit = self.tracker.log_prior, self.learner.fit
        if fit is None:
            return Fusion(log_prior if self.labels else log_prior[:0], self._inverse_temperature)
        if self._fused is None or self._fused[0] is not fit or self._fused[1] is not log_prior:
            self._fused = fit, log_prior, self._with_lessons(fit, log_prior[: len(self.labels)])
        return self._fused[2]

    def decide(self, *views: Scores) -> LabelledDecision:
        """Decide on a sighting from the engine's own ranking of each view. Nothing is learnt."""
        rankings = [pooled(_ranking(scores), self.classes) for scores in views]
        view = vote(rankings, self.classes)
        return self._decide(rankings[view], views[view].logits, views[view].embedding, view)

    def learn(self, decision: LabelledDecision, time_s: float | None = None) -> None:
        """Count one sighting towards the prior, unless it is unknown or seems of no interest."""
        if decision.observation:
            self.learner.see(decision.observation.embedding[None])
        if len(self.labels) < 2 or decision.reason == "unknown":
            return
        if not is_nothing(self.labels[decision.top[0][0]]):
            self.tracker.observe(decision.evidence, time_s)

    def reconsider(self, seen: Observation) -> LabelledDecision:
        """What the present lessons make of a stored event, under the prior that it had."""
        self._follow_learner()
        taught = np.full(len(self.labels) - len(seen.shift), seen.shift.max(initial=0))
        log_prior = np.concatenate([self._bias + seen.shift, taught])
        fusion = Fusion(log_prior, self._inverse_temperature)
        if fit := self.learner.fit:
            fusion = self._with_lessons(fit, log_prior)
        decision = self._decide(
            self._rank(fusion, seen.logits, seen.embedding), seen.logits, seen.embedding
        )
        is_taught = decision.index is not None and decision.index >= self.learner.known
        if is_taught and (decision.novelty or 0) >= UNKNOWN_FROM:
            return replace(decision, index=None, label=None, reason="unknown", observation=seen)
        return replace(decision, observation=seen)

    def restore(
        self, arrays: Mapping[str, np.ndarray], labels: Sequence[str], time_s: float | None = None
    ) -> None:
        """Resume the tracker from arrays that it saved when the classes were `labels`."""
        self._follow_learner()
        known = self.learner.known
        places = {self.classes.follow(labels[k]): k for k in range(known, len(labels))}
        sources = [k if k < known else places.get(k, -1) for k in range(self.tracker.num_classes)]
        _carry_over(arrays, sources, self.tracker, time_s)

    @property
    def _inverse_temperature(self) -> float:
        return self.tracker.inverse_temperature

    def _rank(self, fusion: Fusion, logits: np.ndarray, embedding: np.ndarray | None) -> Ranking:
        return pooled(rank(fusion.apply(logits, embedding)), self.classes) if self.labels else ()

    def _decide(
        self, top: Ranking, logits: np.ndarray, embedding: np.ndarray | None, view: int = 0
    ) -> LabelledDecision:
        classes, logits = self.classes, logits.astype(float, copy=False)
        novelty = None if embedding is None else self.learner.novelty(unit(embedding))
        evidence = self._corrected(logits, embedding)
        index = raw_index = 0 if classes.labels else None
        if len(classes.labels) > 1:
            judged = self.tracker.judge(top, evidence)
            top = top if judged.top is top else pooled(judged.top, classes)
            index = None if judged.index is None else top[0][0]
            raw_index = classes.merged.get(judged.raw_index, judged.raw_index)
        if reason := self._reason(top, index, raw_index, novelty):
            index = None
        label, raw_label = (None if k is None else classes.labels[k] for k in (index, raw_index))
        seen = None
        if embedding is not None:
            shift = self.tracker.log_prior[: classes.known] - self._bias
            seen = Observation(embedding, logits, shift, decided=label)
        return LabelledDecision(
            index=index,
            label=label,
            confidence=top[0][1] if top else 0.0,
            top=top,
            raw_index=raw_index,
            raw_label=raw_label,
            novelty=novelty,
            reason=reason,
            view=view,
            classes=classes,
            observation=seen,
            evidence=evidence,
        )

    def _reason(
        self, top: Ranking, index: int | None, raw_index: int | None, novelty: float | None
    ) -> str | None:
        """Why the best class is not the answer, if it is not."""
        if not top or (self.reject_unknown and (novelty or 0) >= UNKNOWN_FROM):
            return "unknown"
        best, confidence = top[0]
        # A retired class grows rare, so the prior alone would hand it to its nearest neighbour.
        if best in self.classes.retired or raw_index in self.classes.retired:
            return "retired"
        if index is None or (confidence < SURELY_NOTHING and is_nothing(self.labels[best])):
            return "unsure"
        return None

    def _corrected(self, logits: np.ndarray, embedding: np.ndarray | None) -> np.ndarray:
        """The tracker sees these, or it would count a taught class as the one that it resembles."""
        if (fit := self.learner.fit) is None:
            return logits
        scale = self._inverse_temperature
        lessons = Fusion(np.maximum(fit.offsets, LOWEST_OFFSET), scale, fit.correction)
        return lessons.apply(logits, embedding) / scale

    def _with_lessons(self, fit: Fitted, log_prior: np.ndarray) -> Fusion:
        known = self.learner.known
        # A class that has just been taught is here, although the tracker has yet to count it.
        total = np.concatenate([log_prior[:known], np.maximum(log_prior[known:], 0)]) + fit.offsets
        if self._rules.goal != "balanced":
            total += fit.frequencies
        total[self._impossible] = NEVER
        return Fusion(total.astype(np.float32), self._inverse_temperature, fit.correction)

    def _follow_learner(self) -> None:
        """Take the learner's present classes, and keep what the tracker has learnt."""
        before, classes = self.classes, self.learner.classes
        if classes is before:
            return
        tracker, sources = self._new_tracker(classes), []
        for k in range(tracker.num_classes):
            is_taught = classes.known <= k < min(len(before.labels), len(classes.labels))
            goes_on = is_taught and classes.follow(before.labels[k]) == k
            sources.append(k if k < classes.known or goes_on else -1)
        _carry_over(self.tracker.to_arrays(), sources, tracker)
        self._adopt(classes, tracker)

    def _adopt(self, classes: Classes, tracker: PriorTracker) -> None:
        self._impossible = [*rules.by_index(self._rules, classes).impossible]
        self._current = classes, tracker

    def _new_tracker(self, classes: Classes) -> PriorTracker:
        calibration, options = self._calibration, dict(self._options)
        if classes.known and (more := len(classes.labels) - classes.known):
            calibration = calibration and calibration.with_more_classes(more)
            if options.get("training_prior") is not None:
                shares = np.asarray(options["training_prior"], float)
                options["training_prior"] = np.pad(shares, (0, more), "mean")
        options["rules"] = rules.by_index(self._rules, classes)
        return PriorTracker(max(len(classes.labels), 2), calibration, **options)


def _ranking(scores: Scores) -> Ranking:
    return tuple(zip(scores.top_indices.tolist(), scores.top_probabilities.tolist(), strict=True))


def _carry_over(
    arrays: Mapping[str, np.ndarray],
    sources: list[int],
    tracker: PriorTracker,
    time_s: float | None = None,
) -> None:
    """`sources` gives each of the tracker's classes its index in `arrays`, or −1 if it is new."""
    if sources != [*range(int(arrays.get("num_classes", len(sources))))]:
        arrays = reindexed(arrays, sources)
    tracker.restore(arrays, time_s)
