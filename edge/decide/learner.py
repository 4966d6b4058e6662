"""Learning from lessons: a linear correction on the model's embedding. docs/teaching.md has more.

It does no I/O and reads no clock. What it fits depends only on the lessons that it holds, so one
that is withdrawn leaves no trace.
"""

import logging
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
from scipy.special import logsumexp
from threadpoolctl import ThreadpoolController

from edge.core.classes import Classes, Naming
from edge.core.errors import InputError
from edge.core.lessons import RECENT_PICTURES, Lesson, Observation, lesson_capacity
from edge.core.limits import MAX_FEATURES, MAX_LESSON_CLASSES
from edge.core.records import NEVER, Correction, log_softmax, unit
from edge.decide.examples import Examples
from edge.decide.novelty import Novelty
from edge.decide.ridge import ClassSums, Gram, Targets
from edge.decide.stacking import Terms, fit_weights
from edge.priors.calibration import Calibration
from edge.priors.scaling import softmax

log = logging.getLogger(__name__)

PENALTY = 0.5  # of the ridge, as a multiple of the embeddings' variance
MIN_VARIANCE = 0.1  # a camera that has shown only one thing so far will show others
JUDGED_LESSONS = 400  # the newest ones choose the weights
FREQUENCY_DECAY = 0.99  # so the mix of about 100 lessons counts
FLOOR = 0.5  # a class may lose this much of its gain, times its largest guess that was refuted
GUESSED_CLASSES = 100  # that have no lesson are corrected too: those most often guessed wrongly
SMALLEST_GUESS = 0.01  # a class that the model gave less than this is not corrected for it


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that the lessons add. The arrays cover the model's classes and then the taught ones."""

    correction: Correction
    offsets: np.ndarray
    frequencies: np.ndarray  # kept apart, since the tracker would count the mix a second time


@dataclass(frozen=True, eq=False)
class _Lesson:
    index: int
    embedding: np.ndarray  # of length 1
    scores: np.ndarray  # calibrated log-probabilities
    shift: np.ndarray
    guesses: Targets  # the model's probabilities under the prior
    decided: str | None


