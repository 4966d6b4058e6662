"""The web server, on a thread of its own. The loop never waits for it or for a viewer."""

import asyncio
import errno
import logging
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError

from edge.config.outputs import WebConfig
from edge.core.errors import InputError
from edge.core.pictures import Region
from edge.core.protocols import Areas, Classify
from edge.core.records import Event, Frame, RunStatus
from edge.outputs.metrics import Metrics
from edge.recorder import Recorder
from edge.web.access import guard
from edge.web.area_routes import AreaRoutes
from edge.web.camera_view import CameraView
from edge.web.classify import ClassifyRoute
from edge.web.connections import Connections, open_transports
from edge.web.event_routes import EventRoutes
from edge.web.originals import OriginalsRoute
from edge.web.prior_history import SAMPLE_EVERY_S
from edge.web.requests import refuse_on_error
from edge.web.routes import Routes

log = logging.getLogger(__name__)
# aiohttp logs a malformed request with a traceback and its headers, which may hold the token.
log.addFilter(lambda note: not isinstance(note.exc_info and note.exc_info[1], HttpProcessingError))

IDLE_CONNECTION_S = 75.0  # This outlasts Prometheus's usual minute.
LAST_ANSWERS_S = 0.5  # Answers that are under way at exit get this long.
CLOSE_WAIT_S = 5.0
WORKERS = 4  # A lesson need not wait for a search, or for a list that waits for its suggestions.


class WebServer:
    """Serves the page from the moment that it is made, until `close`."""

    name = "web"
    lost = 0  # The page shows only what is recent.

    def __init__(
        self,
        config: WebConfig,
        labels: Sequence[str],
        regions: Mapping[str, Region],
        status: Callable[[], RunStatus],
        history: Recorder | None = None,
        areas: Areas | None = None,
        classify: Classify | None = None,
    ) -> None:
        self._status = status
        self._views = {camera: CameraView() for camera in regions}
        self._metrics = Metrics(status)
        self._connections = Connections()
        middlewares = [guard(config.token), self._connections.watch, refuse_on_error]
        app = web.Application(middlewares=middlewares)
        Routes(labels, self._views, regions, self._metrics, status).add_to(app)
        AreaRoutes(areas, list(regions)).add_to(app)
        if history:
            EventRoutes(history, self._forget).add_to(app)
            OriginalsRoute(history).add_to(app)
        if classify:
            ClassifyRoute(classify).add_to(app)

        listener = listen(config)
        host = f"[{config.host}]" if ":" in config.host else config.host
        self.url = f"http://{host}:{listener.getsockname()[1]}/"
        self._closing: Future[None] = Future()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._serve(app, listener)], name="edge-web", daemon=True
        )
        self._thread.start()
        hint = " (any user name, and the token as the password)" if config.token else ""
        log.info("The page is at %s%s", self.url, hint)

    def show(self, camera: str, frame: Frame) -> None:
        self._views[camera].show(frame)

    def send(self, event: Event) -> None:
        self._views[event.camera].add(event)
        self._metrics.count(event)

    def close(self) -> None:
        if not self._closing.done():
            self._closing.set_result(None)
            self._thread.join(CLOSE_WAIT_S)

    def _forget(self, event_id: str) -> None:
        for view in self._views.values():
            view.forget(event_id)

    async def _serve(self, app: web.Application, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(_started_workers())
        runner = web.AppRunner(
            app,
            logger=log,
            access_log=None,
            keepalive_timeout=IDLE_CONNECTION_S,
            shutdown_timeout=LAST_ANSWERS_S,
        )
        await runner.setup()
        assert runner.server
        admit = partial(self._connections.admit, runner.server)
        accepting = await loop.create_server(admit, sock=listener)
        sampling = asyncio.create_task(self._sample_priors())
        await asyncio.wrap_future(self._closing)
        sampling.cancel()
        accepting.close()
        for transport in open_transports(runner.server).values():
            transport.abort()  # A polite close would wait for a stalled viewer.
        await runner.cleanup()

    async def _sample_priors(self) -> None:
        while True:
            for camera in self._status().cameras:
                self._views[camera.name].history.add(time.monotonic(), camera.prior)
            await asyncio.sleep(SAMPLE_EVERY_S)


def _started_workers() -> ThreadPoolExecutor:
    """A pool with all its threads. One that adds them under load looks like a leak for days."""
    pool, everyone = ThreadPoolExecutor(WORKERS, "edge-web"), threading.Barrier(WORKERS)
    for _ in range(WORKERS):
        pool.submit(everyone.wait)
    return pool


def listen(config: WebConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        reason = {
            errno.EADDRINUSE: "another program is using that port. Stop it, or choose another",
            errno.EADDRNOTAVAIL: "this machine has no such address. 0.0.0.0 means all that it has",
            errno.EACCES: "ports below 1024 need root. Choose a higher one",
        }.get(error.errno or 0, error.strerror)
        raise InputError(f"Cannot serve the page at {config.address}: {reason}.") from error
