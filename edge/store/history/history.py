"""All that changes a history, and the lessons that are read back from it."""

import io
import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.errors import InputError
from edge.core.lessons import Lesson, Observation, clean_label
from edge.core.limits import MAX_LESSON_CLASSES
from edge.core.losses import Losses
from edge.core.names import ClassNames
from edge.core.records import Event
from edge.store.history import rows
from edge.store.history.database import LOG_BYTES, Database, HistoryUnavailableError, is_history
from edge.store.history.pruning import Pruner

MEMORY_BYTES, MEMORY_EVENTS = 64 * 10**6, 500  # for a run that keeps no history
BATCH_EVENTS = 32  # a commit writes a dozen pages whatever it holds, so events share one
LESSONS_A_READ = 500
AGE_CHECK_S = 10.0
FULL = "it is full of named events, which are never removed. Raise history.max_mb"


class UnknownEventError(InputError):
    def __init__(self, event_id: str) -> None:
        super().__init__(f"There is no event {event_id[:64]!r}.")


@dataclass(frozen=True, eq=False)
class Model:
    """What is needed to use stored scores where the model's folder is not at hand."""

    identity: str
    labels: Sequence[str]
    tracker: Mapping[str, Any] = field(default_factory=dict)
    calibration: Mapping[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def names(self) -> ClassNames:
        return ClassNames(self.labels)


class History:
    """Safe from any thread. With no `folder`, it holds the recent events in memory.

    A run gives its `model`. Otherwise that is the model of the last run.
    """

    def __init__(
        self,
        folder: Path | None,
        model: Model | None = None,
        max_bytes: float | None = None,
        max_age_s: float | None = None,
        writable: bool = True,
    ) -> None:
        self.folder, self.database = folder, Database(folder, writable)
        self.losses = Losses(f"events to the history in {folder or 'memory'}")
        self.catch_up: Callable[[], None] = lambda: None  # waits for events on their way to `add`
        self.on_teaching: Callable[[], None] = lambda: None  # after the commit, before the answer
        self._model, self._is_model_stored = model, model is None
        self._pruner = Pruner(max_bytes, max_age_s) if max_bytes else None
        if folder is None:
            self._pruner = Pruner(MEMORY_BYTES, None, MEMORY_EVENTS)
        self._waiting: list[tuple[rows.EventRow, rows.ScoresRow, bytes]] = []
        self._lock = threading.RLock()
        self._aged_s = 0.0

    @classmethod
    def existing(cls, folder: Path, writable: bool = False) -> "History":
        if not is_history(folder):
            raise InputError(f"{folder} holds no history. Give the folder of `edge run --history`.")
        history = cls(folder, writable=writable)
        history.database.check()
        return history

    @property
    def model(self) -> Model:
        if self._model is None:
            with self.database.reading() as connection:
                row = connection.execute("SELECT * FROM models ORDER BY rowid DESC").fetchone()
            if row is None:
                return Model("", ())
            with np.load(io.BytesIO(row[3]), allow_pickle=False) as arrays:
                self._model = Model(row[0], json.loads(row[1]), json.loads(row[2]), dict(arrays))
        return self._model

    @property
    def fault(self) -> str | None:
        return self.losses.fault or (FULL if self._pruner and self._pruner.is_full else None)

    def add(self, event: Event, jpeg: bytes) -> None:
        """Store it with the next commit. An id that is there already is left as it is."""
        nothing = np.zeros(0, np.float32)
        seen = event.observation or Observation(nothing, event.logits, nothing, nothing)
        with self._lock:
            self._waiting.append((rows.event_row(event), rows.scores_row(seen), jpeg))
            size_bytes = sum(len(x[0].fields) + len(x[1].logits) + len(x[2]) for x in self._waiting)
            if len(self._waiting) >= BATCH_EVENTS or size_bytes >= LOG_BYTES // 4:
                self.commit()

    def commit(self) -> None:
        """Write the waiting events, and prune. A fault is counted and logged, never raised."""
        with self._lock:
            waiting, self._waiting = self._waiting, []
            try:
                self.database.check()
                if waiting or not self._is_model_stored or time.monotonic() >= self._aged_s:
                    with self.database.writing() as connection:
                        self._store(connection, waiting)
                    self._is_model_stored = True
            except HistoryUnavailableError as error:
                self.losses.add(error.__cause__ or error, len(waiting))  # type: ignore[arg-type]
            else:
                if waiting or not self.losses.count:
                    self.losses.delivered()

    def flush(self) -> None:
        """Make every event that has been announced readable."""
        self.catch_up()
        if self._waiting:
            self.commit()

    def teach(self, event_id: str, label: object) -> None:
        """Name an event, or withdraw its name with None. It is on the disk when this returns."""
        label = None if label is None else clean_label(label)
        if not event_id.isprintable():
            raise UnknownEventError(event_id)
        self.flush()
        with self.database.writing(durable=True) as connection:
            query = "SELECT taught_label FROM events WHERE id = ?"
            if (found := connection.execute(query, [event_id]).fetchone()) is None:
                raise UnknownEventError(event_id)
            label = label and self._spelling(connection, label)
            if label == found[0]:
                return
            if found[0] is None and self._pruner and self._pruner.is_full:
                raise HistoryUnavailableError(f"The history takes no more names: {FULL}.")
            connection.execute(
                """UPDATE events SET taught_label = ?, taught_at = ?, revision = ? WHERE id = ?""",
                (label, time.time(), _next_revision(connection), event_id),
            )
        if self._pruner and label is None:
            self._pruner.start_over()
        self.on_teaching()

    def lessons(self, after: int = 0) -> Iterator[tuple[int, Lesson]]:
        """Each change since the revision `after`, in order and with its own revision."""
        identity = self.model.identity
        while True:
            with self.database.reading() as connection:
                found = connection.execute(
                    """SELECT revision, id, taught_label, label, embedding, centre, logits, shift
                    FROM events LEFT JOIN scores ON scores.seq = events.seq AND model = ?
                    WHERE revision > ? ORDER BY revision LIMIT ?""",
                    (identity, after, LESSONS_A_READ),
                ).fetchall()
            for revision, event_id, label, decided, *arrays in found:
                seen = rows.observation(rows.ScoresRow(*arrays), decided) if arrays[0] else None
                yield revision, Lesson(event_id, label, seen)
            if len(found) < LESSONS_A_READ:
                return
            after = found[-1][0]

    def add_scores(self, observations: Mapping[str, Observation]) -> None:
        """Store what the present model makes of earlier events' crops, by their ids."""
        identity = self.model.identity
        with self.database.writing() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO scores SELECT seq, ?, ?, ?, ?, ? FROM events WHERE id = ?",
                [(identity, *rows.scores_row(seen), key) for key, seen in observations.items()],
            )

    def setting(self, key: str) -> Any:
        with self.database.reading() as connection:
            return _setting(connection, key)

    def store_setting(self, key: str, value: Any) -> None:
        with self.database.writing(durable=True) as connection:
            connection.execute("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(value)))

    def close(self) -> None:
        if self._waiting:
            self.commit()
        self.database.close()

    def _store(self, connection: sqlite3.Connection, waiting: list) -> None:
        model = self.model
        query = "SELECT 1 FROM models WHERE identity = ?"
        is_there = connection.execute(query, [model.identity]).fetchone()
        if not (self._is_model_stored and is_there):  # the file may have been replaced
            np.savez_compressed(arrays := io.BytesIO(), **model.calibration)  # type: ignore[arg-type]
            texts = json.dumps(list(model.labels)), json.dumps(dict(model.tracker))
            values = model.identity, *texts, arrays.getvalue()
            connection.execute("REPLACE INTO models VALUES (?, ?, ?, ?)", values)
        columns = rows.EventRow._fields
        insert = f"""INSERT INTO events ({", ".join(columns)})
            VALUES ({", ".join("?" * len(columns))}) ON CONFLICT (id) DO NOTHING"""
        for event, scores, jpeg in waiting:
            if (added := connection.execute(insert, event)).rowcount:
                row = added.lastrowid, model.identity, *scores
                connection.execute("INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?)", row)
                connection.execute("INSERT INTO pictures VALUES (?, ?)", (added.lastrowid, jpeg))
        if time.monotonic() >= self._aged_s:
            self._aged_s = time.monotonic() + AGE_CHECK_S
            if self._pruner:
                self._pruner.remove_aged(connection)
        if self._pruner:
            self._pruner.make_room(connection)

    def _spelling(self, connection: sqlite3.Connection, label: str) -> str:
        """The class that a typed label means, as the model or an earlier lesson spells it."""
        names, taught = self.model.names, taught_labels(connection)
        if names.matches(label):
            label = names.unique_name(names.find(label))
        else:
            label = next((old for old in taught if old.casefold() == label.casefold()), label)
        if label not in taught and len(taught) >= MAX_LESSON_CLASSES:
            raise InputError(f"Lessons may cover {MAX_LESSON_CLASSES} classes, and already do.")
        return label


def taught_labels(connection: sqlite3.Connection) -> list[str]:
    query = "SELECT DISTINCT taught_label FROM events WHERE taught_label IS NOT NULL"
    return [label for (label,) in connection.execute(query)]


def _setting(connection: sqlite3.Connection, key: str) -> Any:
    found = connection.execute("SELECT value FROM settings WHERE key = ?", [key]).fetchone()
    return found and json.loads(found[0])


def _next_revision(connection: sqlite3.Connection) -> int:
    """It never goes back, although the event that had the last one may be pruned or lost."""
    revision = max((_setting(connection, "revision") or 0) + 1, time.time_ns() // 1000)
    connection.execute("REPLACE INTO settings VALUES ('revision', ?)", [json.dumps(revision)])
    return revision
