"""Reasons to doubt a result. The terminal, the page and the JSON all show the same ones."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from edge.evaluation.measuring.statistics import SIGNIFICANCE
from edge.evaluation.measuring.study import CONTROL, Study
from edge.evaluation.reading.sample import Sample

MOST_REPEATS = 0.1  # a few equal rows can be an INT8 model's rounding, and change no verdict


def study_cautions(study: Study) -> Iterator[str]:
    plan, sample = study.plan, study.sample
    yield from sample_cautions(sample, in_order=plan.in_order)
    if plan.calibration == "fit":
        yield (
            "These figures are not for the model as it is, but for a calibration that was fitted "
            "here. A run gives them only after `edge calibrate`."
        )
    elif plan.calibration == "none" and sample.calibration:
        yield "These figures are not for the model as it is, since a run uses its calibration."
    if not plan.in_order and not _has_shifted(study):
        yield (
            "This mix of classes is not measurably different from the training mix, so a prior "
            "has nothing to gain here and only its harm was tested. To test a site, use photos "
            "in the site's own proportions, a recording, or --site."
        )


def sample_cautions(sample: Sample, *, in_order: bool) -> Iterator[str]:
    """Those that show in the scores and their truth, for work that keeps the rows' order or not."""
    yield from sample.cautions
    scores = sample.scores
    if sample.is_biased:
        yield (
            "People choose which events to name, often because they are wrong, so figures for the "
            "named events do not hold for the rest. Each range allows for whatever the "
            f"{sample.unnamed:,} unnamed events show, and narrows as more are named. If the names "
            "were given regardless of the decisions, as by a till or for whole days, add "
            "--named-at-random to get estimates."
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


def _has_shifted(study: Study) -> bool:
    count = len(np.unique(study.decisions[CONTROL].units))
    expected = count * study.sample.training_prior
    if study.true_mix[len(expected) :].any():
        return True
    observed = count * study.true_mix[: len(expected)]
    return bool(stats.chisquare(observed, expected).pvalue < SIGNIFICANCE)
