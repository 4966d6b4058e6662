from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from edge.config.outputs import WebConfig
from edge.core.pictures import Region
from edge.recorder import Recorder
from edge.web.server import WebServer
from tests.support.browser import DESKTOP, new_page, open_browser
from tests.support.events import HOSTILE_LABELS, make_camera, make_status
from tests.support.history import START, new_history, patience


class Run:
    """Stands in for the loop: a test sets `status`, and serves it."""

    def __init__(self, stack):
        self._stack = stack
        shares = np.arange(len(HOSTILE_LABELS), 0, -1)
        self.prior = shares / shares.sum()
        self.status = make_status(make_camera(self.prior))

    def serve(self, address="127.0.0.1:0", token=None):
        regions = {camera.name: Region() for camera in self.status.cameras}
        config = WebConfig(address=address, token=token)
        server = WebServer(config, HOSTILE_LABELS, regions, lambda: self.status)
        self._stack.callback(server.close)
        return server


def write_photo(path, colour, taken=START):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = f"{taken:%Y:%m:%d %H:%M:%S}"
    Image.new("RGB", (3000, 300), colour).save(path, exif=exif)
    return str(path)


@contextmanager
def reviewing(folder, labels=HOSTILE_LABELS):
    """A new history that is served with no camera, as `edge review` does."""
    config, history = WebConfig(address="127.0.0.1:0"), new_history(folder, labels)
    with (
        closing(Recorder.for_review(history)) as recorder,
        closing(WebServer(config, labels, {}, make_status, recorder)) as server,
    ):
        yield SimpleNamespace(history=history, url=server.url, port=urlsplit(server.url).port)


@pytest.fixture(autouse=True)
def _patient():
    with patience():
        yield


@pytest.fixture
def run():
    with ExitStack() as stack:
        yield Run(stack)


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def new_tab(browser):
    """Opens an address in a browser of its own. At the end, nothing may stick out of the screen."""
    pages = []
    with ExitStack() as stack:

        def open_tab(url, viewport=DESKTOP, **options):
            pages.append(page := stack.enter_context(new_page(browser, viewport, **options)))
            page.goto(url)
            return page

        yield open_tab
        for page in pages:
            width_px = page.evaluate("document.documentElement.scrollWidth")
            assert width_px <= page.viewport_size["width"]
            assert page.locator("body script, bdi b, a b, button b").count() == 0
