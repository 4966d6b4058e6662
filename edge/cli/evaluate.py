"""`edge evaluate`"""

import math
import re
from typing import Any, get_args

import click

from edge.cli.options import PATH, one_of
from edge.priors import METHODS
from edge.priors.rules import Goal

PROTOCOLS = ("kfold", "holdout", "shuffles", "leave-one-out")
NOT_WITH_CONTEXTS = (
    *("against", "site", "protocol", "test_share", "calibration"),
    *("method", "window", "solve_every", "goal", "protected", "wanted_error", "csv"),
)


def _share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    number = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", text.strip())
    share = float(number[1]) / (100 if number[2] else 1) if number else math.inf
    if share >= 1:
        raise click.BadParameter(f"{text!r} is not a share below 1, such as 0.05 or 5%.")
    return share


def _split(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    numbers = re.fullmatch(r"[ /,:]+".join([r"([0-9]*\.?[0-9]+)%?"] * 3), text.strip())
    parts = [float(number) for number in numbers.groups()] if numbers else [0.0]
    if not all(parts) or round(sum(parts), 6) not in (1, 100):
        raise click.BadParameter(f"{text!r} is not three shares that make 100, as in 40/20/40.")
    return tuple(part / sum(parts) for part in parts)


@click.command()
@click.argument("source", type=PATH, metavar="SCORES.npz|HISTORY|MODEL")
@click.argument("photos", type=PATH, required=False)
@click.option(
    "--truth", type=PATH, metavar="FILE.csv|HISTORY", help="What a recording really showed."
)
@click.option(
    "--named-at-random",
    is_flag=True,
    default=None,
    help="The history's events were named regardless of their decisions, as by a till.",
)
@click.option("--model", type=PATH, metavar="DIR", help="Use this model's present calibration.")
@click.option("--camera", metavar="NAME", help="Which camera, if the recording has several.")
@click.option("--site", metavar="A,B,...", help="Play a site that sees only these classes.")
@click.option("--against", type=PATH, metavar="OTHER.npz", help="Compare another classifier.")
@click.option(
    "--method", type=one_of(*METHODS[1:]), help="The one to judge.  [default: what ran, or auto]"
)
@click.option("--window", metavar="N", help="As in `edge run`.")
@click.option("--solve-every", metavar="N", help="As in `edge run`.")
@click.option("--goal", type=one_of(*get_args(Goal)), help="As in `edge run`.")
@click.option("--protected", multiple=True, metavar="CLASS", help="Protect it. Repeat for more.")
@click.option(
    "--calibration",
    type=one_of("model", "fit", "none"),
    help="The model's own, one fitted in each split, or none.  [default: the model as it is]",
)
@click.option(
    "--protocol",
    type=one_of(*PROTOCOLS),
    help="Score held-out photos after others have warmed the tracker.  [default: a cold start]",
)
@click.option("--splits", type=click.IntRange(2, 1_000), metavar="N", help="Folds or shuffles.")
@click.option("--test-share", callback=_share, metavar="F", help="To hold out.  [default: 0.3]")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Seeds the shuffles.")
@click.option(
    "--wanted-error", callback=_share, metavar="F", help="For the reject option.  [default: 0.05]"
)
@click.option("--contexts", type=PATH, metavar="FILE.json", help="Run the published experiment.")
@click.option("--split", callback=_split, metavar="H/C/TEST", help="Its parts. [default: 50/20/30]")
@click.option("--backend", metavar="NAME", help="To score PHOTOS, as in `edge run`.")
@click.option("--save-scores", type=PATH, metavar="FILE.npz", help="Keep the scores of PHOTOS.")
@click.option("--json", type=PATH, metavar="FILE", help="Write every figure.")
@click.option("--csv", type=PATH, metavar="FILE", help="Write each class's precision and recall.")
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a page with plots.")
@click.option("--force", is_flag=True, help="Replace files that were made from another input.")
def command(**flags: Any) -> None:
    """Measure whether adaptation helps, by how much, and whether that is chance.

    Give a scores file, such as `edge run --record` writes, or a model's folder and then PHOTOS,
    with one folder a class. A history's named events can stand in for scores, photos or a truth.
    """
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    _refuse_what_would_be_ignored(given)

    from edge.evaluation.request import Request, evaluate

    click.echo(evaluate(Request(**given)))


def _refuse_what_would_be_ignored(given: dict[str, Any]) -> None:
    if "contexts" in given:
        idle = dict.fromkeys(NOT_WITH_CONTEXTS, "with --contexts, which runs as published")
    else:
        idle = {"split": "without --contexts"}
        protocol = given.get("protocol", "kfold")
        if protocol not in ("holdout", "shuffles"):
            idle["test_share"] = "without --protocol holdout or shuffles"
        if protocol not in ("kfold", "shuffles"):
            idle["splits"] = f"with --protocol {protocol}"
    if "photos" in given:
        if given["source"].is_file():
            raise click.UsageError("Give a second file with --truth, --against or --contexts.")
        idle |= dict.fromkeys(("model", "camera", "truth"), "with a model and its PHOTOS")
    else:
        idle |= dict.fromkeys(("backend", "save_scores"), "without a model and its PHOTOS")
    for name in sorted(idle.keys() & given.keys()):
        raise click.UsageError(f"--{name.replace('_', '-')} has no use {idle[name]}.")
