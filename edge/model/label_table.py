"""Class names in a table of several columns, as a spreadsheet or pandas saves it."""

import re
from pathlib import Path

from edge.core.errors import InputError
from edge.core.tables import TOTAL, cell, is_number, meaning
from edge.model.label_lines import MAX_TITLES, Entry, is_taxonomy, no_names

CODE = re.compile(r"n[0-9]{8}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # a synset or a UUID
WHOLE = re.compile(r"([0-9]{1,9})(\.0+)?")
RANKS = {"kingdom", "phylum", "order", "family", "genus"}  # Beside these, "class" is a rank too.
PLAINEST_HEADINGS = ({"label", "name"}, {"commonname", "displayname"})


def names_in_columns(
    rows: list[list[str]], separator: str, path: Path, is_csv: bool
) -> list[Entry] | None:
    """The classes in order of index, or None if the separators are only a part of the names."""
    titles = next((n for n, cells in enumerate(rows) if len(cells) > 1), len(rows))
    for n, cells in enumerate(rows[:MAX_TITLES]):  # A title may have several cells too.
        if {"label", "index"} <= {*map(meaning, cells)}:
            titles = n
    if not (table := rows[titles:]):
        return None
    heading = table[0] if _is_heading(table) else []
    body = table[bool(heading) :]
    if heading and TOTAL.fullmatch(body[-1][0]):
        body.pop()
    columns = [[cell(cells, n) for cells in body] for n in range(max(map(len, table)))]
    numeric = [n for n, column in enumerate(columns) if _are_numbers(column)]
    codes = [n for n, column in enumerate(columns) if all(map(CODE.fullmatch, column))]
    texts = [n for n in range(len(columns)) if n not in numeric and n not in codes]
    levels = [[cells[n] for n in texts if n < len(cells)] for cells in rows]
    if not heading and separator != "," and is_taxonomy(levels):
        return _of_taxonomy(rows, texts, path)
    if not heading and (titles or not numeric or not (is_csv or len(numeric) > 1)):
        return None
    with_letters = [n for n in texts if any(map(str.isalpha, "".join(columns[n])))]
    chosen = _name_columns(heading, with_letters, len(columns), path)
    others = [n for n in range(len(columns)) if n not in chosen]
    numbering = _numbering(heading, {n: columns[n] for n in others if n in numeric}, path)
    id_columns = [n for n in others if n not in numeric or _is_id(heading, n, chosen[0])]
    entries = [
        Entry(
            ", ".join(filter(None, (cell(cells, n) for n in chosen))),
            tuple(cell(cells, n) for n in id_columns),
        )
        for cells in body
    ]
    return _by_number(entries, numbering)


def _of_taxonomy(rows: list[list[str]], texts: list[int], path: Path) -> list[Entry]:
    """The name is the last level. What stands before the first level is an id or an index."""
    entries = [Entry(cells[-1], (";".join(cells), *cells[: texts[0]])) for cells in rows]
    return _by_number(entries, _numbering([], {0: [cells[0] for cells in rows]}, path))


def _by_number(entries: list[Entry], numbers: list[int] | None) -> list[Entry]:
    if numbers is None:
        return entries
    pairs = sorted(zip(numbers, entries, strict=True))
    return [Entry(entry.name, (*entry.ids, str(number))) for number, entry in pairs]


def _is_id(heading: list[str], column: int, name_column: int) -> bool:
    """Whether a column of numbers identifies the classes, and does not count or weigh them."""
    if not heading:
        return column < name_column
    word = cell(heading, column).casefold()
    return bool(word) and "unnamed" not in word and meaning(word) != "count"


def _are_numbers(column: list[str]) -> bool:
    return any(column) and all(is_number(text) for text in column if text)


def _is_heading(table: list[list[str]]) -> bool:
    first, body = table[0], table[1:]
    if body and not first[0]:  # pandas leaves its index unnamed
        return True
    if not body or any(map(is_number, first)):
        return False
    tops_numbers = any(_are_numbers([cell(cells, n) for cells in body]) for n in range(len(first)))
    return tops_numbers or "label" in map(meaning, first)


def _name_columns(heading: list[str], texts: list[int], width: int, path: Path) -> list[int]:
    """With no heading, several columns of text are synonyms that a comma has parted."""
    words = [re.sub(r"[\s_-]+", "", word.casefold()) for word in heading]
    headed = [n for n, word in enumerate(words) if meaning(word) == "label"]
    if RANKS.intersection(words):
        headed = [n for n in headed if words[n] != "class"]
    texts = [n for n in texts if meaning(cell(words, n)) not in ("file", "count")]
    candidates = [n for n in headed if n in texts] or [n for n in texts if n < len(heading)]
    for plainest in PLAINEST_HEADINGS:
        candidates = [n for n in candidates if words[n] in plainest] or candidates
    if len(candidates) > 1:
        choices = " or ".join(repr(heading[n]) for n in candidates)
        raise InputError(f"{path} is ambiguous: the labels could be {choices}. Head one 'label'.")
    if candidates == [len(heading) - 1]:
        return list(range(candidates[0], width))
    if chosen := candidates or texts or headed[-1:]:
        return chosen
    raise no_names(path)


def _numbering(heading: list[str], numeric: dict[int, list[str]], path: Path) -> list[int] | None:
    """Each row's number, if a column numbers them from 0 or from 1."""
    kinds = {n: meaning(cell(heading, n)) for n in numeric}
    named = [
        n for n in numeric if kinds[n] in ("index", "label") and "unnamed" not in heading[n].lower()
    ]
    unnamed = [n for n in numeric if not cell(heading, n)]
    for column in named or unnamed[:1]:
        if not all(found := [WHOLE.fullmatch(text) for text in numeric[column]]):
            continue
        numbers = [int(match[1]) for match in found if match]
        first = min(numbers)
        missing = set(range(first, first + len(numbers))) - set(numbers)
        if first == 0 and missing and (named or column == 0):
            raise InputError(f"{path} numbers its labels, but has none numbered {min(missing)}.")
        if first <= 1 and not missing:
            return numbers
    return None
