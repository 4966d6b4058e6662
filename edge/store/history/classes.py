"""A history's classes by name: listing, renaming, merging and retiring them."""

import json
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from edge.core.classes import Classes, Naming
from edge.core.errors import InputError, StaleError
from edge.core.lessons import NOTHING, clean_label
from edge.core.names import name_key
from edge.store.history import models
from edge.store.history.database import past_damage
from edge.store.history.log import Renames, next_revision, retired_classes
from edge.store.history.models import Model
from edge.store.history.pruning import add_to_hours

if TYPE_CHECKING:
    from edge.store.history.history import History

log = logging.getLogger(__name__)


@past_damage
def listing(history: "History") -> list[dict[str, Any]]:
    """Each class with its events, its lessons and its state, the commonest first.

    The state is "model", "taught", "retired", or "past" for one that only has earlier events.
    """
    model = history.model
    with history.database.reading() as connection:
        events, lessons = event_counts(connection), lesson_counts(connection)
        own, retired = _names(models.model_classes(connection, model)), retired_classes(connection)
    states = dict.fromkeys(events, "past") | dict.fromkeys(lessons, "taught")
    states |= dict.fromkeys(own, "model") | dict.fromkeys(retired, "retired")
    return [
        {"name": name, "state": states[name], "events": events[name], "lessons": lessons[name]}
        for name in sorted(states, key=lambda name: (-events[name], -lessons[name], name))
    ]


@past_damage
def rename(
    history: "History", old: object, new: object, may_merge: bool = True
) -> tuple[str, str, bool]:
    """Change a name everywhere. Returns both names as they are spelt, and whether they merged."""
    model, new = history.model, clean_label(new)
    with history.database.writing(durable=True) as connection:
        known = all_classes(connection, model)
        index = _changeable(known, old)
        into = known.find(new)
        merges = new == NOTHING or into not in (None, index)
        old, new = known.name(index), known.spelling(new) if merges else new
        if merges and not may_merge:
            raise StaleError(f"There is a class called “{new}” already.")
        retired = retired_classes(connection)
        if (cause := retired.pop(old, None)) and not merges:
            retired[new] = cause
        if new != old:
            log_change(connection, {old: new}, retired)
    return old, new, merges


@past_damage
def set_retired(history: "History", name: object, is_retired: bool) -> str:
    """Stop a class from being decided, or bring it back. Returns its name as it is spelt."""
    model = history.model
    with history.database.writing(durable=True) as connection:
        known = all_classes(connection, model)
        name, before = known.name(_changeable(known, name)), retired_classes(connection)
        after = {other: cause for other, cause in before.items() if other != name}
        if is_retired:
            after[name] = "person"
        if after != before:
            log_change(connection, {}, after)
    return name


def all_classes(connection: sqlite3.Connection, model: Model) -> Classes:
    """The model's classes, and then every other that has events or lessons, or is retired."""
    own = models.model_classes(connection, model)
    taken = {*own.labels, *_names(own)}
    others = (name for name in _stored_names(connection) if name not in taken)
    return replace(own, labels=(*own.labels, *others))


def present_naming(connection: sqlite3.Connection, model: Model) -> Naming:
    """What brings the model's own labels, and the names in an old config, up to date."""
    in_use = {name_key(name) for name in (*model.own_names, *_stored_names(connection))}
    former = Renames.read(connection).former_names()
    former = {old: new for old, new in former.items() if name_key(old) not in in_use}
    renamed = former | models.renamed_labels(connection, model)
    return Naming(renamed, frozenset(retired_classes(connection)))


def event_counts(connection: sqlite3.Connection) -> Counter[str]:
    query = "SELECT name, sum(events) FROM days WHERE name != '' GROUP BY name"
    return Counter(dict(connection.execute(query)))


def lesson_counts(connection: sqlite3.Connection) -> Counter[str]:
    query = "SELECT taught_label, count(*) FROM events WHERE taught_label IS NOT NULL GROUP BY 1"
    return Counter(dict(connection.execute(query)))


def log_change(
    connection: sqlite3.Connection, renamed: Mapping[str, str], retired: Mapping[str, str]
) -> None:
    """Rename classes, all at once, and say which are retired afterwards."""
    changes = json.dumps(renamed)
    row = next_revision(connection), time.time(), changes, json.dumps(retired)
    connection.execute("INSERT INTO class_changes VALUES (?, ?, ?, ?)", row)
    if not renamed:
        return
    models.rename_labels(connection, renamed)
    connection.create_function("renamed", 1, lambda name: renamed.get(name, name))
    old = "IN (SELECT key FROM json_each(:changes))"
    connection.execute(
        f"""UPDATE events SET label = renamed(label), taught_label = renamed(taught_label),
            suggested_label = renamed(suggested_label)
        WHERE label {old} OR taught_label {old} OR suggested_label {old}""",
        {"changes": changes},
    )
    hours = connection.execute(f"SELECT * FROM pruned WHERE name {old}", {"changes": changes})
    moved = [(hour, renamed[name], *rest) for hour, name, *rest in hours]
    connection.execute(f"DELETE FROM pruned WHERE name {old}", {"changes": changes})
    add_to_hours(connection, moved)


