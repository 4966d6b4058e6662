"""A limit on open connections, since the cameras and the history need open files too."""

import asyncio
import time

from aiohttp import web
from aiohttp.typedefs import Handler

MAX_CONNECTIONS = 128  # A browser opens six, and a process may usually have 1,024 open files.


class Connections:
    """At the limit, a newcomer takes the place of the client that has been silent for longest.

    To refuse newcomers instead would let stalled clients shut out a till or a health check.
    """

    def __init__(self) -> None:
        self._heard_s: dict[web.RequestHandler, float] = {}
        self._requests: dict[web.RequestHandler, web.Request] = {}

    def admit(self, server: web.Server) -> web.RequestHandler:
        """The protocol for a connection that has just been accepted."""
        asyncio.get_running_loop().call_soon(self._make_room, server)
        return server()

    @web.middleware
    async def watch(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._heard_s[request.protocol] = time.monotonic()
        self._requests[request.protocol] = request
        try:
            return await handler(request)
        finally:
            del self._requests[request.protocol]

    def _make_room(self, server: web.Server) -> None:
        transports, now_s = open_transports(server), time.monotonic()
        self._heard_s = {x: self._heard_s.get(x, now_s) for x in transports}
        if len(transports) >= MAX_CONNECTIONS:
            transports[min(transports, key=lambda x: (self._is_owed(x), self._heard_s[x]))].abort()

    def _is_owed(self, connection: web.RequestHandler) -> bool:
        """Whether its whole request has arrived, and it waits for our answer."""
        return connection in self._requests and self._requests[connection].content.is_eof()


def open_transports(server: web.Server) -> dict[web.RequestHandler, asyncio.Transport]:
    return {
        x: x.transport for x in server.connections if x.transport and not x.transport.is_closing()
    }
