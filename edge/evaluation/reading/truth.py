"""What was really there in a recording: a CSV of first_frame,last_frame,label or file,label."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.tables import cell, folder_column, in_folder, meaning, read_rows
from edge.evaluation.reading.sample import Truth
from edge.store.scores import UNKNOWN, ScoreSet
from edge.video.recorded import VIDEO_SUFFIX

BY_FRAME, BY_FILE = ("first_frame", "last_frame", "label"), ("file", "label")
# 1200, 1200.0, 1200,00, or grouped as in 1,200 and 1.200: a frame never has a fraction.
WHOLE_NUMBER = re.compile(r"([0-9]{1,15}|[1-9][0-9]{0,2}(?:[.,'\s][0-9]{3}){1,4})(?:[.,]0{1,2})?")


def read_truth(path: Path, scores: ScoreSet) -> Truth:
    columns, entries = _entries(path)
    finder = _Files(scores, path) if columns == BY_FILE else _Frames(scores, path)
    names = ClassNames(scores.classes)
    labels, lines = np.full(len(scores), UNKNOWN), np.zeros(len(scores), int)
    unmatched = 0
    for line, (*place, name) in entries:
        try:
            rows = finder.rows(*place)
            label = names.find(name) if name else UNKNOWN
            if len(clash := rows[(lines[rows] > 0) & (labels[rows] != label)]):
                raise InputError(f"It overlaps line {lines[clash[0]]}, which has another label.")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        labels[rows], lines[rows] = label, line
        unmatched += not len(rows)
    if (labels == UNKNOWN).all():
        raise InputError(f"{path} labels none of the recording, which has {finder}.")
    caution = f"Lines of {path} that match no decision: {unmatched} of {len(entries)}."
    # A line for each decision does not say which decisions belong together.
    visits = lines if np.bincount(lines[labels != UNKNOWN]).max() > 1 else None
    return Truth(labels, visits=visits, cautions=[caution] if unmatched else [])


def _entries(path: Path) -> tuple[Sequence[str], list[tuple[int, list[str]]]]:
    """The kind of file, and its lines with just those columns. A title may stand above them."""
    rows = read_rows(path)
    for start, (_, cells) in enumerate(rows):
        typed = [re.sub(r"[\s-]+", "_", heading.lower()) for heading in cells]
        # A column that has the documented heading outranks one that has a synonym.
        headings = [x if (kind := meaning(x)) in typed else kind for x in typed]
        for columns in (BY_FRAME, BY_FILE):
            if set(columns) <= set(headings):
                if repeated := [name for name in columns if headings.count(name) > 1]:
                    raise InputError(f"{path} has more than one column for {repeated[0]}.")
                places = [headings.index(name) for name in columns]
                if columns == BY_FILE and (folders := folder_column(cells)) is not None:
                    places = [folders, *places]
                body = [row for row in rows[start:] if row[1] != cells]
                return columns, [(line, _picked(found, places)) for line, found in body]
    first = rows[0][1] if rows else []
    if len(first) == len(BY_FRAME) and WHOLE_NUMBER.fullmatch(first[0]):
        return BY_FRAME, [(line, _picked(cells, range(3))) for line, cells in rows]
    if len(first) == len(BY_FILE) and Path(first[0]).suffix:
        return BY_FILE, [(line, _picked(cells, range(2))) for line, cells in rows]
    raise InputError(f"{path} needs the headings {','.join(BY_FRAME)} or {','.join(BY_FILE)}.")


def _picked(cells: list[str], places: Sequence[int]) -> list[str]:
    return [cell(cells, place) for place in places]


class _Frames:
    def __init__(self, scores: ScoreSet, path: Path) -> None:
        if scores.frames is None:
            raise InputError(f"{path} names frames, but the scores file has no 'frames'.")
        if scores.files is not None and _holds_several_videos(scores.files):
            raise InputError(
                f"{path} names frames, but the recording is of several files that each number "
                "their own. Record one video at a time, or give a truth of file,label."
            )
        self._order = np.argsort(scores.frames, kind="stable")
        self._frames = scores.frames[self._order].astype(np.int64)

    def rows(self, *ends: str) -> np.ndarray:
        first, last = map(_frame_number, ends)
        if last < first:
            raise InputError(f"The last frame, {last}, comes before the first, {first}.")
        return self._order[slice(*np.searchsorted(self._frames, [first, last + 1]))]

    def __str__(self) -> str:
        return f"frames {self._frames[0]} to {self._frames[-1]}"


def _holds_several_videos(files: np.ndarray) -> bool:
    paths = [Path(file) for file in np.unique(files)]
    return len(paths) > 1 and any(VIDEO_SUFFIX.fullmatch(path.suffix) for path in paths)


def _frame_number(text: str) -> int:
    if not (number := WHOLE_NUMBER.fullmatch(text)):
        raise InputError(f"Expected a frame number such as 120, but found {text!r}.")
    return int(re.sub(r"[^0-9]", "", number[1]))


class _Files:
    """Finds a photo by its name, with as many of its folders as tell it from its namesakes."""

    def __init__(self, scores: ScoreSet, path: Path) -> None:
        if scores.files is None:
            raise InputError(f"{path} names files, but these scores are not of photos.")
        self._files = scores.files.tolist()
        self._whole: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._endings: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for row, file in enumerate(self._files):
            self._whole[_endings(file)[0]].append(row)
            for ending in _endings(file):
                self._endings[ending].append(row)

    def rows(self, *typed: str) -> np.ndarray:
        """From the photo's path, or from its folder and its name."""
        name = in_folder(*typed) if len(typed) > 1 else typed[0]
        endings = _endings(name)
        # The typed path may have more folders than the recorded one, or fewer.
        longer = (self._whole[ending] for ending in endings if ending in self._whole)
        rows = self._whole.get(endings[0]) or self._endings.get(endings[0]) or next(longer, [])
        rows = [row for row in rows if self._files[row] == name] or rows
        if len(files := sorted({self._files[row] for row in rows})) > 1:
            raise InputError(f"{name!r} could be {files[0]} or {files[1]}. Add its folder.")
        return np.array(rows, int)

    def __str__(self) -> str:
        return f"files such as {self._files[0]!r}"


def _endings(file: str) -> list[tuple[str, ...]]:
    """The path's parts, then those without its first folder, and so on, however it was typed."""
    parts = re.split(r"[\\/]+", unicodedata.normalize("NFC", file).casefold().removeprefix("./"))
    return [tuple(parts[start:]) for start in range(len(parts))]
