"""Clients that stall, against a server on loopback."""

import select
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from edge.config.outputs import WebConfig
from edge.core.limits import MAX_WAITING_REQUESTS
from edge.recorder import Recorder
from edge.web import connections, requests
from edge.web.server import WebServer
from tests.support.events import make_status
from tests.support.history import new_history
from tests.support.runs import ask
from tests.support.servers import wait_for

HALF_SENT = "{} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20\r\n\r\n{{"
STALLS = [HALF_SENT.format("PUT /events/x/label"), HALF_SENT.format("POST /classify"), "GET /", ""]


class Device:
    """A server whose requests to classify are answered by the test."""

    def __init__(self, folder, stack):
        self.asked, self._stack = [], stack
        recorder = stack.enter_context(closing(Recorder.for_review(new_history(folder))))
        config = WebConfig(address="127.0.0.1:0")
        self.server = WebServer(config, [], {}, make_status, recorder, None, self._classify)
        stack.callback(self.server.close)
        self.port = urlsplit(self.server.url).port

    def _classify(self, *_):
        self.asked.append(answer := Future())
        return answer

    def stall(self, text):
        client = self._stack.enter_context(socket.create_connection(("127.0.0.1", self.port), 60))
        client.sendall(text.encode())
        return client


@pytest.fixture
def device(tmp_path):
    with ExitStack() as stack:
        yield Device(tmp_path, stack)


def unanswered(clients):
    return len(clients) - len(select.select(clients, [], [], 0)[0])


def test_stalled_clients_make_room_for_others_and_leave_no_log(device, monkeypatch, caplog):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    with ThreadPoolExecutor() as pool:
        till = pool.submit(ask, device.port, "/classify", "POST")
        wait_for(lambda: device.asked)
        clients = [device.stall(text) for text in STALLS * 25]
        wait_for(lambda: unanswered(clients) < 8)
        assert ask(device.port, "/healthz")[0] == 200
        device.asked[0].set_result({"label": "pear"})
        assert till.result() == (200, {"label": "pear"})
    device.server.close()
    assert not caplog.records


@pytest.mark.parametrize("text", STALLS[:2])
def test_a_body_has_a_time_limit(device, monkeypatch, text):
    monkeypatch.setattr(requests, "BODY_WAIT_S", 0.01)
    assert b" 408 " in device.stall(text).recv(100)


def test_stalled_uploads_do_not_shut_out_a_request_for_the_next_frame(device):
    clients = [device.stall(STALLS[1]) for _ in range(MAX_WAITING_REQUESTS + 1)]
    (refused,) = wait_for(lambda: select.select(clients, [], [], 0)[0])
    assert b" 429 " in refused.recv(100)
    device.stall("POST /classify HTTP/1.1\r\nHost: localhost\r\n\r\n")
    wait_for(lambda: device.asked)


@pytest.mark.parametrize("path", ["/namings", "/classify"])
def test_a_large_body_is_refused_before_it_is_sent(device, path):
    assert ask(device.port, path, "POST", None, **{"Content-Length": str(2**25)})[0] == 413
