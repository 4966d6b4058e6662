"""The models that a history's runs have used."""

import io
import json
import logging
import os
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.classes import Classes, Naming
from edge.core.names import ClassNames

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Model:
    """What is needed to use stored scores where the model's folder is not at hand."""

    identity: str
    labels: Sequence[str]
    tracker: Mapping[str, Any] = field(default_factory=dict)
    calibration: Mapping[str, np.ndarray] = field(default_factory=dict)
    rules: Mapping[str, Any] = field(default_factory=dict)
    folder: Path | None = None

    @cached_property
    def own_names(self) -> list[str]:
        """The labels, numbered where two are the same."""
        names = ClassNames(self.labels)
        return [names.unique_name(index) for index in range(len(self.labels))]


NO_MODEL = Model("", ())


def stored_model(connection: sqlite3.Connection, identity: str | None = None) -> Model | None:
    """The model of this identity, or else that of the last run."""
    found = connection.execute(
        """SELECT identity, labels, tracker, rules, calibration, folder FROM models
        WHERE identity = coalesce(?, identity) ORDER BY position DESC LIMIT 1""",
        [identity],
    ).fetchone()
    if found is None:
        return None
    identity, labels, tracker, rules, calibration, folder = found
    return Model(
        str(identity),
        json.loads(labels),
        json.loads(tracker),
        _arrays(calibration),
        json.loads(rules),
        folder and Path(os.fsdecode(folder)),
    )


def store_model(connection: sqlite3.Connection, model: Model, renamed: Mapping[str, str]) -> None:
    """Store it as the model of the last run. A change of model takes the next position."""
    np.savez_compressed(calibration := io.BytesIO(), **model.calibration)  # type: ignore[arg-type]
    query = "SELECT position + (identity != ?) FROM models ORDER BY position DESC LIMIT 1"
    (position,) = connection.execute(query, [model.identity]).fetchone() or (1,)
    texts = map(
        json.dumps, (list(model.labels), dict(renamed), dict(model.tracker), dict(model.rules))
    )
    folder = model.folder and os.fsencode(model.folder.absolute())
    connection.execute(
        "REPLACE INTO models VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (model.identity, position, *texts, folder, calibration.getvalue()),
    )


def renamed_labels(connection: sqlite3.Connection, model: Model) -> dict[str, str]:
    """The model's own names that have been changed, each with its present name."""
    query = "SELECT renamed FROM models WHERE identity = ?"
    found = connection.execute(query, [model.identity]).fetchone()
    return json.loads(found[0]) if found else {}


def model_classes(connection: sqlite3.Connection, model: Model) -> Classes:
    """The model's classes under their present names."""
    return _classes(tuple(model.labels), tuple(renamed_labels(connection, model).items()))


def rename_labels(connection: sqlite3.Connection, changes: Mapping[str, str]) -> None:
    """Let every stored model follow a renaming."""
    stored = connection.execute("SELECT identity, labels, renamed FROM models").fetchall()
    for identity, labels, text in stored:
        before = json.loads(text)
        names = {own: before.get(own, own) for own in Model(identity, json.loads(labels)).own_names}
        names = {own: changes.get(name, name) for own, name in names.items()}
        after = json.dumps({own: name for own, name in names.items() if name != own})
        connection.execute("UPDATE models SET renamed = ? WHERE identity = ?", (after, identity))


def _arrays(npz: bytes) -> dict[str, np.ndarray]:
    try:
        with np.load(io.BytesIO(npz), allow_pickle=False) as arrays:
            return dict(arrays)
    except Exception:  # Damage shows as any of a dozen kinds, from zipfile and NumPy.
        log.warning("The history's copy of the calibration is damaged. A run stores it again.")
        return {}


@lru_cache(maxsize=2)  # A thousand labels take longer to index than a lesson takes to store.
def _classes(labels: tuple[str, ...], renamed: tuple[tuple[str, str], ...]) -> Classes:
    return Classes.of(labels).named(Naming(dict(renamed)))
