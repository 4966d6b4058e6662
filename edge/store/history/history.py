"""Stores events, and keeps the history in order. It has no thread and no buffer."""

import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge.core.errors import InputError, NotFoundError
from edge.store.history import classes, clock, lesson_copy, models
from edge.store.history.database import Database, HistoryUnavailableError, may_write, past_damage
from edge.store.history.layout import is_history
from edge.store.history.log import Renames
from edge.store.history.models import NO_MODEL, Model
from edge.store.history.pruning import Pruner, was_removed
from edge.store.history.rows import Entry, EventRow

UPKEEP_S = 10.0  # The age limit is checked, and the lessons are copied, this often.
LAST_COPYING_S = 5.0  # The next run goes on with a copy that takes longer than this at exit.
FULL = "it is full of named events, which are never removed. Raise history.max_mb"
INSERT_EVENT = f"""INSERT INTO events ({", ".join(EventRow._fields)})
    VALUES ({", ".join("?" * len(EventRow._fields))}) ON CONFLICT (id) DO NOTHING"""


class UnknownEventError(NotFoundError):
    def __init__(self, event_id: str) -> None:
        super().__init__(f"There is no event {event_id[:64]!r}.")


class History:
    """Safe from any thread. A run gives its `model`. Otherwise that is the last run's."""

    def __init__(
        self,
        folder: Path,
        model: Model | None = None,
        max_bytes: float | None = None,
        max_age_s: float | None = None,
        writable: bool = True,
    ) -> None:
        self.folder, self.database = folder, Database(folder, writable)
        self._model = self._own_model = model
        self._is_model_stored = False
        self._pruner = Pruner(max_bytes, max_age_s) if max_bytes else None
        self._upkeep_s = 0.0

    @classmethod
    def existing(cls, folder: Path, writable: bool = False) -> "History":
        """A user who may only read the folder gets a history that refuses every change."""
        if not is_history(folder):
            raise InputError(f"{folder} holds no history. Give the folder of `edge run --history`.")
        history = cls(folder, writable=writable and may_write(folder))
        history.database.check()
        return history

    @property
    @past_damage
    def model(self) -> Model:
        if self._model is None:
            with self.database.reading() as connection:
                self._model = models.stored_model(connection)
        return self._model or NO_MODEL

    @property
    def is_full(self) -> bool:
        return bool(self._pruner and self._pruner.is_full)

    def store(self, entries: Sequence[Entry] = ()) -> None:
        """Store those that are new, and prune. A run calls it every second, with or without any."""
        is_due = time.monotonic() >= self._upkeep_s
        self._store(entries, is_due)
        if is_due and not self._copy_some_lessons():
            self._upkeep_s = time.monotonic() + UPKEEP_S

    @past_damage
    def setting(self, key: str) -> Any:
        with self.database.reading() as connection:
            found = connection.execute("SELECT value FROM settings WHERE key = ?", [key]).fetchone()
        return found and json.loads(found[0])

    @past_damage
    def store_setting(self, key: str, value: Any, durable: bool = True) -> None:
        """Unless it is `durable`, a power cut may bring the last value back."""
        with self.database.writing(durable) as connection:
            connection.execute("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(value)))

    def close(self) -> None:
        end_s = time.monotonic() + LAST_COPYING_S
        while self.database.is_writing and time.monotonic() < end_s and self._copy_some_lessons():
            pass
        self.database.close()

    @past_damage
    def _store(self, entries: Sequence[Entry], is_due: bool) -> None:
        with self.database.writing() as connection:
            self._store_model(connection)
            if self._pruner:
                self._pruner.begin(connection)
            earliest_true = clock.earliest_true(connection)
            self._insert(connection, entries, earliest_true)
            reading = clock.Reading.take()
            is_moving = reading.now >= earliest_true and clock.correct(connection, reading)
            if self._pruner and is_due and not is_moving:
                self._pruner.remove_aged(connection, reading.now)
            if self._pruner:
                self._pruner.make_room(connection, lesson_copy.size_bytes(self.folder))
        self._is_model_stored = True

    def _store_model(self, connection: sqlite3.Connection) -> None:
        if model := self._own_model:
            query = "SELECT 1 FROM models WHERE identity = ?"  # The file may have been replaced.
            if not (
                self._is_model_stored and connection.execute(query, [model.identity]).fetchone()
            ):
                classes.change_model(connection, model)

    def _insert(
        self, connection: sqlite3.Connection, entries: Sequence[Entry], earliest_true: float
    ) -> None:
        renames = Renames.read(connection)
        for event, scores, jpeg, reading, photo_key in entries:
            if any(key and was_removed(connection, key) for key in (event.id, photo_key)):
                continue
            label = renames.present(event.label, event.decided_after)
            inserted = connection.execute(INSERT_EVENT, event._replace(label=label))
            if inserted.rowcount and (seq := inserted.lastrowid):
                assert self._own_model, "Only a run stores events."
                row = seq, self._own_model.identity, *scores
                connection.execute("INSERT INTO scores VALUES (?, ?, 0, ?, ?, ?)", row)
                if jpeg:
                    connection.execute("INSERT INTO pictures VALUES (?, ?)", (seq, jpeg))
                if reading.now < earliest_true:
                    clock.note_unset(connection, seq, reading)
            else:  # If its lesson was imported before its file was read here, it now counts.
                query = "UPDATE events SET imported = 0 WHERE id = ? AND imported"
                connection.execute(query, [event.id])

    def _copy_some_lessons(self) -> bool:
        """The lessons are stored already, so after a fault the copy waits for its next turn."""
        with suppress(HistoryUnavailableError), self.database.alone() as connection:
            return lesson_copy.advance(connection, self.folder)
        return False
