"""A real HTTP server on loopback that keeps what is posted to it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.servers import free_port


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Receiver:
    """It answers with each of `statuses` in turn, and then with 200. None is never to answer."""

    def __init__(self, *statuses):
        self.port, self.posts, self.statuses = free_port(), [], list(statuses)
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self._server, self._stopped = None, threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopped.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    @property
    def events(self):
        return [json.loads(post.body) for post in list(self.posts)]

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = receiver.statuses.pop(0) if receiver.statuses else 200
                if status is None:
                    receiver._stopped.wait()
                    return
                if status == 200:
                    receiver.posts.append(Post(self.path, self.headers, body))
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self
