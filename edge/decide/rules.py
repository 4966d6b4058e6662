"""From rules that name classes to rules for the tracker, which knows only their indices."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edge.core.classes import Classes
from edge.core.errors import InputError
from edge.priors.rules import ClassRules


def by_index(rules: ClassRules, classes: Classes) -> ClassRules:
    """A name that fits no class is left out, since the class may yet be taught.

    A merge or a withdrawn lesson may bring rules into conflict during a run. The run must go on,
    so `impossible` then gives way.
    """
    protected = _indices(rules.protected, classes)
    impossible = {*_indices(rules.impossible, classes), *classes.vacant} - {*protected}
    if impossible == {*range(len(classes.labels))}:
        impossible = {*classes.vacant}
    start = rules.start
    if start is not None and 0 < classes.known < len(classes.labels):
        start = np.pad(np.asarray(start), (0, len(classes.labels) - classes.known))
    thresholds: dict[int | str, float] = {
        k: least for name, least in rules.thresholds.items() for k in _indices([name], classes)
    }
    return replace(
        rules, start=start, impossible=[*impossible], protected=protected, thresholds=thresholds
    )


def check_conflicts(rules: ClassRules, classes: Classes) -> None:
    impossible = {*_indices(rules.impossible, classes)}
    if both := impossible & {*_indices(rules.protected, classes)} & {*classes.live}:
        raise InputError(f"protected: {classes.name(min(both))!r} is also listed as impossible.")
    if classes.known and impossible >= {*range(len(classes.labels))}:
        raise InputError("impossible: Every class is listed as impossible.")


def check_names(rules: ClassRules, classes: Classes) -> None:
    """Refuse a rule whose name fits no class, or several."""
    for key in ("impossible", "protected", "thresholds"):
        for name in getattr(rules, key):
            try:
                if not _indices([name], classes):
                    classes.index(name)
            except InputError as error:
                raise InputError(f"{key}: {error}") from error


def _indices(names: Iterable[int | str], classes: Classes) -> list[int]:
    """Of the classes that are given by index, by name or by a former name."""
    indices = []
    for name in names:
        index = classes.follow(name) if isinstance(name, str) else classes.merged.get(name, name)
        if index is None:
            with suppress(InputError):
                index = classes.find(str(name))
        if index is not None:
            indices += classes.members(index)
    return indices
