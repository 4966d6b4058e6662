"""A history as data for training, calibrating and evaluating."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from edge.core.classes import Naming
from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.store.history import classes, models, queries, rows
from edge.store.history import log as history_log
from edge.store.history.history import History
from edge.store.history.layout import is_history
from edge.store.history.models import Model

log = logging.getLogger(__name__)

MAX_NUMBERS = 2**26  # A stream holds the newest events' scores and embeddings up to this many.


class Seen(NamedTuple):
    """An event as the model saw it."""

    id: str
    camera: str
    at: float
    is_apart: bool  # It is a photo or a visit, and no ungated frame, of which many show one thing.
    logits: np.ndarray  # Their largest has been subtracted, and they were rounded to float16.
    embedding: np.ndarray  # It is empty if the model gave none.
    name: str | None  # A person gave this.


class Stream(NamedTuple):
    model: Model
    naming: Naming  # This brings the model's labels to the present names.
    total: int  # The history has this many events, of which `events` may be a part.
    events: list[Seen]


class Named(NamedTuple):
    id: str
    label: str
    local: str
    was_right: bool


def stream(path: Path) -> Stream:
    """The events that the last model decided, oldest first.

    Those that it only scored again later are left out, since it may have been trained on them.
    """
    with closing(History.existing(path)) as history:
        model = history.model
        with history.database.reading() as connection:
            naming = classes.present_naming(connection, model)
            (total,) = connection.execute(
                "SELECT count(*) FROM events WHERE NOT imported"
            ).fetchone()
            found = connection.execute(
                """SELECT id, camera, at, json_extract(fields, '$.file') IS NOT NULL
                    OR json_extract(fields, '$.began') != json_extract(fields, '$.time'),
                    logits, embedding, taught_label
                FROM events CROSS JOIN scores USING (seq)
                WHERE model = ? AND NOT rescored AND NOT imported ORDER BY at DESC, seq DESC""",
                [model.identity],
            )
            events, numbers = [], 0
            for event_id, camera, at, is_apart, logits, embedding, name in found:
                arrays = rows.unpack(logits), rows.unpack(embedding)
                seen = Seen(event_id, camera, at, bool(is_apart), *arrays, name)
                numbers += len(seen.logits) + len(seen.embedding)
                if numbers > MAX_NUMBERS:
                    break
                events.append(seen)
    return Stream(model, naming, total, events[::-1])


def retired_classes(path: Path) -> frozenset[str]:
    with closing(History.existing(path)) as history, history.database.reading() as connection:
        return frozenset(history_log.retired_classes(connection))


def write_named_crops(path: Path, folder: Path) -> dict[Path, str]:
    """Every named crop as a photo in `folder`, with its label, but none of a retired class."""
    retired = retired_classes(path)
    with closing(History.existing(path)) as history:
        events = [event for event in _named(history) if event.label not in retired]
        crops = {_write_crop(history, event, folder): event.label for event in events}
    if mistakes := sum(not event.was_right for event in events):
        log.info("%d of the %d named events are corrections.", mistakes, len(events))
    return {crop: label for crop, label in crops.items() if crop}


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


def fair_sample(history: History, names: ClassNames) -> list[Named]:
    """The named events of a model's classes, by its labels, with their true share of mistakes.

    People name mistakes more often than right decisions, so some of those are left out at random.
    An event that nobody named is taken to be wrong as often as its confidence says.
    """
    model = history.model
    with history.database.reading() as connection:
        query = """SELECT count(*), total(1 - confidence) FROM events
            WHERE taught_label IS NULL AND NOT imported"""
        unnamed, doubt = connection.execute(query).fetchone()
        renamed = models.renamed_labels(connection, model)
    is_same_model = tuple(model.labels) == names.labels
    own = {name: label for label, name in renamed.items()} if is_same_model else {}
    named = [event._replace(label=own.get(event.label, event.label)) for event in _named(history)]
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


def _named(history: History) -> list[Named]:
    with history.database.reading() as connection:
        query = """SELECT id, taught_label, local, taught_label IS label FROM events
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
    exif[ExifTags.Base.DateTime] = datetime.fromisoformat(event.local).strftime("%Y:%m:%d %H:%M:%S")
    segment = b"\xff\xe1" + (len(exif.tobytes()) + 2).to_bytes(2, "big") + exif.tobytes()
    folder.mkdir(exist_ok=True)
    (path := folder / f"{event.id}.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    return path
