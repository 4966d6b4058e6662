"""Learning from lessons: a linear correction on the model's embedding. docs/teaching.md has more.

It does no I/O and reads no clock. What it fits depends only on the lessons that it holds and the
pictures that it has seen, so a lesson that is withdrawn leaves no trace.
"""

import logging
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter

import numpy as np
from threadpoolctl import ThreadpoolController

from edge.core.classes import Classes, Naming
from edge.core.errors import InputError
from edge.core.lessons import Lesson, Observation, lesson_capacity
from edge.core.limits import MAX_FEATURES, MAX_LESSON_CLASSES
from edge.core.name_scores import NameScores
from edge.core.records import log_softmax, unit
from edge.decide.background import Pictures
from edge.decide.examples import Examples
from edge.decide.fitting import Fitted, Fitting, HeldLesson, Totals
from edge.decide.novelty import Novelty
from edge.priors.calibration import Calibration
from edge.priors.scaling import softmax

log = logging.getLogger(__name__)

JUDGED_LESSONS = 400  # Those on the newest pictures choose the weights.
SMALLEST_GUESS = 0.01  # a class that the model gave less than this is not corrected for it


class Learner:
    """One model's lessons, which all of its cameras share. One thread drives it."""

    def __init__(
        self,
        labels: Sequence[str],
        calibration: Calibration | None = None,
        examples: Examples | None = None,
        names: NameScores | None = None,
    ) -> None:
        self.known = len(labels)  # the model's own classes. Taught ones follow them
        self.classes, self.calibration = Classes.of(labels), calibration
        self.features = None if examples is None else examples.sample.shape[1]
        self.capacity = lesson_capacity(self.known)
        self._pictures = Pictures(examples.sample if examples else None)
        self._temperature = calibration.temperature if calibration else 1.0
        self._bias = calibration.bias if calibration else np.zeros(self.known)
        self._lessons: dict[Hashable, HeldLesson] = {}  # oldest first
        self._by_class: dict[int, dict[Hashable, np.ndarray]] = {}
        self._novelty = Novelty(examples, names)
        self._pictured = frozenset(examples.classes.tolist() if examples else ())
        self._fit: Fitted | None = None

    @classmethod
    def from_arrays(cls, labels: Sequence[str], arrays: Mapping[str, np.ndarray]) -> "Learner":
        """From `Classifier.arrays`, where the model's folder is not at hand."""
        calibration = Calibration.from_arrays(arrays) if "bias" in arrays else None
        return cls(
            labels, calibration, Examples.from_arrays(arrays), NameScores.from_arrays(arrays)
        )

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
        if self._pictures.add(embeddings):
            self._fit = None

    def teach(self, key: Hashable, seen: Observation, label: str, serial: int = 0) -> None:
        """Add a lesson, in place of any that has the same key.

        `serial` is higher for a later picture. A person may name all the foxes and then all the
        owls, and the order of the lessons would suggest that things come in such runs.
        """
        label = self.classes.spelling(label)
        self.check(seen.embedding)
        lesson = self._lesson(len(self.labels), seen, serial)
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
            self._totals = Totals(len(seen.embedding))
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
                self.teach(change.id, change.observation, change.label, change.serial)
            except InputError as error:
                self.withdraw(change.id)
                log.warning("The lesson on event %s is not used. %s", change.id, error)

    def novelty(self, embedding: np.ndarray) -> float | None:
        """From 0 to 1, or None while there are no examples to compare with."""
        return self._novelty.of(embedding, self._by_class)

    def has_examples(self, index: int) -> bool:
        """Whether novelty knows this class. If not, its every picture may seem novel."""
        members = self.classes.members(index)
        is_named = self._novelty.names is not None and index < self.known
        return is_named or any(k in self._pictured or k in self._by_class for k in members)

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
                self._lessons[key] = replace(lesson, index=index)
                self._count(lesson, -1)
                self._count(self._lessons[key], +1)
            self._by_class.setdefault(index, {})[key] = lesson.embedding

    def _place(self, lesson: HeldLesson, index: int | None) -> int:
        """Of outputs that were merged, a lesson confirms the one that the model prefers."""
        if index is None:
            return lesson.index
        members = self.classes.members(index)
        return max(members, key=lesson.scores.__getitem__) if len(members) > 1 else index

    def _lesson(self, index: int, seen: Observation, serial: int) -> HeldLesson:
        scores, guesses = seen.logits / self._temperature, {}
        if self.known:
            scores = np.maximum(log_softmax(scores) + self._bias, -100)
            shares = softmax(scores + seen.shift)
            guesses = {
                k: float(shares[k]) for k in np.flatnonzero(shares > SMALLEST_GUESS).tolist()
            }
        scores, shift = scores.astype(np.float16), np.maximum(seen.shift, -100).astype(np.float16)
        return HeldLesson(index, unit(seen.embedding), scores, shift, guesses, seen.decided, serial)

    def _count(self, lesson: HeldLesson, sign: int) -> None:
        self._totals.add(lesson, sign)
        self._novelty.changed(lesson.index)
        self._fit = None

    def _refit(self) -> Fitted:
        judged = sorted(self._lessons.values(), key=attrgetter("serial"))[-JUDGED_LESSONS:]
        if not self._pictures.seen:  # The lessons' own pictures are better than none.
            self._pictures.add(np.array([lesson.embedding for lesson in judged]))
        background = self._pictures.background
        return Fitting(self._totals, judged, self.classes, background, self._bias).fitted()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
