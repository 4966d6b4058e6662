"""Takes another history's lessons without its counts, as a second till needs."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from edge.core.errors import InputError
from edge.core.progress import track
from edge.store.history import classes, models, namings
from edge.store.history.history import History
from edge.store.history.log import retired_classes
from edge.store.history.pruning import was_removed

LESSONS_A_STEP = 200  # A run that uses the history waits for one step at most.
COLUMNS = "id, camera, at, local, stored_at, direction, label, confidence, folder, fields"


class Imported(NamedTuple):
    given: int
    withdrawn: int


class _Lesson(NamedTuple):
    id: str
    label: str | None  # It is None if the name was withdrawn, or the event deleted.
    event: tuple | None
    jpeg: bytes | None
    scores: list[tuple]
    is_deleted: bool = False


def import_lessons(history: History, other: History) -> Imported:
    """It can be repeated, and then follows what was named, withdrawn or deleted there since."""
    if history.folder.resolve() == other.folder.resolve():
        raise InputError("A history cannot take lessons from itself.")
    names = _join_classes(history, other)
    given = withdrawn = 0
    for lessons in track(_lessons(other), "Importing lessons"):
        speller, changes = namings.Speller(history), []
        with history.database.writing(durable=True) as connection:
            for lesson in lessons:
                label = lesson.label and speller.spell(
                    connection, names.get(lesson.label, lesson.label)
                )
                if change := _change(connection, lesson, label):
                    changes.append(change)
            namings.apply(history, connection, changes)
            query = "SELECT 1 FROM events WHERE id = ? AND imported"
            deleted = [lesson.id for lesson in lessons if lesson.is_deleted]
            deleted = [key for key in deleted if connection.execute(query, [key]).fetchone()]
        if deleted:
            namings.delete(history, deleted)
        given += sum(change.after is not None for change in changes)
        withdrawn += sum(change.after is None for change in changes)
    return Imported(given, withdrawn)


def _join_classes(history: History, other: History) -> dict[str, str]:
    """This history's name for each class of the model that the other one has renamed.

    No class that is here already is renamed or retired. A new history takes the other's names.
    """
    model, other_model = history.model, other.model
    with other.database.reading() as connection:
        renamed, retired = (
            models.renamed_labels(connection, other_model),
            retired_classes(connection),
        )
    with history.database.writing(durable=True) as connection:
        known = classes.all_classes(connection, model)
        here, own = {known.name(k) for k in known.live}, models.renamed_labels(connection, model)
        names = {
            name: own.get(label, label)
            for label, name in renamed.items()
            if name not in here and label in model.own_names and name not in other_model.own_names
        }
        if not model.identity and other_model.identity:
            models.store_model(connection, other_model, renamed)
        if new := {x: why for x, why in retired.items() if names.get(x, x) not in here}:
            classes.log_change(connection, {}, retired_classes(connection) | new)
    return names


def _lessons(other: History) -> Iterator[list[_Lesson]]:
    """The last word on each event that was ever named, in the order of those namings."""
    place = 0, 0
    while True:
        with other.database.reading() as connection:
            found = connection.execute(
                """SELECT revision, seq, id FROM namings AS last WHERE (revision, seq) > (?, ?)
                AND revision = (SELECT max(revision) FROM namings WHERE seq = last.seq)
                ORDER BY revision, seq LIMIT ?""",
                (*place, LESSONS_A_STEP),
            ).fetchall()
            lessons = [_read(connection, seq, event_id) for _, seq, event_id in found]
        if not found:
            return
        place = found[-1][:2]
        yield lessons


def _read(connection: sqlite3.Connection, seq: int, event_id: str) -> _Lesson:
    found = connection.execute(
        f"""SELECT taught_label, jpeg, {COLUMNS} FROM events LEFT JOIN pictures USING (seq)
        WHERE seq = ? AND taught_label IS NOT NULL""",
        [seq],
    ).fetchone()
    if found is None:
        query = "SELECT 1 FROM namings WHERE seq = ? AND before IS NULL AND after IS NULL"
        is_deleted = connection.execute(query, [seq]).fetchone() is not None
        return _Lesson(event_id, None, None, None, [], is_deleted)
    query = "SELECT model, embedding, logits, shift FROM scores WHERE seq = ?"
    return _Lesson(
        event_id, found[0], found[2:], found[1], connection.execute(query, [seq]).fetchall()
    )


def _change(
    connection: sqlite3.Connection, lesson: _Lesson, label: str | None
) -> namings.Change | None:
    """An event of this history's own keeps its name, and one that was deleted here stays so."""
    query = "SELECT seq, taught_label, imported FROM events WHERE id = ?"
    if found := connection.execute(query, [lesson.id]).fetchone():
        seq, before, is_imported = found
        if is_imported and before != label:
            return namings.Change(seq, lesson.id, before, label)
    elif lesson.event and not was_removed(connection, lesson.id):
        seq = connection.execute(
            f"""INSERT INTO events ({COLUMNS}, doubtful, decided_after, imported)
            VALUES ({", ".join("?" * len(lesson.event))}, 0, 0, 1)""",
            lesson.event,
        ).lastrowid
        assert seq
        if lesson.jpeg:
            connection.execute("INSERT INTO pictures VALUES (?, ?)", (seq, lesson.jpeg))
        scores = [(seq, *row) for row in lesson.scores]
        connection.executemany("INSERT INTO scores VALUES (?, ?, 1, ?, ?, ?)", scores)
        return namings.Change(seq, lesson.id, None, label)
    return None
