from contextlib import ExitStack

import numpy as np
import pytest

from edge.config.outputs import WebConfig
from edge.core.records import Region
from edge.web.server import WebServer
from tests.support.browser import open_browser
from tests.support.events import HOSTILE_LABELS, make_camera, make_status


class Run:
    """Stands in for the loop: a test sets `status`, and serves it."""

    def __init__(self, closing):
        self._closing = closing
        shares = np.arange(len(HOSTILE_LABELS), 0, -1)
        self.prior = shares / shares.sum()
        self.status = make_status(make_camera(self.prior))

    def serve(self, address="127.0.0.1:0", token=None, region=None):
        regions = {camera.name: region or Region() for camera in self.status.cameras}
        config = WebConfig(address=address, token=token)
        server = WebServer(config, HOSTILE_LABELS, regions, lambda: self.status)
        self._closing.callback(server.close)
        return server


@pytest.fixture
def run():
    with ExitStack() as closing:
        yield Run(closing)


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser
