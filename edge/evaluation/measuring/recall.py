"""Which classes pay for a gain in accuracy, and what protecting them would cost."""

import json
from dataclasses import dataclass

import numpy as np

from edge.core.names import ClassNames
from edge.evaluation.measuring.study import CONTROL, Study
from edge.evaluation.reporting.wording import percent, short_name

# A fall is named if it is both this much of the class and this many photos or visits.
NOTABLE_FALL, NOTABLE_COUNT = 0.05, 2
MAX_NAMED = 5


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

    @property
    def setting(self) -> str:
        """As a line of YAML."""
        labels = json.dumps([each.label for each in self.classes], ensure_ascii=False)
        return f"tracker: {{protected: {labels}}}"

    def __str__(self) -> str:
        if not self.classes:
            return ""
        named = [
            f"{short_name(c.label)} ({percent(c.unadapted_recall)} to {percent(c.recall)})"
            for c in self.classes[:MAX_NAMED]
        ]
        more = len(self.classes) - len(named)
        return (
            f"Recall falls for {', '.join(named)}{f' and {more} more' if more else ''}. Listing "
            f"{'them' if len(self.classes) > 1 else 'it'} under tracker.protected prevents that, "
            f"and gives an accuracy of {percent(self.protected_accuracy)}. If all rare classes "
            "matter, set tracker.goal to balanced."
        )


def recall_losses(study: Study) -> RecallLosses:
    adapted, control = study.decisions[study.plan.setting.method], study.decisions[CONTROL]
    names = ClassNames(study.sample.scores.classes)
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
