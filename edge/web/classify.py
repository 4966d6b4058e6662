"""`POST /classify`, through which a till or a gate asks what the camera shows."""

import asyncio

from aiohttp import web

from edge.core.errors import BusyError, EdgeError, InputError, NotFoundError, suggest
from edge.core.limits import MAX_REQUEST_BYTES, MAX_WAITING_REQUESTS
from edge.core.protocols import Classify

STATUSES = {NotFoundError: 404, InputError: 400, BusyError: 429, EdgeError: 503}
PARAMETERS = ("camera", "key")


class ClassifyRoute:
    def __init__(self, classify: Classify) -> None:
        self._classify = classify
        self._open = 0  # Each open request may hold a body in memory.

    def add_to(self, app: web.Application) -> None:
        app.router.add_post("/classify", self._handle)

    async def _handle(self, request: web.Request) -> web.Response:
        self._open += 1
        try:
            return web.json_response(await self._answer(request))
        except web.HTTPRequestEntityTooLarge:
            fault = f"The picture is over the limit of {MAX_REQUEST_BYTES:,} bytes."
            return web.json_response({"error": fault}, status=413)
        except EdgeError as error:
            status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
            return web.json_response({"error": str(error)}, status=status)
        finally:
            self._open -= 1

    async def _answer(self, request: web.Request) -> dict[str, object]:
        for name in request.query:
            if name not in PARAMETERS:
                raise InputError(f"There is no parameter {name[:50]!r}.{suggest(name, PARAMETERS)}")
        if (request.content_length or 0) > MAX_REQUEST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, request.content_length or 0)
        if self._open > MAX_WAITING_REQUESTS:
            raise BusyError(f"{MAX_WAITING_REQUESTS} requests are waiting already.")
        picture = await request.clone(client_max_size=MAX_REQUEST_BYTES + 1).read()
        if not picture and request.content_type.startswith("image/"):
            raise InputError("The picture is empty.")
        key = request.query.get("key", request.headers.get("Idempotency-Key"))
        answer = self._classify(request.query.get("camera") or None, picture or None, key)
        return await asyncio.shield(asyncio.wrap_future(answer))  # A repeat may share the answer.
