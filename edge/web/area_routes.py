"""`/areas`: the region that a camera watches, and the areas that it ignores."""

import asyncio

from aiohttp import web

from edge.core.errors import InputError, StaleError
from edge.core.messages import read_object
from edge.core.protocols import Areas
from edge.web.requests import read_body


class AreaRoutes:
    def __init__(self, areas: Areas | None, cameras: list[str]) -> None:
        self._areas, self._cameras = areas, cameras
        self._changing = asyncio.Lock()

    def add_to(self, app: web.Application) -> None:
        app.add_routes([web.get("/areas", self._get), web.put("/areas", self._put)])

    async def _get(self, request: web.Request) -> web.Response:
        areas, camera = self._watched(request)
        return web.json_response(areas.get(camera))

    async def _put(self, request: web.Request) -> web.Response:
        """`replaces` holds the `region`, the `ignore` or both, as the sender last saw them."""
        areas, camera = self._watched(request)
        changes = read_object(await read_body(request))
        seen = changes.pop("replaces", {})
        async with self._changing:
            present = areas.get(camera)
            if not isinstance(seen, dict) or seen.keys() - present.keys():
                raise InputError('"replaces" is what GET /areas gave.')
            if present | seen != present:
                raise StaleError("The areas have been changed elsewhere. Nothing was changed.")
            await asyncio.to_thread(areas.set, camera, changes)
            return web.json_response(areas.get(camera))

    def _watched(self, request: web.Request) -> tuple[Areas, str]:
        if self._areas is None:
            raise InputError("No camera is running.")
        if (camera := request.query.get("camera", self._cameras[0])) not in self._cameras:
            raise InputError(f"The cameras are {', '.join(self._cameras)}.")
        return self._areas, camera