class Learner:
    """One model's lessons, which all of its cameras share. One thread drives it."""

    def __init__(
        self,
        labels: Sequence[str],
        calibration: Calibration | None = None,
        examples: Examples | None = None,
    ) -> None:
        self.known = len(labels)  # the model's own classes. Taught ones follow them
        self.classes, self.calibration = Classes.of(labels), calibration
        self.features = None if examples is None else examples.sample.shape[1]
        self.capacity = lesson_capacity(self.known)
        self._seen, self._centre = 0, np.zeros(1, np.float32)
        self._temperature = calibration.temperature if calibration else 1.0
        self._bias = calibration.bias if calibration else np.zeros(self.known)
        self._lessons: dict[Hashable, _Lesson] = {}  # oldest first
        self._by_class: dict[int, dict[Hashable, np.ndarray]] = {}
        self._novelty = Novelty(examples)
        self._fit: Fitted | None = None

    @classmethod
    def from_arrays(cls, labels: Sequence[str], arrays: Mapping[str, np.ndarray]) -> "Learner":
        """From `Classifier.arrays`, where the model's folder is not at hand."""
        calibration = Calibration.from_arrays(arrays) if "bias" in arrays else None
        return cls(labels, calibration, Examples.from_arrays(arrays))

    def __len__(self) -> int:
        return len(self._lessons)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._lessons

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classes.labels

    def check(self, embedding: np.ndarray) -> None:
        if embedding.ndim != 1 or not 1 <= len(embedding) <= MAX_FEATURES:
            raise InputError(
                f"An embedding is 1 to {MAX_FEATURES:,} numbers, not the shape {embedding.shape}."
            )
        if self.features not in (None, len(embedding)):
            raise InputError(f"Expected {self.features} features, not {len(embedding)}.")
        self.features = len(embedding)

    def see(self, embeddings: np.ndarray) -> None:
        """Take note of pictures, named or not, with a row for each and the oldest first."""
        for direction in unit(embeddings):
            self._seen += 1
            step = (direction - self._centre) / min(self._seen + 2, RECENT_PICTURES)
            self._centre = self._centre + step

    def teach(self, key: Hashable, seen: Observation, label: str) -> None:
        """Add a lesson, in place of any that has the same key."""
        label = self.classes.spelling(label)
        self.check(seen.embedding)
        lesson = self._lesson(len(self.labels), seen)
        index = self._place(lesson, self.classes.find(label))
        if key in self._lessons and self._lessons[key].index == index:
            return
        if index not in self._by_class and len(self._by_class) >= MAX_LESSON_CLASSES:
            raise InputError(f"Lessons may cover {MAX_LESSON_CLASSES} classes, and already do.")
        self.withdraw(key)
        if len(self) >= self.capacity:
            commonest = max(self._by_class.values(), key=len)
            self.withdraw(next(iter(commonest)))
        if not self._lessons:
            self._gram = Gram(len(seen.embedding))
            self._taught, self._guessed = (ClassSums(len(seen.embedding)) for _ in range(2))
        self.classes = self.classes.with_taught(label)
        lesson = replace(lesson, index=self._place(lesson, self.classes.find(label)))
        self._lessons[key] = lesson
        self._by_class.setdefault(lesson.index, {})[key] = lesson.embedding
        self._count(lesson, +1)

    def withdraw(self, key: Hashable) -> None:
        """Take a lesson back. A taught class goes with its last lesson."""
        if (lesson := self._lessons.pop(key, None)) is None:
            return
        del self._by_class[lesson.index][key]
        if not self._by_class[lesson.index]:
            del self._by_class[lesson.index]
            if lesson.index >= self.known:
                self.classes = self.classes.without(lesson.index)
        self._count(lesson, -1)

    def apply(self, change: Lesson | Naming) -> None:
        """Follow a history. A lesson that this model cannot take is left out."""
        if isinstance(change, Naming):
            self._follow(change)
        elif change.label is None or change.observation is None:
            self.withdraw(change.id)
        else:
            try:
                self.teach(change.id, change.observation, change.label)
            except InputError as error:
                self.withdraw(change.id)
                log.warning("The lesson on event %s is not used. %s", change.id, error)

    def novelty(self, embedding: np.ndarray) -> float | None:
        """From 0 to 1, or None while there are no examples to compare with."""
        return self._novelty.of(embedding, self._by_class)

    @property
    def fit(self) -> Fitted | None:
        """None with no lessons. It is made when it is first needed, so many lessons cost one."""
        if self._fit is None and self._lessons:
            # NumPy and SciPy each have a pool of threads, and at this size they only contend.
            with _thread_pools().limit(limits=1, user_api="blas"):
                self._fit = self._refit()
        return self._fit

    def _follow(self, naming: Naming) -> None:
        """Take the new names, and file the lessons of merged classes together."""
        before, self.classes = self.classes, self.classes.named(naming)
        moves = {k: self.classes.follow(naming.new_name(before.name(k))) for k in self._by_class}
        self._by_class, self._fit = {}, None
        for key, lesson in self._lessons.items():
            if (index := self._place(lesson, moves[lesson.index])) != lesson.index:
                self._taught.add(lesson.embedding, {lesson.index: 1.0}, -1)
                self._taught.add(lesson.embedding, {index: 1.0}, +1)
                self._novelty.changed(lesson.index)
                self._novelty.changed(index)
                self._lessons[key] = replace(lesson, index=index)
            self._by_class.setdefault(index, {})[key] = lesson.embedding

    def _place(self, lesson: _Lesson, index: int | None) -> int:
        """Of outputs that were merged, a lesson confirms the one that the model prefers."""
        if index is None:
            return lesson.index
        members = self.classes.members(index)
        return max(members, key=lesson.scores.__getitem__) if len(members) > 1 else index

    def _lesson(self, index: int, seen: Observation) -> _Lesson:
        scores, guesses = seen.logits / self._temperature, {}
        if self.known:
            scores = np.maximum(log_softmax(scores) + self._bias, -100)
            shares = softmax(scores + seen.shift)
            guesses = {
                k: float(shares[k]) for k in np.flatnonzero(shares > SMALLEST_GUESS).tolist()
            }
        scores, shift = scores.astype(np.float16), np.maximum(seen.shift, -100).astype(np.float16)
        return _Lesson(index, unit(seen.embedding), scores, shift, guesses, seen.decided)

    def _count(self, lesson: _Lesson, sign: int) -> None:
        self._gram.add(lesson.embedding, sign)
        self._taught.add(lesson.embedding, {lesson.index: 1.0}, sign)
        self._guessed.add(lesson.embedding, lesson.guesses, sign)
        self._novelty.changed(lesson.index)
        self._fit = None

    def _refit(self) -> Fitted:
        judged = list(islice(reversed(self._lessons.values()), JUDGED_LESSONS))[::-1]
        centre = self._centre.astype(float)
        if self._seen < len(judged):
            centre = np.sum([lesson.embedding for lesson in judged], 0, float) / (len(judged) + 2)
        ridge = self._gram.ridge(centre, PENALTY * max(1 - centre @ centre, MIN_VARIANCE))
        guessed = (k for k, _ in self._guessed.totals.most_common() if k not in self._by_class)
        classes = np.array(
            sorted([*self._by_class, *islice(guessed, GUESSED_CLASSES)][:MAX_LESSON_CLASSES])
        )
        of_labels, of_guesses = (
            ridge.weights(sums.centred(classes.tolist(), centre))
            for sums in (self._taught, self._guessed)
        )

        embeddings = np.array([lesson.embedding for lesson in judged])
        labels = np.searchsorted(classes, [lesson.index for lesson in judged])
        is_label = np.eye(len(classes), dtype=np.float32)[labels]
        guesses = _table([lesson.guesses for lesson in judged], classes)
        forecast = ridge.forecaster(embeddings)
        by_labels, by_guesses = forecast(of_labels, is_label), forecast(of_guesses, guesses)
        counts = _running_counts(is_label)
        weights = self._weigh(judged, classes, labels, by_labels, by_guesses, counts[:-1])

        gains = weights.residual + weights.labels + weights.taught_labels * (classes >= self.known)
        matrix = gains[:, None] * of_labels - weights.residual * of_guesses
        rows = np.zeros(len(self.labels), np.int32)
        offsets, frequencies = np.zeros((2, len(self.labels)))
        rows[classes] = np.arange(1, len(classes) + 1)
        offsets[: self.known], offsets[self.known :] = (weights.model - 1) * self._bias, NEVER
        offsets[classes[classes >= self.known]] = weights.taught
        offsets[classes] -= matrix @ centre
        # A linear rule gives what is opposite to a lesson the opposite correction. So a class
        # that no lesson names is never raised, and one that none refutes is hardly lowered.
        refuted = (guesses * (1 - is_label)).max(axis=0)
        least = np.where(classes < self.known, -FLOOR * gains * refuted, NEVER)
        most = np.where([k in self._by_class for k in classes.tolist()], -NEVER, 0)
        limits = np.zeros((2, len(self.labels)), np.float32)
        limits[:, classes] = np.array([least, most]) + matrix @ centre
        frequencies[classes] = weights.frequency * np.log1p(counts[-1])
        matrix = np.pad(matrix, ((1, 0), (0, 0))).astype(np.float32, "C")
        return Fitted(Correction(matrix, rows, float(weights.model), limits), offsets, frequencies)

    def _weigh(
        self,
        judged: list[_Lesson],
        classes: np.ndarray,
        labels: np.ndarray,
        by_labels: np.ndarray,
        by_guesses: np.ndarray,
        counts: np.ndarray,
    ) -> Terms:
        """The terms have a column for each of `classes`, and a last one for all the others."""
        known = classes[classes < self.known]
        scores = np.array([lesson.scores for lesson in judged], np.float32)
        shifts = np.array([lesson.shift for lesson in judged], np.float32)
        model, offsets = np.zeros((2, len(judged), len(classes) + 1), np.float32)
        model[:, : len(known)], offsets[:, : len(known)] = scores[:, known], shifts[:, known]
        offsets[:, len(known) :] = shifts.max(axis=1, initial=0)[:, None]  # taught, so present
        offsets[:, -1] = NEVER
        for column, index in enumerate(classes.tolist()[len(known) :], len(known)):
            if len(own := np.flatnonzero(labels == column)) == len(self._by_class[index]):
                offsets[: own[0] + 1, column] = NEVER  # it was no class until its first lesson
        if len(known) < self.known:
            scores[:, known] = NEVER
            model[:, -1] = scores.max(axis=1)
            offsets[:, -1] = logsumexp(scores + shifts, axis=1) - model[:, -1]
        names = {lesson.decided for lesson in judged}
        indices = {name: self.classes.follow(name) for name in names if name}
        decided = np.array([indices.get(lesson.decided or "") for lesson in judged], float)
        others = (
            by_labels - by_guesses,
            by_labels,
            np.broadcast_to(classes >= self.known, counts.shape),
            by_labels * (classes >= self.known),
            np.log1p(counts),
            decided[:, None] == [self.classes.merged.get(k, k) for k in classes.tolist()],
        )
        terms = Terms(model, *(np.pad(term, ((0, 0), (0, 1))) for term in others))
        return fit_weights(terms, offsets, labels)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _table(targets: list[Targets], classes: np.ndarray) -> np.ndarray:
    columns = {index: column for column, index in enumerate(classes.tolist())}
    table = np.zeros((len(targets), len(classes)), np.float32)
    for row, shares in zip(table, targets, strict=True):
        for index in shares.keys() & columns.keys():
            row[columns[index]] = shares[index]
    return table


def _running_counts(is_label: np.ndarray) -> np.ndarray:
    """Each class's fading count before each lesson, and after the last."""
    growth = FREQUENCY_DECAY ** -np.arange(len(is_label), dtype=np.float32)[:, None]
    return np.pad((is_label * growth).cumsum(axis=0) / growth, ((1, 0), (0, 0)))
