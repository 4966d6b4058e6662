"""Which classes pay for a gain in accuracy, and what protecting them would cost."""

from dataclasses import dataclass

import numpy as np

from edge.core.names import ClassNames
from edge.evaluation.measuring.study import CONTROL, Study

# A fall is named if it is both this much of the class and this many photos or visits.
NOTABLE_FALL, NOTABLE_COUNT = 0.05, 2


@dataclass(frozen=True)
class RecallLoss:
    label: str
    count: float
    unadapted_recall: float
    recall: float


@dataclass(frozen=True)
class RecallLosses:
    classes: list[RecallLoss]  # the largest fall first
    protected_accuracy: float  # with all of them under `protected`


def recall_losses(study: Study) -> RecallLosses:
    adapted, control = study.decisions[study.plan.setting.method], study.decisions[CONTROL]
    names = ClassNames(study.sample.classes)
    counts, before, after = (
        np.bincount(control.labels, control.weights * counted, len(names.labels))
        for counted in (1, control.right, adapted.right)
    )
    falls = (before - after) / np.maximum(counts, 1e-9)
    fallen = np.flatnonzero((falls >= NOTABLE_FALL) & (before - after >= NOTABLE_COUNT - 1e-9))
    classes = [
        RecallLoss(names.unique_name(k), counts[k], before[k] / counts[k], after[k] / counts[k])
        for k in sorted(fallen.tolist(), key=lambda k: -falls[k])
    ]
    right = np.where(np.isin(control.decided, fallen), control.right, adapted.right)
    return RecallLosses(classes, float(np.average(right, weights=control.weights)))
