"""What labelled photos say about a classifier: its temperature, biases and confusions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import entr

from edge.core.errors import InputError
from edge.core.limits import MAX_CLASSES
from edge.priors.checks import Arrays, Saved, class_indices, numbers, training_shares
from edge.priors.scaling import fit_scaling, row_blocks, softmax

FORMAT_VERSION = 1
POOLED_PHOTOS = 3  # entropy varies about 3 times as much within a class as between classes


@dataclass(frozen=True, eq=False)
class Calibration:
    """The calibrated, unadapted scores are logits / temperature + bias."""

    temperature: float
    bias: np.ndarray  # 0 for a class with no photo
    confusion: sparse.csc_array  # H[i, j] = P(decide i | class j); identity where j has no photo
    photos_per_class: np.ndarray
    usual_entropy: np.ndarray  # of the scores of a class's photos, in nats
    training_prior: np.ndarray  # the π that it was fitted with

    @property
    def num_classes(self) -> int:
        return len(self.bias)

    @classmethod
    def fit(
        cls,
        logits: ArrayLike,
        labels: ArrayLike,
        training_prior: ArrayLike | None = None,
        *,
        rows: np.ndarray | None = None,
        scaling: tuple[float, np.ndarray] | None = None,
    ) -> "Calibration":
        """Fit on N×K logits and their N true classes. The photos' own mix does not matter.

        With `rows`, only those are used. They are never copied, so `logits` may lie on a disk.
        With `scaling`, that temperature and those biases are kept, and the rest is measured.
        """
        logits = numbers(logits, "The logits")
        if logits.ndim != 2 or len(logits) == 0 or not 2 <= logits.shape[1] <= MAX_CLASSES:
            raise InputError(
                f"The logits must have a row a photo and 2 to {MAX_CLASSES:,} columns, "
                f"not the shape {logits.shape}."
            )
        num_classes = logits.shape[1]
        labels = class_indices(labels, num_classes, "The labels")
        if labels.shape != (len(logits),):
            raise InputError(f"There are {len(logits)} rows of logits, but {labels.size} labels.")
        shares = training_shares(training_prior, num_classes)
        chosen = np.arange(len(labels)) if rows is None else rows
        labels = labels[chosen]
        temperature, bias = scaling or fit_scaling(logits, chosen, labels, shares)
        decided, entropies = np.zeros(len(labels), np.intp), np.zeros(len(labels))
        for block in row_blocks(logits, len(chosen)):
            scores = logits[chosen[block]].astype(float) / temperature + bias
            decided[block] = scores.argmax(axis=1)
            entropies[block] = entr(softmax(scores)).sum(axis=1)
        photos = np.bincount(labels, minlength=num_classes)
        confusion = _confusion(decided, labels, photos)
        return cls(temperature, bias, confusion, photos, _usual(entropies, labels, photos), shares)

    def with_more_classes(self, count: int) -> "Calibration":
        """For `count` more classes, which have no photos and an average training share."""
        return Calibration(
            self.temperature,
            np.pad(self.bias, (0, count)),
            sparse.csc_array(sparse.block_diag([self.confusion, sparse.identity(count)])),
            np.pad(self.photos_per_class, (0, count)),
            np.pad(self.usual_entropy, (0, count), "mean"),
            training_shares(
                np.pad(self.training_prior, (0, count), "mean"), len(self.bias) + count
            ),
        )

    def to_arrays(self) -> Arrays:
        entries = self.confusion.tocoo()
        return {
            "version": np.array(FORMAT_VERSION),
            "temperature": np.array(self.temperature),
            "bias": self.bias.copy(),
            "confusion_shares": entries.data.copy(),
            "confusion_cells": np.stack([entries.row, entries.col]),
            "photos_per_class": self.photos_per_class.copy(),
            "usual_entropy": self.usual_entropy.copy(),
            "training_shares": self.training_prior.copy(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Calibration":
        saved = Saved(arrays, "The calibration", FORMAT_VERSION)
        bias = saved.array("bias", None, low=-1e6, high=1e6)
        size = len(bias)
        saved.require(2 <= size <= MAX_CLASSES, "bias")
        shares = saved.array("confusion_shares", None, high=1)
        rows, columns = saved.array("confusion_cells", 2, len(shares), high=size - 1).astype(
            np.int32
        )
        confusion = sparse.csc_array((shares, (rows, columns)), shape=(size, size))
        saved.require(np.allclose(confusion.sum(axis=0), 1), "confusion_shares")
        return cls(
            saved.number("temperature", low=1e-6, high=1e6),
            bias,
            confusion,
            saved.array("photos_per_class", size),
            saved.array("usual_entropy", size, high=np.log(size) + 1e-6),
            saved.array("training_shares", size, low=1e-12, high=1),
        )


def _confusion(decided: np.ndarray, labels: np.ndarray, photos: np.ndarray) -> sparse.csc_array:
    """H, with one imagined photo a class that is decided rightly.

    That photo makes the identity column of a class with no photos, and keeps a class whose
    only photos were all missed from looking like a copy of another.
    """
    every = np.arange(len(photos))
    rows, columns = (np.concatenate([part, every]).astype(np.int32) for part in (decided, labels))
    confusion = sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=(len(every),) * 2)
    confusion.data /= np.repeat(photos + 1, np.diff(confusion.indptr))
    return confusion


def _usual(values: np.ndarray, labels: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """Each class's mean, drawn towards that of all classes where its photos are few."""
    sums = np.bincount(labels, values, len(photos))
    overall = np.mean(sums[photos > 0] / photos[photos > 0])
    return (sums + POOLED_PHOTOS * overall) / (photos + POOLED_PHOTOS)
