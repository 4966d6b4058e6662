"""Tables as people type them and spreadsheets save them: their cells, headings and numbers."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

from edge.core.errors import InputError
from edge.core.storage import read_text

FORMULA_STARTS = ("=", "+", "-", "@")
TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|somme|totaal|totale", re.IGNORECASE)
# What a column holds, by the words that people head it with.
HEADINGS = {
    "label": """label labels name names class classes class_name classname label_name category
        species common_name display_name product item truth true_label taught_label""",
    "index": "index idx id class_id class_index label_id category_id no nr # unnamed:_0",
    "count": """count counts n number total share percent % frequency weight prior photos images
        events quantity qty amount sales sold""",
    "file": """file files filename file_name filepath file_path path image image_name image_file
        image_path img photo picture""",
    "first_frame": "first_frame start_frame frame_start from_frame begin_frame first start from",
    "last_frame": "last_frame end_frame frame_end to_frame stop_frame last end to",
}
# A file's folder may have a column of its own. Timelapse's is the first, and outranks its "Folder".
FOLDER_HEADINGS = ("relativepath", "subfolder", "directory", "folder")
_MEANINGS = {
    word.replace("_", ""): kind for kind, words in HEADINGS.items() for word in words.split()
}

Row = tuple[int, list[str]]  # its line number, and its trimmed cells


def read_rows(path: Path) -> list[Row]:
    """Each row that holds anything."""
    return split_rows(read_text(path), path)[0]


def split_rows(text: str, path: Path) -> tuple[list[Row], str]:
    """The rows, and their separator: whichever of tab, semicolon and comma splits the most rows.

    Labels and numbers hold commas far more often than the other two, so a comma loses a tie.
    """
    text = re.sub(r"(?i)\Asep=.(?=\n)", "", text)  # a line that only Excel has a use for
    try:
        readings = {separator: _split(text, separator) for separator in "\t;,"}
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}.") from error
    separator = max(readings, key=lambda x: sum(len(cells) > 1 for _, cells in readings[x]))
    for _, cells in readings[separator]:
        while cells and not cells[-1]:
            cells.pop()
    return [(line, cells) for line, cells in readings[separator] if cells], separator


def meaning(heading: str) -> str | None:
    """
    >>> meaning("Start Frame"), meaning("className"), meaning("robin")
    ('first_frame', 'label', None)
    """
    return _MEANINGS.get(re.sub(r"[\s_-]+", "", heading.casefold().removesuffix(":")))


def folder_column(headings: Sequence[str]) -> int | None:
    plain = [re.sub(r"[\s_-]+", "", heading.casefold()) for heading in headings]
    return next((plain.index(heading) for heading in FOLDER_HEADINGS if heading in plain), None)


def in_folder(folder: str, file: str) -> str:
    """A file's path, from the two columns. The file's own cell may have the folders already."""
    return f"{folder}/{file}" if folder and not re.search(r"[\\/]", file) else file


def cell(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def is_number(text: str) -> bool:
    return any(_number(text, mark) is not None for mark in ".,")


def read_amounts(cells: Sequence[str], separator: str = ",") -> list[float]:
    """A column of numbers whose proportions matter. One decimal mark must fit them all.

    >>> read_amounts(["62,5", "1.000"]), read_amounts(["12,500", "800"])
    ([62.5, 1000.0], [12500.0, 800.0])
    """
    readings = [[_number(text, mark) for text in cells] for mark in ".,"]
    whole = [[x for x in each if x is not None] for each in readings if None not in each]
    if not whole:
        odd = (next(t for t, x in zip(cells, each, strict=True) if x is None) for each in readings)
        raise InputError("{!r} and {!r} have different decimal marks.".format(*odd))
    ratios = {text: b / a for text, a, b in zip(cells, whole[0], whole[-1], strict=True) if a > 0}
    if all(math.isclose(ratio, min(ratios.values())) for ratio in ratios.values()):
        return whole[0]
    for text in (text for text, ratio in ratios.items() if ratio != 1):
        # Where commas mark decimals, semicolons part the cells, and a last zero is not written.
        if "." in text or (separator == ";" and not text.endswith("0")):
            digits = re.sub(r"[.,]", "", text)
            raise InputError(
                f"{text!r} is ambiguous: its mark could stand before decimals or between "
                f"thousands. Write {digits} or {text}0."
            )
    return whole[0]


def as_cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _number(text: str, decimal_mark: str) -> float | None:
    text, group = text.removesuffix("%").strip(), "," if decimal_mark == "." else "."
    thousands = rf"[+-]?[1-9][0-9]{{0,2}}([{group}'’\s])[0-9]{{3}}(\1[0-9]{{3}})*"
    if found := re.fullmatch(rf"{thousands}([{decimal_mark}][0-9]*)?", text):
        text = text.replace(found[1], "")
    try:
        return None if group in text else float(text.replace(",", "."))
    except ValueError:
        return None


def _split(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [each.strip() for each in cells]) for cells in reader]
