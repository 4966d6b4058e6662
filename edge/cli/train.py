"""`edge train`: photos in, a model folder out."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from tabulate import tabulate

from edge.cli.calibrate import accuracy_text, some
from edge.cli.options import PATH, THREADS, preprocessing_options
from edge.runtime import BACKENDS

if TYPE_CHECKING:
    from edge.training.train import Trained

FEW_OCCASIONS = 5  # a class that was photographed fewer times has been seen in too few ways
WEAK_RECALL = 0.5
MAX_PAIRS = 8


@click.command()
@click.argument("photos_dir", metavar="[PHOTOS|HISTORY]", type=PATH, required=False)
@click.option("-o", "--out", "out_dir", type=PATH, metavar="DIR", required=True, help="The folder.")
@click.option(
    "--backbone",
    metavar="NAME|FILE.onnx|DIR",
    help="A hub model, an ONNX file or a model folder.  [default: facebook/dinov2-small]",
)
@preprocessing_options
@click.option("--backend", type=click.Choice(BACKENDS, case_sensitive=False), default="auto")
@THREADS
def command(photos_dir: Path | None, backbone: str | None, **options: Any) -> None:
    """Make a calibrated model from photos, with one folder a class.

    The named events of a history can stand in for photos. With neither, the model starts with no
    classes, and learns them as you name its events.
    """
    from edge.training.train import DEFAULT_BACKBONE, train

    trained = train(photos_dir, backbone=backbone or DEFAULT_BACKBONE, **options)
    run = f"edge run --model {shlex.quote(str(trained.folder.path))} --source 0"
    if not trained.folder.labels:
        click.echo(f"Wrote {trained.folder.path}. There were no photos, so it has no classes yet.")
        click.echo(f"Teach it on the page: {run} --history history --web 8080")
        return
    click.echo(f"Wrote {trained.folder.path}")
    click.echo(tabulate(_facts(trained), tablefmt="plain", maxcolwidths=[None, 76]))
    if pairs := _confusions(trained):
        click.echo("\n" + tabulate(pairs, ["Class", "Taken for", "Photos"], disable_numparse=True))
    click.echo(f"\nTry it: {run}")


def _facts(trained: "Trained") -> list[tuple[str, str]]:
    labels, truth = trained.folder.labels, trained.truth
    tested, right = trained.held_out >= 0, trained.held_out == truth
    firsts = np.unique(trained.groups, return_index=True)[1]
    groups = f"{len(firsts):,} groups of bursts and near-duplicates"
    facts = [
        ("Backbone", trained.folder.manifest.source),
        ("Photos", f"{len(truth):,} of {len(labels):,} classes, in {groups}"),
        ("Expected accuracy", "unknown: no class has two groups of photos to test on"),
    ]
    if tested.any():
        caveat = "Expect less at another place, or in other light"
        facts[-1] = ("Expected accuracy", f"{accuracy_text(right[tested])}. {caveat}")
    occasions, photos = np.bincount(truth[firsts]), np.bincount(truth)
    recall = np.bincount(truth, right) / photos
    needy = np.flatnonzero((occasions < FEW_OCCASIONS) | (recall < WEAK_RECALL)).tolist()
    needy.sort(key=lambda k: (recall[k], photos[k]))
    if needy:
        facts.append(("Need more photos", some([f"{labels[k]} ({photos[k]})" for k in needy])))
    if untested := [labels[k] for k in np.setdiff1d(truth, truth[tested])]:
        facts.append(("Not tested", some(untested)))
    return facts


def _confusions(trained: "Trained") -> list[tuple[str, str, str]]:
    labels, photos = trained.folder.labels, np.bincount(trained.truth)
    pairs = zip(trained.truth.tolist(), trained.held_out.tolist(), strict=True)
    wrong = Counter((true, decided) for true, decided in pairs if decided not in (true, -1))
    return [
        (labels[true], labels[decided], f"{count} of {photos[true]}")
        for (true, decided), count in wrong.most_common(MAX_PAIRS)
    ]
