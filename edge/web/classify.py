"""`POST /classify`, through which a till or a gate asks what the camera shows."""

import asyncio

from aiohttp import web

from edge.core.errors import BusyError, InputError, suggest
from edge.core.limits import MAX_REQUEST_BYTES, MAX_WAITING_REQUESTS
from edge.core.protocols import Classify
from edge.web.requests import read_body

PARAMETERS = ("camera", "key")


class ClassifyRoute:
    def __init__(self, classify: Classify) -> None:
        self._classify = classify
        self._uploads = asyncio.Semaphore(MAX_WAITING_REQUESTS)  # Each holds its body in memory.

    def add_to(self, app: web.Application) -> None:
        app.router.add_post("/classify", self._handle)

    async def _handle(self, request: web.Request) -> web.Response:
        for name in request.query:
            if name not in PARAMETERS:
                raise InputError(f"There is no parameter {name[:50]!r}.{suggest(name, PARAMETERS)}")
        picture = await self._picture(request) if request.body_exists else b""
        if not picture and request.content_type.startswith("image/"):
            raise InputError("The picture is empty.")
        key = request.query.get("key", request.headers.get("Idempotency-Key"))
        answer = self._classify(request.query.get("camera") or None, picture or None, key)
        event = await asyncio.shield(asyncio.wrap_future(answer))  # A repeat may share the answer.
        return web.json_response(event)

    async def _picture(self, request: web.Request) -> bytes:
        if self._uploads.locked():
            raise BusyError(f"{MAX_WAITING_REQUESTS} requests are waiting already.")
        async with self._uploads:
            return await read_body(request, MAX_REQUEST_BYTES)
