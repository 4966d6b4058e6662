"""A learner that is filled with made-up lessons, to time it."""

import time

import numpy as np

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.core.lessons import Observation
from edge.core.names import ClassNames
from edge.core.records import Scores, unit
from edge.decide.learner import Learner

CLASSES = 200  # half of them new, where the model has enough of its own
TIMED_LESSONS = 9


def taught_learner(classifier: Classifier, like: Scores, lessons: int) -> tuple[Learner, float]:
    """The learner, and the median seconds from one more lesson to its buffers for the engine."""
    if like.embedding is None:
        raise InputError(f"{classifier.folder.path} cannot take lessons. Export it again.")
    learner, rng = classifier.new_learner(), np.random.default_rng(0)
    labels = [f"taught {n}" for n in range(CLASSES)]
    known = min(learner.known, CLASSES // 2)
    labels[:known] = map(ClassNames(learner.labels).unique_name, range(known))
    centres = unit(rng.normal(size=(CLASSES, len(like.embedding))))
    each_s = []
    for number in range(lessons):
        index = number % CLASSES
        logits = rng.normal(size=learner.known) + 8 * (
            np.arange(learner.known) == index % max(known, 1)
        )
        embedding = centres[index] + unit(rng.normal(size=len(like.embedding)))
        seen = Observation(embedding, logits, 0 * logits)
        learner.see(embedding[None])
        started_s = time.perf_counter()
        learner.teach(number, seen, labels[index])
        if number >= lessons - TIMED_LESSONS:
            _ = learner.fit, learner.novelty(embedding)
            each_s.append(time.perf_counter() - started_s)
    return learner, float(np.median(each_s))
