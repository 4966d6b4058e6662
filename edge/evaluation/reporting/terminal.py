"""An evaluation as text."""

import textwrap
from collections.abc import Iterable, Iterator

from tabulate import tabulate

from edge.evaluation.measuring.findings import Findings
from edge.evaluation.reporting import tables
from edge.evaluation.reporting.tables import SHORT_LIST, Table
from edge.evaluation.reporting.verdict import QUESTION, Verdict

WIDTH = 96


def as_text(verdict: Verdict, shown: Iterable[Table]) -> str:
    opening = [
        f"{verdict.headline}. {verdict.summary}",
        *(f"Caution: {caution}" for caution in verdict.cautions),
        f"The question was: {QUESTION} {verdict.tested}",
    ]
    blocks = list(map(paragraph, opening))
    if verdict.calibration:
        blocks.insert(1, f"{paragraph(verdict.calibration)}\n    {verdict.calibrate_command}")
    return "\n\n".join([*blocks, *(table_text(table) for table in shown if table.rows)])


def table_text(table: Table) -> str:
    sides = ["left" if n < table.text_columns else "right" for n in range(len(table.headings))]
    lines = [
        table.title,
        tabulate(table.rows, table.headings, colalign=sides, disable_numparse=True),
    ]
    lines += [f"  {term}: {meaning}" for term, meaning in table.legend.items()]
    return "\n".join([*lines, paragraph(table.note)]).rstrip()


def paragraph(text: str) -> str:
    kept_together = text.replace(" %", "\0%")
    return textwrap.fill(kept_together, WIDTH, break_on_hyphens=False).replace("\0", " ")


def findings_tables(found: Findings) -> Iterator[Table]:
    yield tables.against(found)
    yield tables.methods(found)
    yield from tables.recall_losses(found)
    yield from tables.quality(found)
    present = sorted((c for c in found.classes if c.count), key=lambda c: c.recall or 0)
    is_short = len(present) <= SHORT_LIST
    which = "Each class" if is_short else f"The {SHORT_LIST} weakest classes"
    yield tables.classes(found, f"{which} with {found.method}", present[:SHORT_LIST])
    if is_short:
        yield tables.confusion(found, SHORT_LIST, rejects=False)
    yield tables.pairs(found)
    yield from tables.rejection(found)
    if is_short and found.reject_target and found.reject_target.threshold:
        yield tables.confusion(found, SHORT_LIST, rejects=True)