def change_model(connection: sqlite3.Connection, model: Model) -> None:
    """Store a run's model, and join its classes to the history's by name."""
    last, same = models.stored_model(connection), models.stored_model(connection, model.identity)
    if same:
        renamed = _follow_rewording(connection, same, model)
    else:
        renamed = _follow_renames(connection, last or models.NO_MODEL, model)
    models.store_model(connection, model, renamed)
    _join_spellings(connection, model)
    if last and last.identity != model.identity and model.labels:
        _retire_left_out(connection, last, model)


def _follow_rewording(connection: sqlite3.Connection, before: Model, now: Model) -> dict[str, str]:
    """A label that was edited in the manifest renames its class, unless a person had done so."""
    given = models.renamed_labels(connection, before)
    were, are = set(before.own_names), set(now.own_names)
    pairs = zip(before.own_names, now.own_names, strict=False)
    reworded = {old: new for old, new in pairs if old not in are and new not in were}
    if changes := {old: new for old, new in reworded.items() if old not in given}:
        _rename(connection, changes)
        old, new = next(iter(changes.items()))
        log.info("The history follows the model's reworded labels, such as %r to %r.", old, new)
    given = {reworded.get(own, own): changes.get(name, name) for own, name in given.items()}
    return {own: name for own, name in given.items() if own in are and name != own}


def _follow_renames(connection: sqlite3.Connection, last: Model, new: Model) -> dict[str, str]:
    """A new model's label that a class has given up still means that class."""
    present = {name_key(name) for name in _names(all_classes(connection, last))}
    former = {name_key(old): name for old, name in Renames.read(connection).former_names().items()}
    renamed = {}
    for own in new.own_names:
        key = name_key(own)
        name = former.get(key, own)
        if name != own and (key not in present or name_key(name) == key):
            renamed[own] = name
    return renamed


def _join_spellings(connection: sqlite3.Connection, model: Model) -> None:
    """Two spellings are one class. It keeps the model's spelling, or else the commonest."""
    own = models.model_classes(connection, model)
    taken, first_spellings, changes = {*own.labels, *_names(own)}, dict[str, str](), {}
    for name in _stored_names(connection):
        if name in taken:
            continue
        with suppress(InputError):  # The name fits several of the model's classes.
            index = own.find(name)
            spelt = (
                first_spellings.setdefault(name_key(name), name)
                if index is None
                else own.name(index)
            )
            if spelt != name:
                changes[name] = spelt
    if changes:
        _rename(connection, changes)


def _retire_left_out(connection: sqlite3.Connection, last: Model, new: Model) -> None:
    """Lessons must not bring back a class that was left out at retraining."""
    kept = {*_names(models.model_classes(connection, new)), NOTHING}
    lessons, before = lesson_counts(connection), retired_classes(connection)
    after = {name: cause for name, cause in before.items() if cause != "model" or name not in kept}
    for name in _names(models.model_classes(connection, last)):
        if lessons[name] and name not in kept and name not in after:
            after[name] = "model"
            log.warning(
                "The new model has no class %r, so that is retired. To have its lessons decide "
                "it, use `edge classes DIR restore`.",
                name,
            )
    if after != before:
        log_change(connection, {}, after)


def _rename(connection: sqlite3.Connection, changes: Mapping[str, str]) -> None:
    retired = {changes.get(name, name): why for name, why in retired_classes(connection).items()}
    log_change(connection, changes, retired)


def _changeable(known: Classes, typed: object) -> int:
    if (name := clean_label(typed)) == NOTHING:
        raise InputError(f"{NOTHING!r} has a meaning of its own, so it cannot be changed.")
    return known.index(name)


def _names(classes: Classes) -> list[str]:
    return [classes.name(index) for index in classes.live]


def _stored_names(connection: sqlite3.Connection) -> list[str]:
    """The classes that have events or lessons, or are retired, the commonest first."""
    counts = event_counts(connection) + lesson_counts(connection)
    return list(dict.fromkeys([*dict(counts.most_common()), *retired_classes(connection)]))
