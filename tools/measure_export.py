"""Measure a model's accuracy in each precision, and the gain from `qp` at a site, by the commands.

PHOTOS has one folder a class. The first half of each class, in name order, sets INT8's ranges and
calibrates. The site sees the second half of its own classes, shuffled.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.video.files import list_photos


def edge(*arguments: object) -> None:
    command = [sys.executable, "-m", "edge", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)


def link(photo: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    place.symlink_to(photo.resolve())


def accuracies(model: Path, photos: Path, method: str) -> str:
    events_path = model / f"{method}.jsonl"
    edge("run", "--model", model, "--source", photos, "--method", method, "--output", events_path)
    events = [json.loads(line) for line in events_path.read_text().splitlines()]
    truth = [(photos / event["file"]).resolve().parent.name for event in events]
    raw, adapted = (
        sum(event[key] == label for event, label in zip(events, truth, strict=True)) / len(events)
        for key in ("raw_label", "label")
    )
    return f"raw_label {raw:.2%}, label {adapted:.2%}, of {len(events):,} photos"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "labels", "photos"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("--site", nargs="+", required=True, metavar="CLASS")
    parser.add_argument("--precisions", nargs="+", default=["fp32", "fp16", "int8"])
    given, shuffle = parser.parse_args(), random.Random(0)
    with TemporaryDirectory() as scratch:
        first_half, site = Path(scratch, "first half"), Path(scratch, "site")
        for folder in sorted(filter(Path.is_dir, given.photos.resolve().iterdir())):
            photos = list_photos(folder)
            for number, photo in enumerate(photos):
                if number < len(photos) // 2:
                    link(photo, first_half / folder.name / photo.name)
                elif folder.name in given.site:
                    link(photo, site / f"{shuffle.getrandbits(32):08x}_{photo.name}")
        for precision in given.precisions:
            model = Path(scratch, precision)
            options = ["--labels", given.labels, "--precision", precision]
            ranges = ["--photos", first_half] if precision == "int8" else []
            edge("export", given.model, "-o", model, *options, *ranges)
            print(
                f"{precision}, none:", accuracies(model, given.photos.resolve(), "none"), flush=True
            )
            if precision == "fp32":
                edge("calibrate", model, first_half)
                print("fp32, qp at the site:", accuracies(model, site, "qp"), flush=True)


if __name__ == "__main__":
    main()
