"""What a run, the page and MQTT hold of a history."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edge.classifier import Classifier
from edge.config.outputs import HistoryConfig
from edge.config.schema import TrackerConfig
from edge.core.commands import Commands
from edge.core.records import Event
from edge.decide.learner import Learner
from edge.recorder.reconsidering import Reconsiderer
from edge.recorder.teacher import Teacher
from edge.recorder.writer import Writer
from edge.runtime.driver import Backend
from edge.store.history import History, HistoryUnavailableError, Model, UnknownEventError, queries
from edge.store.history.history import FULL

log = logging.getLogger(__name__)


class Recorder:
    """A sink for the loop's events. All else is safe from any thread.

    Read the history inside `reading` and change it inside `changing`, so that every event that was
    announced can be found, and every change reaches the loop.
    """

    name = "history"

    def __init__(
        self,
        history: History,
        writer: Writer | None = None,
        teacher: Teacher | None = None,
        reconsiderer: Reconsiderer | None = None,
    ) -> None:
        self.history = history
        self._writer, self._teacher, self._reconsiderer = writer, teacher, reconsiderer

    @classmethod
    def for_run(
        cls,
        config: HistoryConfig,
        tracker: TrackerConfig,
        classifier: Classifier,
        learner: Learner,
        backend: Backend,
        commands: Commands,
        is_live: bool,
    ) -> "Recorder":
        """The learner has the stored lessons when this returns. Later ones come as `commands`."""
        log.info("The history is in %s.", config.folder)
        model = _describe(classifier, tracker)
        history = History(config.folder, model, config.max_mb * 1e6, config.max_age_s)
        writer = Writer(history, lossless=not is_live)
        try:
            teacher = Teacher(history, classifier, learner, backend, commands)
        except BaseException:
            cls(history, writer).close()
            raise
        return cls(history, writer, teacher, Reconsiderer(history, classifier, is_live))

    @classmethod
    def for_review(cls, history: History) -> "Recorder":
        """With no camera and no loop. It takes the history over, and closes it."""
        if not history.database.writable:
            return cls(history)
        return cls(
            history, Writer(history, lossless=True), None, Reconsiderer(history, None, False)
        )

    @property
    def lost(self) -> int:
        return self._writer.losses.count if self._writer else 0

    @property
    def fault(self) -> str | None:
        """Why events or names cannot be stored now."""
        if self._writer and self._writer.losses.fault:
            return self._writer.losses.fault
        return FULL if self.history.is_full else None

    @property
    def notice(self) -> str | None:
        """What went wrong lately, and has been mended."""
        return self.history.database.notice

    def send(self, event: Event) -> None:
        assert self._writer, "A history that can only be read takes no events."
        self._writer.send(event, self._teacher.revision if self._teacher else 0)

    def flush(self) -> None:
        """Return once every event that was sent is committed, or is counted as lost."""
        if self._writer:
            self._writer.flush()

    @contextmanager
    def reading(self) -> Iterator[History]:
        """The history, with every event in it, and with the newest best labels up to date."""
        self.flush()
        if self._reconsiderer:
            self._reconsiderer.wait_for_newest()
        yield self.history

    @contextmanager
    def changing(self) -> Iterator[History]:
        """What is changed in the block takes effect on the next decision after it."""
        self.flush()
        yield self.history
        if self._teacher:
            self._teacher.catch_up()
        if self._reconsiderer:
            self._reconsiderer.wake()

    def event_fields(self, event_id: str) -> dict[str, Any] | None:
        """The event as it was first announced, if it is still stored."""
        self.flush()
        with suppress(UnknownEventError):
            return queries.as_announced(self.history, event_id)
        return None

    def holds(self, event_id: str) -> bool:
        """Whether the event has been committed, even if it was pruned or deleted since."""
        with suppress(HistoryUnavailableError):
            return queries.is_known(self.history, event_id)
        return False

    def close(self) -> None:
        parts = self._writer, self._teacher, self._reconsiderer
        have_ended = [part.close() for part in parts if part]
        if all(have_ended):  # A thread that is stuck may still use the file.
            self.history.close()


def _describe(classifier: Classifier, tracker: TrackerConfig) -> Model:
    by_class = tracker.model_dump(include={"impossible", "protected", "thresholds", "goal"})
    rules = tracker.model_dump(include={"reject_below", "reject_unknown"}) | {"classes": by_class}
    folder = classifier.folder
    return Model(
        folder.manifest.identity,
        folder.labels,
        tracker.replayable,
        classifier.arrays,
        rules,
        Path(folder.path),
    )
