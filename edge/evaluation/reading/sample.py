"""A model's scores together with their truth, which is what every measurement starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np

from edge.core.classes import Naming
from edge.core.errors import InputError
from edge.priors.calibration import Calibration
from edge.priors.rules import ClassRules
from edge.store.scores import UNKNOWN, ScoreSet

# With no more of the events unnamed than this, the choice of which to name biases little.
NEGLIGIBLE_UNNAMED = 0.02


@dataclass(frozen=True, eq=False)
class Truth:
    """What each row of some scores really showed."""

    labels: np.ndarray  # indices into `classes`, or UNKNOWN
    classes: Sequence[str] = ()  # if people have renamed the model's classes, or added to them
    naming: Naming = field(default_factory=Naming)  # those changes of name
    visits: np.ndarray | None = None  # the rows of one visit share a number, if the truth says
    unnamed: int = 0  # events that people passed over, perhaps because of what was decided
    cautions: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Sample:
    scores: ScoreSet
    calibration: Calibration | None
    classes: Sequence[str]  # the model's, and then any that only the truth has
    labels: np.ndarray  # UNKNOWN where a row is not to be scored
    units: np.ndarray  # the rows of one visit, or the copies of one photo, share a number
    noun: str  # what the units are: "photos", "visits" or "events"
    unnamed: int = 0  # as in `Truth`
    cautions: Sequence[str] = ()
    naming: Naming = field(default_factory=Naming)
    rules: ClassRules = field(default_factory=ClassRules)  # for every method but the control
    has_lessons: bool = False  # the device was taught the labels, and the embeddings are here

    @classmethod
    def of(cls, scores: ScoreSet, truth: Truth | None = None) -> "Sample":
        """With no `truth`, the scores' own labels are the truth."""
        if truth is None:
            truth = Truth(np.full(len(scores), UNKNOWN) if scores.labels is None else scores.labels)
        return cls(
            scores,
            _calibration(scores),
            truth.classes or scores.classes,
            truth.labels,
            *_units(scores, truth),
            truth.unnamed,
            truth.cautions,
            truth.naming,
        )

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != UNKNOWN

    @property
    def of_known_classes(self) -> np.ndarray:
        """A mask of the rows whose true class is one of the model's own."""
        return self.labelled & (self.labels < len(self.scores.classes))

    @property
    def is_biased(self) -> bool:
        """Whether the labelled rows may be so unlike the rest that they estimate nothing."""
        return bool(self.unnamed > NEGLIGIBLE_UNNAMED * (self.unnamed + self.labelled.sum()))

    @property
    def one_row_a_unit(self) -> np.ndarray:
        rows = np.flatnonzero(self.of_known_classes)
        return rows[np.unique(self.units[rows], return_index=True)[1]]

    @property
    def training_prior(self) -> np.ndarray:
        if self.scores.training_prior is not None:
            return self.scores.training_prior
        count = len(self.scores.classes)
        return self.calibration.training_prior if self.calibration else np.full(count, 1 / count)

    def without_photos_seen_by(self, models: Sequence[ScoreSet], calibrated: bool) -> "Sample":
        """Leaves out the models' training photos and, if `calibrated`, their calibration's too."""
        seen = np.zeros(len(self.labels), bool)
        for scores in models:
            known = scores.training_photos | (scores.calibration_photos if calibrated else set())
            digests = self.scores.digests if scores.digests is None else scores.digests
            if digests is not None:
                seen |= self.labelled & np.array([digest in known for digest in digests.tolist()])
        if not seen.any():
            return self
        count, total = int(seen.sum()), self.labelled.sum()
        whose = "the model" if len(models) == 1 else "one of the models"
        if count == total:
            raise InputError(
                f"All {total:,} of these photos were used to train or calibrate {whose}, so they "
                "cannot show how it does on new ones. Give other photos, or name newer events."
            )
        caution = (
            f"Left out: {count:,} of the {total:,} photos, which were used to train or calibrate "
            f"{whose}."
        )
        labels = np.where(seen, UNKNOWN, self.labels)
        unnamed = self.unnamed + count if self.unnamed else 0  # people chose these ones too
        return replace(self, labels=labels, unnamed=unnamed, cautions=(*self.cautions, caution))

    def paired_with(self, other: ScoreSet) -> "Sample":
        """Another classifier's scores for the same pictures, under this sample's truth."""
        other = replace(other, frames=self.scores.frames, times=self.scores.times)
        return replace(self, scores=other, calibration=_calibration(other), has_lessons=False)


def require_same_classes(ours: Sequence[str], theirs: Sequence[str], path: Path) -> None:
    if len(theirs) != len(ours):
        raise InputError(f"{path} has {len(theirs)} classes, but the scores have {len(ours)}.")
    for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        if our != their:
            raise InputError(f"Class {index} is {their!r} in {path}, but {our!r} in the scores.")


def require_same_pictures(scores: ScoreSet, other: ScoreSet, path: Path) -> None:
    require_same_classes(scores.classes, other.classes, path)
    if len(other) != len(scores):
        raise InputError(f"{path} has {len(other):,} rows, not {len(scores):,}.")
    ours, theirs = _identities(scores), _identities(other)
    for name in sorted(ours.keys() & theirs.keys()):
        if len(rows := np.flatnonzero(ours[name] != theirs[name])):
            raise InputError(
                f"{path} is not of the same photos in the same order: its {name} differ, "
                f"first in row {rows[0]} ({theirs[name][rows[0]]}, not {ours[name][rows[0]]})."
            )


def _identities(scores: ScoreSet) -> dict[str, np.ndarray]:
    """What tells the rows' pictures apart. A folder may have been moved, so only names count."""
    names = None if scores.files is None else [PurePosixPath(file).stem for file in scores.files]
    known = {"labels": scores.labels, "frames": scores.frames, "files": names}
    return {name: np.asarray(values) for name, values in known.items() if values is not None}


def _calibration(scores: ScoreSet) -> Calibration | None:
    calibration = Calibration.from_arrays(scores.calibration) if scores.calibration else None
    if calibration and calibration.num_classes != len(scores.classes):
        raise InputError(
            f"The scores have {len(scores.classes)} classes, "
            f"but their calibration has {calibration.num_classes}."
        )
    return calibration


def _units(scores: ScoreSet, truth: Truth) -> tuple[np.ndarray, str]:
    if truth.visits is not None:
        return truth.visits, "visits"
    # In a recording, each file is a decision that the device made, even if two are equal.
    ways = (scores.files, scores.digests) if scores.is_recording else (scores.digests, scores.files)
    for identities in ways:
        if identities is not None and (identities != "").all():
            return np.unique(identities, return_inverse=True)[1], "photos"
    if not scores.is_recording:
        return np.arange(len(scores)), "photos"
    goes_on = scores.follows_closely & (np.diff(truth.labels) == 0)
    return np.r_[0, np.cumsum(~goes_on)], "visits"
