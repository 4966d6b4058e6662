"""Class names in a table of several columns, as a spreadsheet or pandas saves it."""

import re
from pathlib import Path

from edge.core.errors import InputError
from edge.core.tables import TOTAL, cell, is_number, meaning

MAX_TITLES = 5
SYNSET = re.compile(r"n[0-9]{8}")
WHOLE = re.compile(r"([0-9]{1,9})(\.0+)?")


def names_in_columns(rows: list[list[str]], path: Path, is_csv: bool) -> list[str] | None:
    """The names in order of index, or None if the commas are only a part of the names."""
    titles = next((n for n, cells in enumerate(rows) if len(cells) > 1), len(rows))
    for n, cells in enumerate(rows[:MAX_TITLES]):  # a title may have several cells too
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
    if not heading and (titles or not numeric or not (is_csv or len(numeric) > 1)):
        return None
    texts = [
        n for n, x in enumerate(columns) if n not in numeric and not all(map(SYNSET.fullmatch, x))
    ]
    chosen = _name_columns(heading, texts, len(columns), path)
    names = [", ".join(filter(None, (cell(cells, n) for n in chosen))) for cells in body]
    order = _order(heading, {n: columns[n] for n in numeric if n not in chosen}, path)
    return [names[row] for row in order] if order else names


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
    headed = [n for n, word in enumerate(heading) if meaning(word) == "label"]
    candidates = [n for n in headed if n in texts] or [n for n in texts if n < len(heading)]
    if len(candidates) > 1:
        plain = [n for n in candidates if heading[n].casefold() in ("label", "name")]
        if len(plain) != 1:
            choices = " or ".join(repr(heading[n]) for n in candidates)
            raise InputError(
                f"{path} is ambiguous: the labels could be {choices}. Head one 'label'."
            )
        candidates = plain
    if candidates == [len(heading) - 1]:
        return list(range(candidates[0], width))
    return candidates or texts or headed[-1:] or [width - 1]


def _order(heading: list[str], numeric: dict[int, list[str]], path: Path) -> list[int] | None:
    """The rows by the column that numbers them, if there is one."""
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
            return sorted(range(len(numbers)), key=numbers.__getitem__)
    return None
