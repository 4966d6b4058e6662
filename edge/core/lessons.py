"""What a person or a till has said that a picture shows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.limits import MAX_LABEL_LETTERS, MAX_LESSON_SCORES, MAX_LESSONS
from edge.core.names import name_key

NOTHING = "nothing of interest"  # the class whose events are neither counted nor announced
RECENT_PICTURES = 1_000  # this many, named or not, show the learner what is usual at a site


@dataclass(frozen=True, eq=False)
class Observation:
    """All that is needed to learn from a picture, at any time after it was decided."""

    embedding: np.ndarray
    logits: np.ndarray  # the model's own. A bare backbone has none
    shift: np.ndarray  # what the prior added to each of them
    decided: str | None = None


@dataclass(frozen=True, eq=False)
class Lesson:
    """The latest word on one event. A `label` of None withdraws an earlier one."""

    id: str
    label: str | None
    observation: Observation | None  # None until this model has seen the event's crop
    serial: int = 0  # A later event has a higher number.


def lesson_capacity(model_classes: int) -> int:
    """How many lessons a learner uses. Each holds a score for every class of the model."""
    return min(MAX_LESSONS, MAX_LESSON_SCORES // max(model_classes, 1))


def lessons_in_use(counts: Mapping[str, int], model_classes: int) -> dict[str, int]:
    """How many of each class's newest lessons are used. The commonest classes give way.

    >>> lessons_in_use({"banana": 150_000, "apple": 40_000, "quince": 4}, 100)
    {'quince': 4, 'apple': 9998, 'banana': 9998}
    """
    room, used = lesson_capacity(model_classes), dict[str, int]()
    for name in sorted(counts, key=counts.__getitem__):
        used[name] = min(counts[name], room // (len(counts) - len(used)))
        room -= used[name]
    return used


def is_nothing(label: str | None) -> bool:
    return label is not None and name_key(label) == NOTHING


def clean_label(label: object) -> str:
    """A typed label, with single spaces.

    >>> clean_label("  blue   tit ")
    'blue tit'
    """
    if not isinstance(label, str) or not name_key(label):
        raise InputError('A label is some text, such as "robin".')
    label = " ".join(label.split())
    if len(label) > MAX_LABEL_LETTERS:
        raise InputError(f"A label has at most {MAX_LABEL_LETTERS} letters, not {len(label):,}.")
    if any(letter < " " or letter == "\x7f" or "\ud800" <= letter <= "\udfff" for letter in label):
        raise InputError("A label cannot hold control characters.")
    return NOTHING if is_nothing(label) else label
