"""The one class through which the live loop, replay, review and users' own loops decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edge.core.classes import Classes
from edge.core.errors import InputError
from edge.core.lessons import Observation, is_nothing
from edge.core.records import NEVER, UNKNOWN_FROM, Fusion, Scores
from edge.decide import rules
from edge.decide.fitting import Fitted, usual_shift
from edge.decide.learner import Learner
from edge.decide.voting import pooled, vote
from edge.priors.calibration import Calibration
from edge.priors.checks import numbers
from edge.priors.rules import ClassRules
from edge.priors.scaling import softmax
from edge.priors.tracker import PriorTracker, Ranking, rank

REVIEW_BELOW = 0.5  # A decision with less confidence is more likely wrong than right.
SURELY_NOTHING = 0.7  # Losing three animals costs as much as looking at seven empty photos.
# With a bare backbone, a picture is unknown once it is this likely to be of no class so far. The
# lower figure serves where one class wins against nothing else, and for a second look at an event,
# which changes the counts with nobody watching.
SURELY_OTHER, PROBABLY_OTHER = 0.99, 0.8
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
    needs_review: bool  # it has no label, or is unsure, or is unlike the examples of its class
    view: int  # the position of the view that speaks for the sighting
    classes: Classes = field(repr=False)  # those that the indices refer to
    observation: Observation | None = field(repr=False)  # None if there was no embedding
    evidence: np.ndarray = field(repr=False)  # the logits as the lessons have corrected them
    serial: int = field(default_factory=count().__next__, repr=False)  # higher for a later one

    @property
    def is_ignored(self) -> bool:
        """Whether it surely shows what was taught as "nothing of interest"."""
        return is_nothing(self.label)


class _Fused(NamedTuple):
    """What follows from a fit and a prior. It is kept until either changes."""

    fit: Fitted | None
    log_prior: np.ndarray
    fusion: Fusion
    shift: np.ndarray  # what the prior adds to each of the model's scores
    lessons: Fusion | None  # with no prior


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
        self._fused: _Fused | None = None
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
        if (seen := getattr(decision, "observation", None)) is None:
            raise InputError("Only a decision that `step` made with an embedding can be taught.")
        self.learner.teach(seen, seen, label, decision.serial)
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
        return self._fuse().fusion

    def decide(self, *views: Scores, gated: bool = False) -> LabelledDecision:
        """Decide on a sighting from the engine's own ranking of each view. Nothing is learnt.

        `gated` says that a gate found a thing in every view, unlike in a burst or a clip.
        """
        rankings = [pooled(_ranking(scores), self.classes) for scores in views]
        view = vote(rankings, self.classes, may_be_absent=not gated)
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
        log_prior = np.pad(self._bias + seen.shift, (0, len(self.labels) - len(seen.shift)))
        fusion = Fusion(log_prior, self._inverse_temperature)
        if fit := self.learner.fit:
            fusion = self._with_lessons(fit, log_prior)
        top = self._rank(fusion, seen.logits, seen.embedding)
        decision = self._decide(top, seen.logits, seen.embedding, other_from=PROBABLY_OTHER)
        return replace(decision, observation=seen)

    def restore(
        self, arrays: Mapping[str, np.ndarray], labels: Sequence[str], time_s: float | None = None
    ) -> None:
        """Resume the tracker from arrays that it saved when the classes were `labels`."""
        self._follow_learner()
        known = self.learner.known
        places = {self.classes.follow(labels[k]): k for k in range(known, len(labels))}
        sources = [k if k < known else places.get(k, -1) for k in range(self.tracker.num_classes)]
        is_same = sources == [*range(len(labels))]
        self.tracker.restore(arrays, time_s, sources=None if is_same else sources)

    @property
    def _inverse_temperature(self) -> float:
        return self.tracker.inverse_temperature

    def _rank(self, fusion: Fusion, logits: np.ndarray, embedding: np.ndarray | None) -> Ranking:
        return pooled(rank(fusion.apply(logits, embedding)), self.classes) if self.labels else ()

    def _fuse(self) -> _Fused:
        fit, log_prior, fused = self.learner.fit, self.tracker.log_prior, self._fused
        if fused and fused.fit is fit and fused.log_prior is log_prior:
            return fused
        scale, used = self._inverse_temperature, self._with_nothing(log_prior[: len(self.labels)])
        fusion, lessons = Fusion(used, scale), None
        if fit:
            fusion = self._with_lessons(fit, used)
            lessons = fit.fusion(np.maximum(fit.offsets, LOWEST_OFFSET), scale)
        shift = used[: self.learner.known] - self._bias
        self._fused = _Fused(fit, log_prior, fusion, shift, lessons)
        return self._fused

    def _with_nothing(self, log_prior: np.ndarray) -> np.ndarray:
        """The tracker never counts "nothing of interest", so it gets a typical class's shift."""
        if not self._nothing:
            return log_prior
        bias = np.pad(self._bias, (0, len(log_prior) - len(self._bias)))
        log_prior = log_prior.copy()
        log_prior[self._nothing] = bias[self._nothing] + usual_shift(log_prior - bias)
        return log_prior

    def _with_lessons(self, fit: Fitted, log_prior: np.ndarray) -> Fusion:
        total = np.maximum(log_prior, 0).astype(float)  # The tracker may have yet to count a class.
        if known := self.learner.known:
            total[:known] = log_prior[:known]
            total[known:] = usual_shift(log_prior[:known] - self._bias)
        total += fit.offsets
        if self._rules.goal != "balanced":
            total += fit.frequencies
        total[self._impossible] = NEVER
        return fit.fusion(total.astype(np.float32), self._inverse_temperature)

    def _decide(
        self,
        top: Ranking,
        logits: np.ndarray,
        embedding: np.ndarray | None,
        view: int = 0,
        other_from: float = SURELY_OTHER,
    ) -> LabelledDecision:
        classes, fused, logits = self.classes, self._fuse(), logits.astype(float, copy=False)
        novelty = None if embedding is None else self.learner.novelty(embedding)
        evidence, other = logits, 0.0
        if fused.lessons:  # Or the tracker would count a taught class as the one it resembles.
            evidence = fused.lessons.apply(logits, embedding) / self._inverse_temperature
        if fused.fit and fused.fit.against_others is not None:
            other = float(softmax(np.append(evidence + fused.fit.against_others, 0))[-1])
            top = tuple((k, (1 - other) * share) for k, share in top)
        index, raw_index, top = self._judge(top, evidence)
        is_novel = (novelty or 0) >= UNKNOWN_FROM
        is_other = other > (other_from if len(top) > 1 else PROBABLY_OTHER)
        reason: str | None = "unknown"
        if top and not is_other and not (is_novel and self.reject_unknown):
            reason = self._reason(top, index, raw_index)
        index = None if reason else index
        label, raw_label = (None if k is None else classes.labels[k] for k in (index, raw_index))
        confidence, needs_review = top[0][1] if top else 0.0, index is None
        if index is not None and not is_nothing(label):
            is_unlike = is_novel and self.learner.has_examples(index)
            needs_review = confidence < REVIEW_BELOW or is_unlike
        seen = None if embedding is None else Observation(embedding, logits, fused.shift, label)
        return LabelledDecision(
            index=index,
            label=label,
            confidence=confidence,
            top=top,
            raw_index=raw_index,
            raw_label=raw_label,
            novelty=novelty,
            reason=reason,
            needs_review=needs_review,
            view=view,
            classes=classes,
            observation=seen,
            evidence=evidence,
        )

    def _judge(self, top: Ranking, evidence: np.ndarray) -> tuple[int | None, int | None, Ranking]:
        """The class under the tracker's rules, the class without the prior, and the ranking."""
        classes = self.classes
        if not top:
            return None, None, top
        if len(classes.labels) == 1:
            return 0, 0, top
        judged = self.tracker.judge(top, evidence)
        if judged.top is not top:
            top = pooled(judged.top, classes)
        index = None if judged.index is None else top[0][0]
        return index, classes.merged.get(judged.raw_index, judged.raw_index), top

    def _reason(self, top: Ranking, index: int | None, raw_index: int | None) -> str | None:
        """Why the best class is not the answer, if it is not."""
        best, confidence = top[0]
        # A retired class grows rare, so the prior alone would hand it to its nearest neighbour.
        if best in self.classes.retired or raw_index in self.classes.retired:
            return "retired"
        if index is None or (confidence < SURELY_NOTHING and is_nothing(self.labels[best])):
            return "unsure"
        return None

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
        tracker.restore(self.tracker.to_arrays(), sources=sources)
        self._adopt(classes, tracker)

    def _adopt(self, classes: Classes, tracker: PriorTracker) -> None:
        self._impossible = [*rules.by_index(self._rules, classes).impossible]
        nothing = (k for k, label in enumerate(classes.labels) if is_nothing(label))
        self._nothing = [k for k in nothing if k not in self._impossible]
        self._current, self._fused = (classes, tracker), None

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
