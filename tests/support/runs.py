"""Running `edge` as a user does, and making its input."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import av
import cv2
import numpy as np
from click.testing import CliRunner
from PIL import ExifTags, Image

from edge.cli import main

# In BGR, for `colour_model`. A prior that favours red turns the near tie from green to red.
RED, GREEN, BLUE, NEAR_TIE = (0, 0, 200), (0, 200, 0), (200, 0, 0), (0, 130, 120)


def edge(*arguments, status=0):
    """Run a command in this process, and return all that it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def refusal(*arguments):
    """The one message with which a command exits with status 2."""
    [message] = [x for x in edge(*arguments, status=2).splitlines() if x.startswith("Error: ")]
    return message


@contextmanager
def running(*arguments, **options):
    """A command in a process of its own, which does not outlive the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
    with subprocess.Popen([sys.executable, "-m", "edge", *map(str, arguments)], **options) as run:
        try:
            yield run
        finally:
            run.kill()


def tool(name, *arguments):
    """Run a script of tools/, which must succeed."""
    script = Path(__file__).resolve().parents[2] / "tools" / name
    done = subprocess.run([sys.executable, script, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


def ask(port, path, method="GET", body=None, **headers):
    """The status and the body, parsed if it is JSON, that a run on loopback answers with."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        response = connection.getresponse()
        is_json = "json" in response.headers.get("Content-Type", "")
        return response.status, json.load(response) if is_json else response.read()


def teach(port, event_id, label):
    """Name an event over HTTP, or withdraw its name with None, and return the status."""
    method, body = ("DELETE", None) if label is None else ("PUT", {"label": label})
    return ask(port, f"/events/{event_id}/label", method, body)[0]


def read_events(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def plain(colour, height=48, width=64):
    return np.full((height, width, 3), colour, np.uint8)


def write_photos(folder, colours):
    folder.mkdir(parents=True)
    for number, colour in enumerate(colours):
        cv2.imwrite(str(folder / f"{number:04}.png"), plain(colour))
    return folder


def write_video(path, pictures, frames_per_s=15):
    writer = None
    for picture in pictures:
        size = picture.shape[1::-1]
        writer = writer or cv2.VideoWriter(
            str(path), cv2.VideoWriter.fourcc(*"MJPG"), frames_per_s, size
        )
        writer.write(picture)
    writer.release()
    return path


def encode(path, pictures, codec="libx264", pixels="yuv420p", start=0, created=None, **options):
    """Write a video at 10 frames a second with PyAV, whose first timestamp is `start` frames."""
    with av.open(str(path), "w") as file:
        file.metadata.update({"creation_time": created} if created else {})
        stream = file.add_stream(
            codec, 10, {"preset": "ultrafast", "x265-params": "log-level=0"} | options
        )
        (stream.height, stream.width), stream.pix_fmt = pictures[0].shape[:2], pixels
        for number, picture in enumerate(pictures, start):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = number
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return Path(path)


def write_dated(path, colour, taken):
    """A JPEG photo with this EXIF time, written as in "2026:05:03 05:12:00"."""
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(plain(colour[::-1])).save(path, "JPEG", exif=exif)


def visits(frames, seed=0):
    """Pictures of an empty scene that a coloured square, most often red, visits every 3 s."""
    rng = np.random.default_rng(seed)
    for number in range(frames):
        if number % 45 == 0:
            colour = (RED, RED, RED, NEAR_TIE, BLUE)[rng.integers(5)]
        picture = plain((90, 90, 90))
        if number % 45 >= 25:
            picture[8:40, 16:48] = colour
        yield picture
