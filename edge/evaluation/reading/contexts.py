"""The made-up sites of the published experiment, each a list of classes."""

import json
from collections.abc import Sequence
from pathlib import Path

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.storage import read_text


def read_contexts(path: Path, classes: Sequence[str]) -> dict[str, list[int]]:
    """Each context's classes, from JSON such as {"fruit": ["apple", "pear"]}."""
    shape = f'{path} must be JSON such as {{"fruit": ["apple", "pear"]}}'
    try:
        pairs = json.loads(read_text(path), object_pairs_hook=tuple)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{shape}. {error}.") from error
    if not pairs or not isinstance(pairs, tuple):
        raise InputError(f"{shape}.")
    names, contexts = ClassNames(classes), {}
    for name, members in pairs:
        if name in contexts:
            raise InputError(f"{path} has the context {name!r} twice.")
        if not (members and isinstance(members, list) and all(type(m) is str for m in members)):
            raise InputError(f"{shape}, but {name!r} is not a list of class names.")
        try:
            contexts[name] = sorted({names.find(member) for member in members})
        except InputError as error:
            raise InputError(f"{path}, context {name!r}: {error}") from error
    return contexts
