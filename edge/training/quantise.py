"""An INT8 graph from a user's photos, and what it costs in accuracy."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto

from edge.core.errors import InputError
from edge.model.check import fused_logits
from edge.model.folder import digest_of
from edge.model.fusion import fuse
from edge.model.head import Head
from edge.model.picture import PictureInput
from edge.model.precision import to_int8
from edge.video.photo_sets import all_photos, pictures

log = logging.getLogger(__name__)

MIN_PHOTOS = 10
MAX_RANGE_PHOTOS = 256  # more hardly move the ranges
MAX_TEST_PHOTOS = 5_000  # enough to measure a loss to about a third of a point
NOTABLE_LOSS = 0.01
NOTABLE_AGREEMENT = 0.9  # without labels, a sound INT8 graph still changes a few close decisions


@dataclass(frozen=True)
class QuantisationPhotos:
    """Some photos to set the ranges, and others on which to test the result."""

    for_ranges: list[Path]
    for_test: list[Path]
    truth: dict[Path, int] | None

    @classmethod
    def choose(cls, folder: Path, truth: dict[Path, int] | None) -> "QuantisationPhotos":
        photos = list(truth or all_photos(folder))
        order = np.random.default_rng(0).permutation(len(photos))
        drawn = [photos[index] for index in order[: MAX_RANGE_PHOTOS + MAX_TEST_PHOTOS]]
        distinct = [*{digest_of(p.read_bytes()): p for p in drawn if p.is_file()}.values()]
        if len(distinct) < MIN_PHOTOS:
            raise InputError(
                f"INT8 needs at least {MIN_PHOTOS} different photos, and a few hundred are better. "
                f"{folder} has {len(distinct)}."
            )
        split = min(len(distinct) // 2, MAX_RANGE_PHOTOS)
        return cls(distinct[:split], distinct[split:], truth)


@dataclass(frozen=True)
class Int8Cost:
    """Measured on photos that set no range."""

    photos: int
    agreement: float  # the share of decisions that are the same as in FP32
    accuracies: tuple[float, float] | None  # in FP32 and in INT8, if the photos have labels

    @property
    def notable(self) -> bool:
        if self.accuracies is None:
            return self.agreement < NOTABLE_AGREEMENT
        return self.accuracies[0] - self.accuracies[1] > NOTABLE_LOSS


def quantise(
    backbone: ModelProto, picture: PictureInput, head: Head, photos: QuantisationPhotos
) -> tuple[ModelProto, Int8Cost]:
    """The fused graph with an INT8 backbone."""
    size = picture.preprocessing
    inputs = [picture.normalise(x) for _, x in pictures(photos.for_ranges, size, "Reading photos")]
    fused = fuse(to_int8(backbone, inputs), picture, head)
    scorers = [fused_logits(graph) for graph in (fuse(backbone, picture, head), fused)]
    decided = {
        path: [scorer(x).argmax() for scorer in scorers]
        for path, x in pictures(photos.for_test, size, "Comparing with FP32")
    }
    full, small = np.transpose([*decided.values()])
    accuracies = None
    if photos.truth:
        truth = [photos.truth[path] for path in decided]
        accuracies = float(np.mean(full == truth)), float(np.mean(small == truth))
    cost = Int8Cost(len(decided), float(np.mean(full == small)), accuracies)
    if cost.notable:
        log.warning("INT8 costs this model accuracy on these photos. Consider --precision fp16.")
    return fused, cost
