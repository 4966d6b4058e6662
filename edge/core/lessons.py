"""What a person or a till has said that a picture shows."""

from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.limits import MAX_LABEL_LETTERS

NOTHING = "nothing of interest"  # the class whose events are neither counted nor announced


@dataclass(frozen=True, eq=False)
class Observation:
    """All that is needed to learn from a picture, at any time after it was decided."""

    embedding: np.ndarray
    logits: np.ndarray  # the model's own. A bare backbone has none
    shift: np.ndarray  # what the prior added to each of them
    centre: np.ndarray  # the mean of the unit-length embeddings that had been seen by then
    decided: str | None = None


@dataclass(frozen=True, eq=False)
class Lesson:
    """The latest word on one event. A `label` of None withdraws an earlier one."""

    id: str
    label: str | None
    observation: Observation | None  # None until this model has seen the event's crop


def is_nothing(label: str | None) -> bool:
    return label is not None and label.casefold() == NOTHING


def clean_label(label: object) -> str:
    """A typed label, with single spaces.

    >>> clean_label("  blue   tit ")
    'blue tit'
    """
    if not isinstance(label, str) or not label.strip():
        raise InputError('A label is some text, such as "robin".')
    label = " ".join(label.split())
    if len(label) > MAX_LABEL_LETTERS:
        raise InputError(f"A label has at most {MAX_LABEL_LETTERS} letters, not {len(label):,}.")
    if any(letter < " " or letter == "\x7f" or "\ud800" <= letter <= "\udfff" for letter in label):
        raise InputError("A label cannot hold control characters.")
    return NOTHING if is_nothing(label) else label
