"""See that a model decides on our resized frames as it does on those of its training pipeline.

That pipeline is FFmpeg's RGB frame, resized by Pillow and cropped as torchvision does. The check
fails if they differ on over 1 % of the frames on which the pipeline is at least 50 % sure.
"""

import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import av
import click
import numpy as np
from PIL import Image
from scipy.special import softmax
from tabulate import tabulate

from edge.classifier import Classifier
from edge.core.records import Preprocessing
from edge.video.decoding import Decoded
from edge.video.preprocess import prepare

SURE, LEAST_AGREEMENT = 0.5, 0.99


def as_in_training(frame: av.VideoFrame, model: Preprocessing) -> np.ndarray:
    height, width = int(model.height / model.crop), int(model.width / model.crop)
    if model.fit == "crop":
        scale = max(height / frame.height, width / frame.width)
        height, width = int(frame.height * scale + 1e-9), int(frame.width * scale + 1e-9)
    method = Image.Resampling[model.interpolation.upper()]
    resized = np.asarray(frame.to_image().resize((width, height), method))
    top, left = round((height - model.height) / 2), round((width - model.width) / 2)
    return resized[top : top + model.height, left : left + model.width, ::-1].copy()


def pairs(video: Path, model: Preprocessing, every: int) -> Iterator[tuple[int, np.ndarray]]:
    with av.open(video) as file:
        for number, frame in enumerate(islice(file.decode(video=0), 0, None, every)):
            yield number, as_in_training(frame, model)
            yield number, prepare(Decoded(frame).planes, model)


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True))
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--every", default=3, show_default=True, help="Take one frame in this many.")
def main(model: str, videos: tuple[Path, ...], every: int) -> None:
    classifier, rows = Classifier.open(model), []
    with closing(classifier.open_backend(recorded=True)) as backend:
        for video in videos:
            scored = classifier.score(pairs(video, classifier.folder.preprocessing, every), backend)
            logits = np.array([scores.logits for _, scores in scored])
            theirs, ours = logits[::2], logits[1::2]
            sure = softmax(theirs, axis=1).max(axis=1) >= SURE
            same = theirs.argmax(axis=1) == ours.argmax(axis=1)
            rows.append([video.name, len(same), same.sum(), sure.sum(), same[sure].sum()])
    totals = np.sum([row[1:] for row in rows], axis=0)
    headings = ["Video", "Frames", "Decided alike", "Sure", "Sure and alike"]
    click.echo(tabulate([*rows, ["All", *totals]], headings))
    sys.exit(0 if totals[2] and totals[3] >= LEAST_AGREEMENT * totals[2] else 1)


if __name__ == "__main__":
    main()
