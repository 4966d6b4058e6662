"""The part of a confusion matrix that is worth showing, however many classes there are."""

from dataclasses import dataclass

import numpy as np

from edge.evaluation.measuring.findings import Cells, Findings
from edge.evaluation.reporting.wording import short_name

MAX_STRANGERS = 6  # classes that are decided but not shown as true ones


@dataclass(frozen=True, eq=False)
class ConfusionView:
    decided: list[str]
    true: list[str]
    counts: np.ndarray  # decided × true


def view(findings: Findings, most: int, rejects: bool) -> ConfusionView:
    """Up to `most` true classes: those of the worst pairs, each next to its partner."""
    classes, reject_row = findings.classes, len(findings.classes)
    cells = findings.confusion_with_rejects if rejects else findings.confusion
    present = [k for k, each in enumerate(classes) if each.count]
    worst = worst_pairs(findings.confusion, reject_row)
    mistaken = [k for decided, true, _ in worst for k in (true, decided)]
    ranked = [k for k in dict.fromkeys(mistaken + present) if classes[k].count]
    columns = present if len(present) <= most else ranked[:most]
    shown = [cell for cell in cells if cell[1] in columns]
    strangers = [k for k, _, _ in worst_pairs(shown, reject_row) if k not in columns]
    rows = columns + list(dict.fromkeys(strangers))[:MAX_STRANGERS]
    names = [short_name(classes[k].label) for k in rows]
    places = {k: place for place, k in enumerate(rows)} | {reject_row: -1}
    counts = np.zeros((len(rows) + 2, len(columns)))
    for decided, true, count in shown:
        counts[places.get(decided, -2), places[true]] += count
    kept = np.array([True] * len(rows) + [counts[-2].any(), rejects])
    decided_names = np.array([*names, "(any other)", "(rejected)"])[kept].tolist()
    return ConfusionView(decided_names, names[: len(columns)], counts[kept])


def worst_pairs(cells: Cells, reject_row: int) -> Cells:
    mistakes = [cell for cell in cells if cell[0] not in (cell[1], reject_row)]
    return sorted(mistakes, key=lambda cell: -cell[2])
