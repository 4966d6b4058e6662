"""The outputs behind the real `edge run`."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np
import pytest

from edge.classifier import Classifier
from tests.support.browser import open_page
from tests.support.models import colour_model
from tests.support.rtsp import RtspCamera
from tests.support.servers import free_port, program, wait_for

pytestmark = pytest.mark.slow

LABELS = ("<script>alert(1)</script>", "../x", "=1+1")  # of red, green and blue
EDGE = [sys.executable, "-m", "edge"]
SMALL_DISK = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'


@pytest.fixture
def site(tmp_path):
    colour_model(tmp_path / "model", labels=LABELS)
    return tmp_path


@contextmanager
def live_run(site, keys, prefix=()):
    """Yields the process and its page's address. Its messages go to `site / "log"`."""
    address = f"127.0.0.1:{free_port()}"
    with RtspCamera(site, "color=red:size=160x120:rate=30,noise=alls=20:allf=t") as camera:
        camera.start()
        common = f"model: model\nsource: '{camera.url()}'\ngate: off\nweb: {address}\n"
        (site / "site.yaml").write_text(common + keys)
        with (site / "log").open("w") as log:
            command = [*prefix, *EDGE, "run", site / "site.yaml"]
            process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_for(lambda: process.poll() is not None or address in (site / "log").read_text())
            assert process.poll() is None, (site / "log").read_text()
            yield process, f"http://{address}/"
        finally:
            process.kill()
            process.wait()


def status(url):
    with urlopen(f"{url}status") as response:
        return json.load(response)


def test_a_disk_that_really_fills_is_survived_reported_and_recovered_from(site):
    (site / "disk").mkdir()
    small_disk = [program("unshare"), "-rm", "sh", "-c", SMALL_DISK, site / "disk"]
    if subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk in a namespace")
    keys = "output: disk/events.jsonl\nsnapshots: disk/snapshots\nvideo: disk/video\n"
    with live_run(site, keys, small_disk) as (process, url):
        disk = Path(f"/proc/{process.pid}/root{site}/disk")  # as the run sees it
        wait_for(lambda: list(disk.glob("video/*")))
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(9 * 2**20))
        wait_for(
            lambda: min(status(url)["lost"][key] for key in ("jsonl", "snapshots", "video")) > 9
        )
        (disk / "filler").unlink()
        wait_for(lambda: (site / "log").read_text().count(" again. Lost so far") >= 3)
        with (disk / "events.jsonl").open() as events:
            lost = status(url)["lost"]["jsonl"]
            process.terminate()
            assert process.wait() == 0
            written = len([json.loads(line) for line in events])
    log = (site / "log").read_text()
    assert "events.jsonl: No space left on device" in log
    assert log.count("Cannot write") == 3
    assert re.search(rf"Events +{written + lost:,}\b", log), log


def test_the_page_shows_a_real_run_and_the_video_outlasts_a_kill(site):
    with live_run(site, "video: video\n") as (process, url), open_page() as page:
        page.goto(url)
        page.wait_for_selector("#picture")
        wait_for(lambda: page.inner_text("#adapted") == LABELS[0])
        wait_for(lambda: any(path.stat().st_size > 10**5 for path in site.glob("video/*")))
        process.kill()
        wait_for(lambda: page.inner_text("#link") == "No answer")
    (video,) = site.glob("video/*")
    picture = cv2.VideoCapture(str(video)).read()[1]
    assert picture.mean(axis=(0, 1)).argmax() == 2  # red, in BGR


def test_snapshots_calibrate_the_model_that_filed_them(site):
    (site / "photos").mkdir()
    for index, colour in enumerate([*np.tile(np.eye(3) * 200, (10, 1)), (90, 90, 90)]):
        picture = np.full((40, 40, 3), np.add(colour, index), np.uint8)
        cv2.imwrite(str(site / "photos" / f"{index}.png"), picture)
    keys = (
        "model: model\nsource: photos\nsnapshots: seen\ntracker: {method: none, reject_below: .6}"
    )
    (site / "site.yaml").write_text(keys)
    subprocess.run([*EDGE, "run", "site.yaml"], cwd=site, check=True)
    assert len(list(site.glob("seen/*.jpg"))) == 1
    subprocess.run([*EDGE, "calibrate", "model", "seen"], cwd=site, check=True)
    assert Classifier.open(site / "model").calibration.photos_per_class.tolist() == [10, 10, 10]
