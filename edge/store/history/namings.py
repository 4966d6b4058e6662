"""What a person or a till does to events: naming them, undoing that, and deleting them.

Each call is one step of the log, and is on the disk when it returns.
"""

import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from edge.core.classes import Classes
from edge.core.errors import InputError, StaleError
from edge.core.lessons import clean_label
from edge.core.limits import MAX_LESSON_CLASSES
from edge.store.history import asides, classes, lesson_copy
from edge.store.history.database import HistoryUnavailableError, fold_log, past_damage
from edge.store.history.filters import Filter
from edge.store.history.history import FULL, History, UnknownEventError
from edge.store.history.log import Renames, next_revision
from edge.store.history.pruning import note_removed

MAX_EVENTS_A_STEP = 100_000  # A run must wait for the step, and this many take a few seconds.


class Whatever(Enum):
    ANY = "any"


class Name(NamedTuple):
    """A `label` of None withdraws a name. `replaces` is the name that the sender last saw."""

    id: str
    label: object
    replaces: str | Whatever | None = Whatever.ANY


class Step(NamedTuple):
    revision: int | None  # `undo` takes this. It is None if nothing changed.
    changed: int
    kept: int = 0  # This many events were left with a name that somebody else had given.


class Change(NamedTuple):
    seq: int
    id: str
    before: str | None
    after: str | None


def teach(history: History, event_id: str, label: object) -> Step:
    """Name one event whatever its name is, or withdraw its name with None."""
    return name(history, [Name(event_id, label)])


@past_damage
def name(history: History, names: Sequence[Name]) -> Step:
    """Give all of these names or none. An event that has its name already is left alone."""
    _check_count(len(names))
    if len({each.id for each in names}) < len(names):
        raise InputError("An event can be given only one name at a time.")
    speller = Speller(history)
    with history.database.writing(durable=True) as connection:
        changes, stale = [], 0
        for event_id, label, replaces in names:
            seq, before = _find(connection, event_id)
            after = None if label is None else speller.spell(connection, label)
            if after != before:
                changes.append(Change(seq, event_id, before, after))
                stale += replaces not in (Whatever.ANY, before)
        if stale:
            which = "This event has" if len(names) == 1 else f"Of these events, {stale:,} have"
            raise StaleError(f"{which} been given another name since. Nothing was changed.")
        return Step(apply(history, connection, changes), len(changes))


@past_damage
def name_all(history: History, chosen: Filter, label: object, total: int, through: int) -> Step:
    """Name all that match and have no name. With a `label` of None, confirm each best label.

    `total` and `through` are what `counts.total` gave for the same filter. Events that were stored
    later are left out, and the step is refused if the rest are no longer that many.
    """
    _check_count(total)
    source, values = chosen.events()
    speller = Speller(history)
    with history.database.writing(durable=True) as connection:
        query = f"SELECT seq, id, taught_label, name FROM {source} AND +seq <= ? LIMIT ?"
        found = connection.execute(query, [*values, through, total + 1]).fetchall()
        if len(found) != total:
            raise StaleError("Other events match now than did then. Nothing was changed.")
        changes, kept = [], 0
        for seq, event_id, before, best in sorted(found):
            if label is None and not best:
                continue
            after = speller.spell(connection, best if label is None else label)
            if before is None:
                changes.append(Change(seq, event_id, None, after))
            elif before != after:
                kept += 1
        return Step(apply(history, connection, changes), len(changes), kept)


@past_damage
def undo(history: History, revision: int) -> Step:
    """Take a step back, but keep any name that was given since. To redo it, undo the undoing."""
    with history.database.writing(durable=True) as connection:
        renames = Renames.read(connection)
        found = connection.execute(
            """SELECT seq, events.id, before, after, taught_label
            FROM namings CROSS JOIN events USING (seq) WHERE namings.revision = ? ORDER BY seq""",
            [revision],
        ).fetchall()
        if not found:
            raise StaleError("The events of that step are no longer in the history.")
        changes, kept = [], 0
        for seq, event_id, *then, now in found:
            before, after = (renames.present(label, revision) for label in then)
            if now == after != before:
                changes.append(Change(seq, event_id, now, before))
            elif now != before:
                kept += 1
        return Step(apply(history, connection, changes), len(changes), kept)


