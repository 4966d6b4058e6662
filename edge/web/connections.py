"""A limit on open connections, since the cameras and the history need open files too."""

import asyncio
import time
from weakref import WeakKeyDictionary

from aiohttp import web
from aiohttp.typedefs import Handler

MAX_CONNECTIONS = 128  # A browser opens six, and a process may usually have 1,024 open files.


class Connections:
    """At the limit, a newcomer takes the place of the client that has been silent for longest.

    To refuse newcomers instead would let stalled clients shut out a till or a health check.
    """

    def __init__(self) -> None:
        self._heard_s = WeakKeyDictionary[web.RequestHandler, float]()
        self._requests: dict[web.RequestHandler, web.Request] = {}

    def admit(self, server: web.Server) -> web.RequestHandler:
        """The protocol for a connection that has just been accepted."""
        asyncio.get_running_loop().call_soon(self._make_room)
        connection = server()
        self._heard_s[connection] = time.monotonic()
        return connection

    @web.middleware
    async def watch(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._heard_s[request.protocol] = time.monotonic()
        self._requests[request.protocol] = request
        try:
            return await handler(request)
        finally:
            del self._requests[request.protocol]

    def abort_all(self) -> None:
        """A polite close would wait for a stalled viewer."""
        for transport in self._open():
            transport.abort()

    def _make_room(self) -> None:
        if len(transports := self._open()) >= MAX_CONNECTIONS:
            transports[0].abort()

    def _open(self) -> list[asyncio.Transport]:
        """The longest silent come first, and those that wait for our answer come last."""
        ranked = sorted(self._heard_s, key=lambda x: (self._is_owed(x), self._heard_s[x]))
        return [x.transport for x in ranked if x.transport and not x.transport.is_closing()]

    def _is_owed(self, connection: web.RequestHandler) -> bool:
        return connection in self._requests and self._requests[connection].content.is_eof()
