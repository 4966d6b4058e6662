"""CSV files as spreadsheets save them."""

import csv
import io
from pathlib import Path

from edge.core.errors import InputError
from edge.core.storage import read_text

FORMULA_STARTS = ("=", "+", "-", "@")


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each row that holds anything, as its line number and its trimmed cells.

    The separator is whichever of tab, semicolon and comma splits the most rows. Labels hold
    commas far more often than the other two, so a comma loses a tie.
    """
    text = read_text(path)
    try:
        readings = [_split(text, separator) for separator in "\t;,"]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}.") from error
    rows = max(readings, key=lambda rows: sum(len(cells) > 1 for _, cells in rows))
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [(line, cells) for line, cells in rows if cells]


def _split(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]


def as_cell(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
    )