@past_damage
def delete(history: History, ids: Collection[str]) -> int:
    """Erase events with their pictures and their lessons, and return how many there were."""
    with history.database.reading() as connection:
        query = "SELECT stored_at FROM events WHERE seq = ?"
        times = [connection.execute(query, _find(connection, x)[:1]).fetchone()[0] for x in ids]
    if history.database.writable:
        with history.database.explained():  # This comes first, so that a failure can be retried.
            asides.erase(history.folder, set(ids), min(times))
    with history.database.writing(durable=True) as connection:
        seqs = {event_id: _find(connection, event_id)[0] for event_id in ids}
        revision = next_revision(connection)
        for event_id, seq in seqs.items():
            connection.execute("DELETE FROM events WHERE seq = ?", [seq])
            connection.execute("DELETE FROM namings WHERE seq = ?", [seq])
            _log(connection, revision, [Change(seq, event_id, None, None)])
        note_removed(connection, seqs)
    with suppress(HistoryUnavailableError), history.database.alone() as connection:
        fold_log(connection)  # The log holds the pictures too.
        lesson_copy.erase(connection, history.folder, list(seqs.values()))
    return len(seqs)


def apply(history: History, connection: sqlite3.Connection, changes: list[Change]) -> int | None:
    """Log the changes as one step, make them, and return the step's revision."""
    if not changes:
        return None
    if history.is_full and any(change.before is None for change in changes):
        raise HistoryUnavailableError(f"The history takes no more names: {FULL}.")
    revision = next_revision(connection)
    _log(connection, revision, changes)
    connection.executemany(
        """UPDATE events SET taught_label = ?, revision = ?,
        suggested_label = NULL, suggested_confidence = NULL WHERE seq = ?""",
        [(change.after, revision, change.seq) for change in changes],
    )
    query = (
        "SELECT count(*) FROM (SELECT DISTINCT taught_label FROM events WHERE taught_label > '')"
    )
    is_teaching = any(change.after for change in changes)
    if is_teaching and connection.execute(query).fetchone()[0] > MAX_LESSON_CLASSES:
        raise InputError(f"Lessons may cover {MAX_LESSON_CLASSES} classes, and already do.")
    return revision


class Speller:
    """Spells the labels of one step, in which two spellings of a new name are one class too."""

    def __init__(self, history: History) -> None:
        self._model = history.model
        self._spelt: dict[str, str] = {}
        self._known: Classes | None = None

    def spell(self, connection: sqlite3.Connection, typed: object) -> str:
        label = clean_label(typed)
        if label not in self._spelt:
            self._spelt[label] = self._look_up(connection, label)
        return self._spelt[label]

    def _look_up(self, connection: sqlite3.Connection, label: str) -> str:
        if connection.execute("SELECT 1 FROM events WHERE taught_label = ?", [label]).fetchone():
            return label
        if len(self._spelt) > MAX_LESSON_CLASSES:
            raise InputError(f"Lessons may cover only {MAX_LESSON_CLASSES} classes.")
        known = self._known or classes.all_classes(connection, self._model)
        self._known = known.with_taught(label)
        return self._known.spelling(label)


def _log(connection: sqlite3.Connection, revision: int, changes: Iterable[Change]) -> None:
    now = time.time()
    rows = [(revision, seq, event_id, now, *names) for seq, event_id, *names in changes]
    connection.executemany("INSERT INTO namings VALUES (?, ?, ?, ?, ?, ?)", rows)


def _find(connection: sqlite3.Connection, event_id: str) -> tuple[int, str | None]:
    query = "SELECT seq, taught_label FROM events WHERE id = ?"
    if event_id.isprintable() and (found := connection.execute(query, [event_id]).fetchone()):
        return found
    raise UnknownEventError(event_id)


def _check_count(count: int) -> None:
    if count > MAX_EVENTS_A_STEP:
        raise InputError(
            f"At most {MAX_EVENTS_A_STEP:,} events can be named at once, not {count:,}."
        )
