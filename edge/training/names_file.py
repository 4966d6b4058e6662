"""A file of class names, each of which may have descriptions: `pickup: pickup truck; ute`."""

import re
import unicodedata
from pathlib import Path

from edge.core.errors import InputError
from edge.model.labels import read_labels
from edge.training.classes import joining_key

# A colon between digits, as in "16:9", is a part of the name.
BEFORE_DESCRIPTIONS = re.compile(r"(?<!\d):|:(?!\d)")
# A name has a letter or a digit. These marks show a line that was split or quoted in another way.
NAME = re.compile(r'(?!")(?=.*\w)[^;`]+')
ADVICE = (
    "Give each class one line, with any other words for it after a colon, as in "
    "'pickup: pickup truck; open-bed truck'."
)
QUOTED_LETTERS = 50


def read_names(path: Path) -> dict[str, tuple[str, ...]]:
    """Each class's name in the file's order, with its descriptions."""
    names: dict[str, tuple[str, ...]] = {}
    spellings: dict[str, str] = {}
    for line in read_labels(path):
        parts = BEFORE_DESCRIPTIONS.split(unicodedata.normalize("NFC", line), maxsplit=1)
        name, *rest = map(str.strip, parts)
        if not NAME.fullmatch(name):
            raise InputError(f"In {path}, the line {_quoted(line)} starts with no name. {ADVICE}")
        if earlier := spellings.get(joining_key(name)):
            raise InputError(f"{path} has the name {_quoted(earlier)} twice. {ADVICE}")
        spellings[joining_key(name)] = name
        descriptions = (each.strip(' "') for each in "".join(rest).split(";"))
        names[name] = tuple(filter(None, descriptions))
    return names


def _quoted(text: str) -> str:
    return repr(text if len(text) <= QUOTED_LETTERS else text[:QUOTED_LETTERS] + "...")
