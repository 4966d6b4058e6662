"""`edge train`: photos or names in, a model folder out."""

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
    from edge.model.folder import ModelFolder
    from edge.training.train import Validation

FEW_OCCASIONS = 5  # A class that was photographed fewer times has been seen in too few ways.
WEAK_RECALL = 0.5
MAX_PAIRS = 8

Facts = list[tuple[str, str]]


@click.command()
@click.argument("sources", metavar="[PHOTOS|HISTORY]...", type=PATH, nargs=-1)
@click.option("-o", "--out", "out_dir", type=PATH, metavar="DIR", required=True, help="The folder.")
@click.option(
    "--names",
    "names_file",
    type=PATH,
    metavar="FILE",
    help="Classes that need no photos, one a line, such as 'pickup: pickup truck; open-bed truck'.",
)
@click.option(
    "--classes",
    "level",
    type=click.Choice(["inner", "outer", "path", "table"], case_sensitive=False),
    help="Where the layout is ambiguous: which folders name the classes, or that a file does.",
)
@click.option(
    "--backbone",
    metavar="NAME|FILE.onnx|DIR",
    help="A hub model, an ONNX file or a model folder.  [default: facebook/dinov2-small; with "
    "--names, google/siglip-base-patch16-224]",
)
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16"], case_sensitive=False),
    help="fp16 is meant for TensorRT.  [default: the backbone's own]",
)
@click.option("--force", is_flag=True, help="Replace the model that is in the folder.")
@preprocessing_options
@click.option("--backend", type=click.Choice(BACKENDS, case_sensitive=False), default="auto")
@THREADS
def command(sources: tuple[Path, ...], **options: Any) -> None:
    """Make a model from photos, with one folder a class, from a list of names, or from both.

    The named events of a history can stand in for photos, and the classes of several sources are
    joined by name. With none of these, the model starts with no classes, and learns them as you
    name its events. It sees the whole photo, unless you give --crop or --fit crop.
    """
    from edge.training.train import train

    folder, validation = train(sources, **options)
    model = shlex.quote(str(folder.path))
    run = f"edge run --model {model} --source 0"
    if not folder.labels:
        click.echo(f"Wrote {folder.path}. There were no photos, so it has no classes yet.")
        click.echo(f"Teach it on the page: {run} --history history --web 8080")
        return
    facts = [
        ("Backbone", f"{folder.manifest.source}, in {folder.precision.upper()}"),
        ("Classes", some(folder.labels)),
        *(_validation_facts(validation, folder.labels) if validation else []),
        (
            "Accuracy on site",
            "Not measured. Put photos from the site in one folder a class, and run "
            f"`edge evaluate {model} PHOTOS`",
        ),
    ]
    if options["names_file"]:
        facts.append(("Cost", _cost(folder, options["backend"], options["threads"])))
    click.echo(f"Wrote {folder.path}")
    click.echo(tabulate(facts, tablefmt="plain", maxcolwidths=[None, 76]))
    if validation and (pairs := _confusions(validation, folder.labels)):
        click.echo("\n" + tabulate(pairs, ["Class", "Taken for", "Photos"], disable_numparse=True))
    click.echo(f"\nTry it: {run}")


def _validation_facts(validation: "Validation", labels: tuple[str, ...]) -> Facts:
    truth, count = validation.truth, len(labels)
    tested, right = validation.held_out >= 0, validation.held_out == truth
    firsts = np.unique(validation.groups, return_index=True)[1]
    photos = np.bincount(truth, minlength=count)
    classes = np.count_nonzero(photos)
    groups = f"{len(firsts):,} groups of bursts and near-duplicates"
    accuracy = "Not possible: it takes two classes that each have two groups of photos"
    if tested.any():
        accuracy = (
            f"{accuracy_text(right[tested])}. This is for photos like these. Photos from another "
            "day, place or camera often score much less"
        )
    facts = [
        ("Photos", f"{len(truth):,} of {classes:,} classes, in {groups}"),
        ("Mirror images", f"Used for {len(validation.mirrored):,} of those classes"),
        ("Cross-validation", accuracy),
    ]
    occasions = np.bincount(truth[firsts], minlength=count)
    recall = np.bincount(truth, right, count) / np.maximum(photos, 1)
    is_needy = (photos > 0) & ((occasions < FEW_OCCASIONS) | (recall < WEAK_RECALL))
    needy = sorted(np.flatnonzero(is_needy), key=lambda k: (recall[k], photos[k]))
    lists = {
        "Need more photos": [f"{labels[k]} ({photos[k]})" for k in needy],
        "Not tested": [labels[k] for k in np.setdiff1d(truth, truth[tested])],
        "From names alone": [labels[k] for k in np.flatnonzero(photos == 0)],
    }
    return facts + [(title, some(names)) for title, names in lists.items() if names]


def _cost(folder: "ModelFolder", backend: str, threads: int | None) -> str:
    from edge.training.backbone import picture_cost_s

    cost_s, runner = picture_cost_s(folder, backend, threads)
    size_mb = folder.graph_path.stat().st_size / 1e6
    cost = f"{1000 * cost_s:,.0f} ms a picture on this machine ({runner}), and {size_mb:,.0f} MB"
    if folder.precision == "fp32":
        return f"{cost}. For a Jetson, train it with --precision fp16"
    return cost


def _confusions(validation: "Validation", labels: tuple[str, ...]) -> list[tuple[str, str, str]]:
    photos = np.bincount(validation.truth)
    pairs = zip(validation.truth.tolist(), validation.held_out.tolist(), strict=True)
    wrong = Counter((true, decided) for true, decided in pairs if decided not in (true, -1))
    return [
        (labels[true], labels[decided], f"{count} of {photos[true]}")
        for (true, decided), count in wrong.most_common(MAX_PAIRS)
    ]
