"""`edge calibrate`: teach a model folder its own errors, from labelled photos."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np
from tabulate import tabulate

from edge.cli.options import PATH, THREADS
from edge.core.names import ClassNames
from edge.runtime import BACKENDS

if TYPE_CHECKING:
    from edge.training.calibrate import Calibrated

log = logging.getLogger(__name__)

FEW_PHOTOS = 10  # below this, a class's bias and its column of H are mostly guesswork
NO_HELP = "left out, for want of any gain on held-out photos"
MAX_LISTED = 10
MAX_WEAKEST = 5
SUSPECT_ACCURACY = 0.2  # of the way from guessing to always being right


@click.command()
@click.argument("model_dir", metavar="DIR", type=PATH)
@click.argument("photos_dir", metavar="PHOTOS|HISTORY", type=PATH)
@click.option(
    "--training-prior",
    type=PATH,
    metavar="FILE",
    help="A CSV of each label and its count in the training set, if that was uneven.",
)
@click.option(
    "--backend",
    type=click.Choice(BACKENDS, case_sensitive=False),
    default="auto",
    show_default=True,
)
@THREADS
@click.option("--force", is_flag=True, help="Replace the calibration that the folder has.")
def command(
    model_dir: Path,
    photos_dir: Path,
    training_prior: Path | None,
    backend: str,
    threads: int | None,
    force: bool,
) -> None:
    """Fit a model's temperature, biases and confusions to labelled photos.

    DIR is a model folder. PHOTOS has one folder a class, named after its label. Counts may be
    uneven and classes may be missing. Use photos that the model was not trained on. A history's
    named events can stand in for photos. The temperature and the biases are kept only if they
    help on held-out photos. Where export had to assume the preprocessing, the photos also test
    that, and mend it.
    """
    from edge.training.calibrate import calibrate

    result = calibrate(model_dir, photos_dir, training_prior, backend, threads, force)
    click.echo(f"Wrote {result.folder.calibration_path}")
    facts = [*_fit(result, training_prior), *_coverage(result)]
    click.echo(tabulate(facts, tablefmt="plain", maxcolwidths=[None, 76]))
    if weakest := _weakest(result):
        headers = ["Weakest classes", "Right", "Most often taken for"]
        click.echo("\n" + tabulate(weakest, headers, disable_numparse=True))
    chance = 1 / result.calibration.num_classes
    if result.uncalibrated_accuracy < chance + SUSPECT_ACCURACY * (1 - chance):
        log.warning(
            "The model gets few of these photos right. Check the order of its labels, and the "
            "--mean, --std and --bgr that it was exported with."
        )


def accuracy_text(right: np.ndarray) -> str:
    from scipy.stats import binomtest

    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return f"{right.mean():.1%} (95% interval {low:.1%} to {high:.1%})"


def _fit(result: "Calibrated", training_prior: Path | None) -> list[tuple[str, str]]:
    calibration, photos = result.calibration, len(result.truth)
    classes = np.count_nonzero(calibration.photos_per_class)
    temperature = f"{calibration.temperature:.2f} (a model that is too sure gets over 1)"
    return [
        ("Photos", f"{photos:,}, of {classes:,} of the {calibration.num_classes:,} classes"),
        ("Held-out accuracy", accuracy_text(result.held_out == result.truth)),
        ("Uncalibrated", f"{result.uncalibrated_accuracy:.1%}"),
        ("Temperature", NO_HELP if calibration.temperature == 1 else temperature),
        ("Biases", "kept" if calibration.bias.any() else NO_HELP),
        ("Training prior", f"from {training_prior}" if training_prior else "flat"),
    ]


def _coverage(result: "Calibrated") -> list[tuple[str, str]]:
    counts, name = result.calibration.photos_per_class, _short_names(result)
    scarce = [k for k in np.argsort(counts, kind="stable").tolist() if counts[k] < FEW_PHOTOS]
    few = [f"{name[k]} ({counts[k]:.0f})" for k in scarce if counts[k]]
    none = [name[k] for k in scarce if not counts[k]]
    groups = {f"Under {FEW_PHOTOS} photos": few, "No photos": none}
    return [(title, some(classes)) for title, classes in groups.items() if classes]


def _short_names(result: "Calibrated") -> list[str]:
    """The first of each label's synonyms where that tells it apart, and so names its folder."""
    names = ClassNames(result.folder.labels)
    firsts = [label.split(",")[0] for label in names.labels]
    uses = Counter(first.casefold() for first in firsts)
    return [
        first if uses[first.casefold()] == 1 else names.unique_name(index)
        for index, first in enumerate(firsts)
    ]


def some(classes: Sequence[str]) -> str:
    more = f"; and {len(classes) - MAX_LISTED:,} more" if len(classes) > MAX_LISTED else ""
    count = f"{len(classes):,} {'class' if len(classes) == 1 else 'classes'}"
    return f"{count}: {'; '.join(classes[:MAX_LISTED])}{more}"


def _weakest(result: "Calibrated") -> list[tuple[str, str, str]]:
    """The classes that are missed most, of those with enough photos to tell."""
    counts, name = result.calibration.photos_per_class, _short_names(result)
    wrong = result.held_out != result.truth
    missed = np.bincount(result.truth[wrong], minlength=len(counts))
    weak = np.flatnonzero((counts >= FEW_PHOTOS) & (missed > 0)).tolist()
    rows = []
    for k in sorted(weak, key=lambda k: -missed[k] / counts[k])[:MAX_WEAKEST]:
        rival = int(np.bincount(result.held_out[wrong & (result.truth == k)]).argmax())
        right = f"{counts[k] - missed[k]:.0f} of {counts[k]:.0f}"
        rows.append((name[k], right, name[rival]))
    return rows
