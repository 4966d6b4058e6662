"""The way back into the loop: from the history's log to the model's learner."""

import logging
from concurrent.futures import Future, wait
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial

from edge.classifier import Classifier
from edge.core.commands import Commands
from edge.core.progress import track
from edge.decide.learner import Learner
from edge.recorder.rescoring import rescore, spare_backend
from edge.recorder.worker import IDLE_S, Worker
from edge.runtime.driver import Backend
from edge.store.history import History, HistoryUnavailableError
from edge.store.history.lessons import Batch, Follower

log = logging.getLogger(__name__)

HAND_OVER_S = 5.0  # An answer waits this long for its lessons to be in the loop's queue.
BATCHES_AHEAD = 16  # No more wait in that queue, so a bulk naming takes bounded memory.


def give(batch: Batch, learner: Learner) -> None:
    if batch.naming:
        learner.apply(batch.naming)
    if batch.embeddings is not None:
        learner.see(batch.embeddings)
    for lesson in batch.lessons:
        learner.apply(lesson)


class Teacher:
    """Only the loop's thread touches the learner: here at the start, and then through commands."""

    def __init__(
        self,
        history: History,
        classifier: Classifier,
        learner: Learner,
        backend: Backend,
        commands: Commands,
    ) -> None:
        """Take in the stored lessons, before the loop has the use of `backend`."""
        self.revision = 0  # The learner's classes have the names of this revision.
        self._history, self._classifier = history, classifier
        self._learner, self._commands = learner, commands
        self._follower = Follower(history)
        self._queued: list[Future[None]] = []
        self._unscored: Batch | None = None
        self._has_warned = False
        self._take_stored_lessons(backend)
        self._worker = Worker("lessons", self._hand_over)

    def catch_up(self) -> None:
        """Have all that is in the log take effect before the next decision."""
        self._worker.wake(HAND_OVER_S)

    def close(self) -> bool:
        return self._worker.close(HAND_OVER_S)

    def _take_stored_lessons(self, backend: Backend) -> None:
        for _ in range(2):  # If the first attempt meets damage, the second reads the salvaged file.
            with suppress(HistoryUnavailableError):
                batches = iter(partial(self._next_batch, backend), None)
                for batch in track(batches, "Taking in the stored lessons"):
                    self._apply(batch)
        if count := len(self._learner):
            log.info("Lessons in the history: %s.", f"{count:,}")

    def _hand_over(self) -> float:
        while self._loop_has_room() and (batch := self._next_batch()):
            self._queued.append(self._commands.submit(partial(self._apply, batch)))
        return IDLE_S

    def _loop_has_room(self) -> bool:
        self._queued = [command for command in self._queued if not command.done()]
        return len(self._queued) < BATCHES_AHEAD or bool(wait(self._queued[:1], IDLE_S).done)

    def _next_batch(self, backend: Backend | None = None) -> Batch | None:
        """A batch whose crops could not be read is kept, and scored at the next call."""
        self._unscored = self._unscored or self._follower.next_batch()
        batch = self._unscored and self._with_scores(self._unscored, backend)
        self._unscored = None
        return batch

    def _apply(self, batch: Batch) -> None:
        give(batch, self._learner)
        self.revision = batch.revision

    def _with_scores(self, batch: Batch, backend: Backend | None) -> Batch:
        """Lessons on events that another model decided are learnt again from their crops."""
        unseen = [lesson.id for lesson in batch.lessons if lesson.label and not lesson.observation]
        if not unseen:
            return batch
        folder = self._classifier.folder
        if not folder.has_embedding:
            if not self._has_warned:
                log.warning("Names are kept, but %s cannot learn. Export it again.", folder.path)
            self._has_warned = True
            return batch
        with (
            nullcontext(backend) if backend else closing(spare_backend(self._classifier)) as engine
        ):
            seen = rescore(self._history, self._classifier, engine, unseen)
        lessons = [replace(x, observation=x.observation or seen.get(x.id)) for x in batch.lessons]
        return batch._replace(lessons=lessons)
