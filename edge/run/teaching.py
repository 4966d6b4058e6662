"""The way back into the loop: from the history's lessons to the model's learner."""

import logging
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

import cv2
import numpy as np

from edge.classifier import Classifier
from edge.core.lessons import Lesson, Observation
from edge.core.progress import track
from edge.core.protocols import Backend
from edge.core.records import unit
from edge.decide.learner import Learner
from edge.runtime.cpu import OnnxRuntimeBackend
from edge.store.history import History, HistoryUnavailableError, queries
from edge.video.preprocess import prepare

log = logging.getLogger(__name__)


class Teaching:
    """Any thread may `fetch` the history's new lessons. Only the loop may `apply` them."""

    def __init__(self, history: History, classifier: Classifier, learner: Learner) -> None:
        self._history, self._classifier, self._learner = history, classifier, learner
        self._waiting = deque[Lesson]()
        self._revision = 0
        self._fetching = threading.Lock()
        self._centre: np.ndarray | None = None  # of the latest lesson
        self._warned = False

    def start(self, backend: Backend) -> None:
        """Take in the stored lessons, before the loop has the use of `backend`."""
        self.fetch(backend)
        self.apply()
        if count := len(self._learner):
            log.info("Lessons in the history: %s.", f"{count:,}")

    def fetch(self, backend: Backend | None = None) -> None:
        with self._fetching, suppress(HistoryUnavailableError):  # the history reports its faults
            found = dict(self._history.lessons(self._revision))
            self._revision = max(found, default=self._revision)
            lessons = list(found.values())
            unseen = [lesson for lesson in lessons if lesson.label and not lesson.observation]
            seen = self._embed(unseen, backend) if unseen else {}
            self._waiting.extend(
                replace(lesson, observation=seen[lesson.id]) if lesson.id in seen else lesson
                for lesson in lessons
            )

    def apply(self) -> None:
        while self._waiting:
            self._learner.apply(lesson := self._waiting.popleft())
            if lesson.observation:
                self._centre = lesson.observation.centre

    def _embed(self, lessons: Sequence[Lesson], backend: Backend | None) -> dict[str, Observation]:
        """Lessons on events that another model decided are learnt again from their crops."""
        folder = self._classifier.folder
        if not folder.has_embedding:
            if not self._warned:
                log.warning("Names are kept, but %s cannot learn. Export it again.", folder.path)
            self._warned = True
            return {}
        if backend is None:  # the engine is the loop's
            with closing(OnnxRuntimeBackend(folder.graph_path, threads=1)) as spare:
                return self._embed(lessons, spare)
        scored = list(self._classifier.score(self._crops(lessons), backend))
        if not scored:
            return {}
        embeddings = unit(np.array([scores.embedding for _, scores in scored]))
        centre = self._centre
        if centre is None:
            centre = embeddings.sum(axis=0) / (len(embeddings) + 2)  # as a decider's starts
        no_shift = np.zeros(len(folder.labels), np.float32)
        seen = {
            key: Observation(embedding, scores.logits, no_shift, centre)
            for (key, scores), embedding in zip(scored, embeddings, strict=True)
        }
        with suppress(HistoryUnavailableError):  # then they are made again at the next start
            self._history.add_scores(seen)
        return seen

    def _crops(self, lessons: Sequence[Lesson]) -> Iterator[tuple[str, np.ndarray]]:
        for lesson in track(lessons, "Showing earlier lessons to this model"):
            jpeg = np.frombuffer(queries.picture(self._history, lesson.id) or b"\0", np.uint8)
            if (crop := cv2.imdecode(jpeg, cv2.IMREAD_COLOR)) is not None:
                yield lesson.id, prepare(crop, self._classifier.folder.preprocessing)
