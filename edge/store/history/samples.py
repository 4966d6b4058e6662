"""A history's named events, in place of labelled photos or a truth file.

People name mistakes more often than right decisions. So where a model is to be measured, mistakes
are drawn at random until their share is that which is expected among all events.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.store.history import queries, rows
from edge.store.history.database import is_history
from edge.store.history.history import History
from edge.store.scores import UNKNOWN, ScoreSet

log = logging.getLogger(__name__)

MAX_SCORES = 2**26  # of the newest events are replayed


class Named(NamedTuple):
    id: str
    label: str
    at: float
    was_right: bool


@contextmanager
def as_photos(path: Path, labels: Sequence[str]) -> Iterator[Path]:
    """A folder with one folder a class: `path` itself, or a fair sample if it is a history."""
    if not is_history(path):
        yield path
        return
    names = ClassNames(labels)
    with closing(History.existing(path)) as history, TemporaryDirectory() as scratch:
        for event in fair_sample(history, names):
            _write_crop(history, event, Path(scratch, names.folder_name(names.find(event.label))))
        yield Path(scratch)


def write_named_crops(path: Path, folder: Path) -> dict[Path, str]:
    """Every named crop as a photo in `folder`, with its label."""
    with closing(History.existing(path)) as history:
        events = _named(history)
        crops = {_write_crop(history, event, folder): event.label for event in events}
    if mistakes := sum(not event.was_right for event in events):
        log.info(
            "%d of the %d named events are corrections. Those are the hard cases, so the "
            "accuracy on all that passes should be higher than the figure below.",
            *(mistakes, len(events)),
        )
    return {crop: label for crop, label in crops.items() if crop}


def as_scores(path: Path) -> ScoreSet:
    """The stream that the last model saw, as a recording whose named events have labels."""
    with closing(History.existing(path)) as history:
        model = history.model
        if not model.labels:
            raise InputError(f"The model of {path} has no classes of its own, so it has no scores.")
        with history.database.reading() as connection:
            found = connection.execute(
                """SELECT id, camera, at, logits, fields LIKE '%"file":%'
                    OR json_extract(fields, '$.began') != json_extract(fields, '$.time')
                FROM events CROSS JOIN scores USING (seq)
                WHERE model = ? ORDER BY at DESC LIMIT ?""",
                (model.identity, MAX_SCORES // len(model.labels)),
            ).fetchall()[::-1]
        if not found:
            raise InputError(f"{path} has no events.")
        truth = _truth(history, model.names) if _any_named(history) else {}
    ids, cameras, times, logits, are_apart = zip(*found, strict=True)
    return ScoreSet(
        rows.unpack(b"".join(logits)).reshape(len(found), -1),
        model.labels,
        labels=np.array([truth.get(key, UNKNOWN) for key in ids]),
        times=np.array(times),
        timestamps=np.array(times),
        cameras=np.array(cameras),
        digests=np.array(ids) if any(are_apart) else None,  # ungated frames show one visit often
        calibration=model.calibration,
        tracker=model.tracker,
    )


def truth_of(path: Path, scores: ScoreSet) -> np.ndarray:
    """The label of each row of a recording that was made in the same run as the history."""
    with closing(History.existing(path)) as history:
        truth = _truth(history, ClassNames(scores.classes))
        with history.database.reading() as connection:
            query = """SELECT id, logits FROM events CROSS JOIN scores USING (seq)
                WHERE taught_label IS NOT NULL"""
            by_logits = {
                packed: truth.get(key, UNKNOWN) for key, packed in connection.execute(query)
            }
    labels = np.array([by_logits.get(rows.pack_logits(row), UNKNOWN) for row in scores.logits])
    if (labels == UNKNOWN).all():
        raise InputError(f"None of the named events in {path} is in this recording.")
    return labels


def fair_sample(history: History, names: ClassNames) -> list[Named]:
    """The named events of the model's classes, with no more mistakes than their true share.

    An event that nobody named is taken to be wrong as often as its confidence says.
    """
    named = _named(history)
    with history.database.reading() as connection:
        query = "SELECT count(*), total(1 - confidence) FROM events WHERE taught_label IS NULL"
        unnamed, doubt = connection.execute(query).fetchone()
    usable = [event for event in named if len(names.matches(event.label)) == 1]
    if len(usable) < len(named):
        log.info(
            "Events of classes that the model lacks are left out: %d.", len(named) - len(usable)
        )
    wrong = [event for event in usable if not event.was_right]
    right = len(usable) - len(wrong)
    allowed = round(right * (len(wrong) + doubt) / max(right + unnamed - doubt, 1e-9))
    if unnamed and allowed < len(wrong):
        if not right:
            raise InputError(
                f"Every named event in {history.folder} is a correction, so they are no fair "
                "sample. Confirm some right decisions too."
            )
        log.info(
            "Corrections are commoner among the named events than mistakes are among all events, "
            "so %d of the %d are used, beside %d confirmations.",
            *(allowed, len(wrong), right),
        )
        dropped = {wrong[n] for n in np.random.default_rng(0).permutation(len(wrong))[allowed:]}
        usable = [event for event in usable if event not in dropped]
    if not usable:
        raise InputError(f"No named event in {history.folder} is of one of the model's classes.")
    return usable


def _truth(history: History, names: ClassNames) -> dict[str, int]:
    return {event.id: names.find(event.label) for event in fair_sample(history, names)}


def _any_named(history: History) -> bool:
    return bool(queries.names(history)["taught"])


def _named(history: History) -> list[Named]:
    with history.database.reading() as connection:
        query = """SELECT id, taught_label, at, taught_label IS label FROM events
            WHERE taught_label IS NOT NULL ORDER BY seq"""
        named = [Named(*row) for row in connection.execute(query)]
    if not named:
        raise InputError(f"{history.folder} has no named events. Name some with `edge review`.")
    return named


def _write_crop(history: History, event: Named, folder: Path) -> Path | None:
    """With its time in EXIF, by which bursts are told. The picture is not encoded again."""
    if (jpeg := queries.picture(history, event.id)) is None:
        return None
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = datetime.fromtimestamp(event.at).strftime("%Y:%m:%d %H:%M:%S")
    segment = b"\xff\xe1" + (len(exif.tobytes()) + 2).to_bytes(2, "big") + exif.tobytes()
    folder.mkdir(exist_ok=True)
    (path := folder / f"{event.id}.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    return path
