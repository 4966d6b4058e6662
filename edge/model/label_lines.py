"""Class names in a list: one a line, perhaps with a number, a synset or a taxonomy."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge.core.errors import InputError
from edge.core.tables import is_number, meaning

MAX_TITLES = 5
MIN_LEVELS = 3  # Two names on a line are more often synonyms than a taxonomy.
SYNSET_LINE = re.compile(r"(?P<id>n[0-9]{8})[\s,:;]+(?P<name>\S.*)")
INDEX_FIRST = re.compile(r"\[?(?P<index>[0-9]{1,9})(?:\s*[,:;=)\]]\s*|\.?\s+(?:- )?)(?P<name>\S.*)")
INDEX_LAST = re.compile(r"(?P<name>.*[^\s,:;])[\s,:;]+(?P<index>[0-9]{1,9})")
# `uniq -c` pads its counts to seven places on Linux, and to four on a Mac. None of them is 0.
COUNTED_LINE = re.compile(r"(?=[ 0-9]{4} |[ 0-9]{7} ) *[1-9][0-9]* (?P<name>\S.*)")
BULLET_LINE = re.compile(r"[-*•]\s+(?P<name>\S.*)")
QUOTED = re.compile(r"""(["'])(.+)\1,?""")
MARKED_TITLE = re.compile(r"#+( .*)?|.*:|[-=]{3,}")
TITLE_WORD = re.compile(r"(?i)\b(labels?|class(es)?|categories|names|species|list|model)\b")


class Entry(NamedTuple):
    """One class, as its file gives it."""

    name: str
    ids: tuple[str, ...] = ()


def counted_names(text: str) -> list[Entry]:
    """The names in the output of `uniq -c`, or none if the text is not that."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    is_padded = any(line.startswith("  ") for line in lines)
    return [Entry(match["name"]) for match in _each(COUNTED_LINE, lines)] if is_padded else []


def without_titles(lines: list[str], count: int | None, last_gap: int | None) -> list[str]:
    """The lines below any title and heading. `last_gap` lines stand above the last blank one.

    A line too many may as well be the last one, so the count alone never makes a title.
    """
    spare = len(lines) - count if count else 0
    if 0 < spare <= MAX_TITLES and (spare == last_gap or _is_title(lines[:spare], lines[spare:])):
        return lines[spare:]
    start = 0
    while start < len(lines) - 1 and MARKED_TITLE.fullmatch(lines[start]):
        start += 1
    if start > MAX_TITLES or MARKED_TITLE.fullmatch(lines[-1]):  # The names are like that too.
        start = 0
    if last_gap and last_gap < len(lines) - 1 and len(lines) != count:
        above, below = lines[:last_gap], lines[last_gap:]
        if last_gap <= MAX_TITLES and (_is_title(above, below) or meaning(below[0]) == "label"):
            start = last_gap
    lines = lines[start:]
    is_headed = len(lines) > 1 and meaning(lines[0]) == "label" and len(lines) != count
    return lines[1:] if is_headed else lines


def _is_title(above: list[str], below: list[str]) -> bool:
    """Whether the lines above end in a heading, or are each unlike all the names below."""
    most_words = max(len(line.split()) for line in below)
    has_capitals = any(line[0].isupper() for line in below)

    def stands_out(line: str) -> bool:
        is_unlike = len(line.split()) > most_words + 1 or (line[0].isupper() and not has_capitals)
        return is_unlike or bool(MARKED_TITLE.fullmatch(line) or TITLE_WORD.search(line))

    return meaning(above[-1]) == "label" or all(map(stands_out, above))


def names_in_lines(lines: list[str], path: Path, is_csv: bool) -> list[Entry]:
    """The classes in order of index, by the one form that every line has."""
    # In a table, a number after a name would have its own column, so "HDPE 2" is a name.
    last_starts = () if is_csv else (0,)
    entries = (
        [Entry(match["name"], (match["id"],)) for match in _each(SYNSET_LINE, lines)]
        or [Entry(match["name"]) for match in _each(BULLET_LINE, lines)]
        or _numbered(INDEX_FIRST, lines, (0, 1), path)
        or _numbered(INDEX_LAST, lines, last_starts, path)
        or _below_heading(lines, last_starts, path)
        or [Entry(line) for line in lines]
    )
    entries = [Entry(_unquoted(name), ids) for name, ids in entries]
    for separator in ";|>":
        levels = [[level.strip() for level in entry.name.split(separator)] for entry in entries]
        if is_taxonomy(levels):
            return [
                Entry(row[-1], (*entry.ids, entry.name))
                for entry, row in zip(entries, levels, strict=True)
            ]
    return entries


def is_taxonomy(rows: Sequence[Sequence[str]]) -> bool:
    """Whether each row runs from a broad group to a name, and is no list of synonyms.

    >>> is_taxonomy([["Aves", "Corvidae", "jay"], ["Aves", "Paridae", "great tit"], ["blank"]])
    True
    >>> is_taxonomy([["sofa", "couch", "settee"], ["tv", "television", "telly"]])
    False
    """
    deep = [row for row in rows if len(row) >= MIN_LEVELS]
    if 2 * len(deep) <= len(rows) or not all(row and row[-1] for row in rows):
        return False
    if any(": " in row[0] for row in deep):  # These are descriptions, for `edge train --names`.
        return False
    groups, names = {row[0] for row in deep}, {row[-1] for row in deep}
    is_long = len({*map(len, deep)}) == 1 and len(deep[0]) > MIN_LEVELS
    return len(groups) < len(names) or (is_long and len(groups) == len(names))


def no_names(path: Path) -> InputError:
    return InputError(
        f"{path} has no column of names. If the names are numbers, head their column 'label'."
    )


def _below_heading(lines: list[str], last_starts: tuple[int, ...], path: Path) -> list[Entry]:
    """Only from 0, since "empty, 1 egg, 2 hens" is no heading over numbered names."""
    entries = _numbered(INDEX_FIRST, lines[1:], (0,), path)
    entries = entries or _numbered(INDEX_LAST, lines[1:], last_starts, path)
    are_numbers = entries and all(is_number(entry.name) for entry in entries)
    if are_numbers and "label" not in map(meaning, lines[0].split()):
        raise no_names(path)
    return entries


def _unquoted(name: str) -> str:
    return match[2] if (match := QUOTED.fullmatch(name)) else name


def _each(form: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    matches = [match for line in lines if (match := form.fullmatch(line))]
    return matches if len(matches) == len(lines) else []


def _numbered(
    form: re.Pattern[str], lines: list[str], starts: tuple[int, ...], path: Path
) -> list[Entry]:
    """The names in order of index, or none if the numbers are part of them ("1 star, 2 stars")."""
    matches = _each(form, lines)
    if len({match["name"].removesuffix("s") for match in matches}) < 2:
        return []
    by_index = {int(match["index"]): match["name"] for match in matches}
    first = min(by_index)
    missing = set(range(first, first + len(lines))) - set(by_index)
    if first == 0 and missing and form is INDEX_FIRST:
        raise InputError(
            f"{path} numbers its labels, but has none numbered {min(missing)}. "
            "If the numbers are part of the names, give them as a JSON list."
        )
    if first not in starts or missing:
        return []
    return [Entry(by_index[index], (str(index),)) for index in sorted(by_index)]
