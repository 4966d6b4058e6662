"""Reasons to doubt a result that show in the scores alone, whichever command reads them."""

from collections.abc import Iterator

import numpy as np

from edge.evaluation.reading.sample import CALIBRATION_PHOTOS, Sample

MOST_REPEATS = 0.1  # a few equal rows can be an INT8 model's rounding, and change no verdict


def cautions(sample: Sample, *, calibrated: bool, in_order: bool) -> Iterator[str]:
    """For work that uses the model's calibration or not, and the rows' order or not."""
    yield from sample.cautions
    scores = sample.scores
    if scores.logits.min() >= 0 and np.allclose(scores.logits.sum(axis=1), 1, atol=0.01):
        yield (
            "The 'logits' look like probabilities, and if they are, only the uncalibrated "
            "accuracy is right. Save their logarithms instead."
        )
    if calibrated and scores.digests is not None:
        reused = np.isin(scores.digests, scores.calibration.get(CALIBRATION_PHOTOS, [""])).sum()
        if reused:
            yield (
                f"{reused:,} of these {len(scores):,} photos made the model's calibration, so the "
                "figures are too good. Use other photos."
            )
    rows = sample.one_row_a_unit
    repeats = len(rows) - len({hash(scores.logits[row].tobytes()) for row in rows})
    if repeats > MOST_REPEATS * len(rows):
        yield (
            f"{repeats:,} of the {len(rows):,} {sample.noun} have the very scores of another. If "
            "they are copies, the intervals are too narrow. Give copies one name in 'files'."
        )
    labels = sample.labels[sample.labelled]
    if in_order and 1 < 1 + np.count_nonzero(np.diff(labels)) == len(set(labels)) < len(rows) / 2:
        yield (
            "The rows show one class after another, as a sorted folder would. That flatters "
            "adaptation and short windows, unless the site does so too."
        )
