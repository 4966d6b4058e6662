"""A history as a recording, and the names that people gave its events as their truth."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edge.classifier import Classifier
from edge.core.classes import Classes, Naming
from edge.core.errors import InputError
from edge.evaluation.reading.sample import Sample, Truth
from edge.model.folder import digest_of
from edge.priors.rules import ClassRules
from edge.store.history.rows import pack_logits
from edge.store.history.samples import Stream, stream, write_named_crops
from edge.store.scores import UNKNOWN, ScoreSet


def read_stream(path: Path) -> Stream:
    found = stream(path)
    if not found.events:
        raise InputError(f"{path} has no events that its last model decided.")
    if not found.model.labels:
        raise InputError(f"The model of {path} has no classes of its own, so it has no scores.")
    return found


def as_scores(found: Stream) -> ScoreSet:
    arrays, events = dict(found.model.calibration), found.events
    times = np.array([event.at for event in events])
    embeddings = np.array([event.embedding for event in events])
    return ScoreSet(
        np.array([event.logits for event in events]),
        found.model.labels,
        times=times,
        timestamps=times,
        cameras=np.array([event.camera for event in events]),
        calibration_photos=frozenset(map(str, arrays.pop("photos", ()))),
        calibration=arrays if "bias" in arrays else {},
        embeddings=embeddings if embeddings.size else None,
        tracker=found.model.tracker,
    )


def as_sample(path: Path, found: Stream, scores: ScoreSet) -> Sample:
    """`scores` has a row for each of the stream's events."""
    events = found.events
    truth = _truth([event.name for event in events], scores.classes, found.naming)
    is_named = truth.labels != UNKNOWN
    if is_named.any() and (scores.calibration_photos or scores.training_photos):
        with TemporaryDirectory() as folder:
            crops = write_named_crops(path, Path(folder))
            digests = {crop.stem: digest_of(crop.read_bytes()) for crop in crops}
        scores = replace(scores, digests=np.array([digests.get(event.id, "") for event in events]))
    # Without the gate, many frames in a row are events of one visit.
    is_frame = ~np.array([event.is_apart for event in events])
    goes_on = is_frame[1:] & scores.follows_closely & (np.diff(truth.labels) == 0)
    sample = Sample.of(scores, replace(truth, visits=np.r_[0, np.cumsum(~goes_on)]))
    has_lessons = bool(is_named.any()) and scores.embeddings is not None
    # A replay scores every decision, so the thresholds are the one rule of the run that it lacks.
    rules = replace(ClassRules(**found.model.rules.get("classes", {})), thresholds={})
    noun = "visits" if goes_on.any() else "events"
    return replace(sample, noun=noun, rules=rules, has_lessons=has_lessons)


def truth_of_recording(path: Path, scores: ScoreSet) -> Truth:
    """For a recording that was made in the same run. An event is known by its scores."""
    found = read_stream(path)
    named = {pack_logits(event.logits): event.name for event in found.events if event.name}
    names = [named.get(pack_logits(logits)) for logits in scores.logits]
    if not any(names):
        raise InputError(f"None of the named events in {path} is in this recording.")
    return _truth(names, scores.classes, found.naming)


def score_crops(path: Path, classifier: Classifier, backend: str) -> tuple[ScoreSet, Truth]:
    """Any model's scores for the crops of the named events."""
    found, folder = stream(path), classifier.folder
    if not folder.labels:
        raise InputError(f"{folder.path} is a backbone with no classes. Use `edge train`.")
    with TemporaryDirectory() as scratch:
        crops = write_named_crops(path, Path(scratch))
        scores = classifier.score_files([*crops], Path(scratch), backend)
    names = [crops[Path(scratch, file)] for file in np.asarray(scores.files)]
    naming = found.naming if found.model.identity == folder.manifest.identity else Naming()
    truth = _truth(names, folder.labels, naming)
    own = np.where(truth.labels < len(folder.labels), truth.labels, UNKNOWN)
    return replace(scores, labels=own), replace(truth, unnamed=max(found.total - len(names), 0))


def _truth(names: Sequence[str | None], model_labels: Sequence[str], naming: Naming) -> Truth:
    """A name that the model lacks is a further class, which the model alone always gets wrong."""
    naming = Naming(naming.renamed)  # a class that is retired now was in use at the time
    classes = Classes.of(model_labels).named(naming)
    given = dict.fromkeys(filter(None, names))
    for name in given:
        classes = classes.with_taught(name)
    indices = {name: classes.index(name) for name in given}
    labels = np.array([indices[name] if name else UNKNOWN for name in names])
    present = [
        model_labels[index] if index in classes.merged else classes.name(index)
        for index in range(len(classes.labels))
    ]
    return Truth(labels, present, naming, unnamed=int((labels == UNKNOWN).sum()))
