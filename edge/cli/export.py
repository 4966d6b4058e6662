"""`edge export`: a classifier in, a model folder out."""

import shlex
from typing import TYPE_CHECKING, Any, get_args

import click
from tabulate import tabulate

from edge.cli.options import PATH, preprocessing_options
from edge.core.records import Precision

if TYPE_CHECKING:
    from edge.model.head import Head
    from edge.training.export import Exported
    from edge.training.quantise import Int8Cost


@click.command()
@click.argument("model")
@click.option("-o", "--out", "out_dir", type=PATH, metavar="DIR", required=True, help="The folder.")
@click.option("--labels", type=PATH, metavar="FILE", help="Class names, one a line.")
@preprocessing_options
@click.option("--output-name", metavar="NAME", help="Which output holds the scores, of several.")
@click.option(
    "--precision",
    type=click.Choice(get_args(Precision), case_sensitive=False),
    default="fp32",
    show_default=True,
    help="Of the classifier. Normalisation, softmax and the prior stay FP32.",
)
@click.option(
    "--photos",
    type=PATH,
    metavar="DIR",
    help="Photos in a folder for each class, to test assumed preprocessing and set INT8's ranges.",
)
@click.option("--force", is_flag=True, help="Replace another model that is in the folder.")
def command(**options: Any) -> None:
    """Make a model folder from a classifier.

    MODEL is an ONNX file, or a timm or transformers model: OWNER/NAME on the Hugging Face hub, or
    the folder that it was saved in. Those bring their labels and preprocessing, and may be
    backbones with no classes. For an ONNX file, --photos finds the preprocessing. Without them,
    RGB, ImageNet's mean and deviation, and a centre crop are assumed.
    """
    from edge.training.export import export

    exported = export(**options)
    folder = exported.folder
    click.echo(f"Exported {folder.manifest.source} to {folder.path}")
    click.echo(tabulate(_facts(exported), tablefmt="plain", disable_numparse=True))
    click.echo(f"Try it: edge run --model {shlex.quote(str(folder.path))} --source 0")
    if "levels" in folder.manifest.guessed and not exported.trial:
        click.echo("To test what was assumed, give --photos DIR, or run `edge calibrate`.")


def _facts(exported: "Exported") -> list[tuple[str, str]]:
    folder, picture, stated = exported.folder, exported.picture, exported.stated
    values = folder.preprocessing

    def line(text: str, given: object, option: str) -> str:
        if given:
            return text
        is_tested = exported.trial and option != "--interpolation"
        return f"{text}  (best on the photos)" if is_tested else f"{text}  (assumed; see {option})"

    def numbers(triple: tuple[float, ...]) -> str:
        shown = [sum(triple) / 3] if picture.channels == "grey" else triple
        return " ".join(f"{value:.4g}" for value in shown)

    layout = "NCHW" if picture.channels_first else "NHWC"
    examples = "; ".join(label[:30] for label in folder.labels[:3])
    if len(folder.labels) > 3:
        examples += "; ..."
    colours = picture.channels if picture.channels == "grey" else picture.channels.upper()
    fits = {
        "crop": f"{values.crop:g} of the centre",
        "stretch": f"{values.crop:g} of the picture, which is stretched",
        "pad": "none: the picture is padded with black",
    }
    facts = [
        ("Classes", f"{len(folder.labels):,}: {examples}"),
        ("Input", f"{values.width}×{values.height}, {layout}"),
        ("Colours", line(colours, picture.channels == "grey" or stated.bgr is not None, "--bgr")),
        ("Crop", line(fits[values.fit], stated.crop or stated.fit, "--crop and --fit")),
        ("Resizing", line(values.interpolation, stated.interpolation, "--interpolation")),
        ("Mean", line(numbers(values.mean), stated.mean, "--mean")),
        ("Deviation", line(numbers(values.std), stated.std, "--std")),
        ("Precision", folder.precision.upper()),
    ]
    if exported.head:
        facts.append(("Logits", _origin(exported.head)))
        facts.append(("Check", f"probabilities within {exported.difference:.1g} of the source's"))
    else:
        facts[0] = ("Classes", "none yet: teach them while it runs, or use `edge train`")
    if picture.takes_bytes:
        facts[5:7] = [("Pixels", "raw bytes, as the model takes them")]
    if exported.int8_cost:
        facts[-1] = ("Check", f"{facts[-1][1]}, before quantising")
        facts.append(("INT8", _cost(exported.int8_cost)))
    if trial := exported.trial:
        facts.append(
            ("Photos", f"{trial.accuracy:.0%} right, of the {trial.photos} that were tried")
        )
    if exported.engine_path:
        facts.append(("Engine", str(exported.engine_path)))
    return facts


def _origin(head: "Head") -> str:
    if head.form == "probabilities":
        return f"the logarithm of the probabilities in {head.output!r}"
    place = f"before the {head.tail} of {head.output!r}" if head.tail else repr(head.output)
    return f"{place}, as the second class against the first" if head.form == "binary" else place


def _cost(cost: "Int8Cost") -> str:
    text = f"decides as FP32 does on {cost.agreement:.1%} of {cost.photos:,} held-out photos"
    if cost.accuracies is None:
        return text
    full, small = cost.accuracies
    return f"{text}\naccuracy {small:.1%} against {full:.1%}: {100 * (small - full):+.1f} points"
