"""The addresses of the page itself, and of the run as it is now."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from edge.core.errors import InputError, NotFoundError
from edge.core.pictures import Region
from edge.core.records import CameraStatus, RunStatus
from edge.outputs.metrics import CONTENT_TYPE, Metrics
from edge.web.camera_view import CameraView
from edge.web.prior_history import DRAWN_CLASSES, SPANS_S

PAGE = Path(__file__).with_name("page")
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",  # No other site may embed the camera.
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Routes:
    labels: Sequence[str]
    views: Mapping[str, CameraView]
    regions: Mapping[str, Region]
    metrics: Metrics
    status: Callable[[], RunStatus]
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)  # It tells a page of a restart.

    def add_to(self, app: web.Application) -> None:
        for asset in PAGE.rglob("*"):
            if asset.suffix in CONTENT_TYPES:
                path = asset.relative_to(PAGE).as_posix().removesuffix("index.html")
                app.router.add_get(f"/{path}", _asset(asset))
        app.router.add_get("/status", self._status)
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/history", self._history)
        app.router.add_get("/picture.jpg", self._picture)
        app.router.add_get("/thumbnail.jpg", self._thumbnail)
        app.on_response_prepare.append(_add_headers)

    async def _status(self, _: web.Request) -> web.Response:
        status = self.status()
        facts = {
            "classes": len(self.labels),
            "run_id": self.run_id,
            "today": date.today().isoformat(),
        }
        cameras = [self._describe(camera) for camera in status.cameras]
        return web.json_response({**vars(status), **facts, "cameras": cameras})

    async def _health(self, _: web.Request) -> web.Response:
        status = self.status()
        absent = [camera.name for camera in status.cameras if not camera.connected]
        problems = [f"{name} is not connected" for name in absent]
        problems += [
            f"{c.name} has no usable view: {c.view_fault}" for c in status.cameras if c.view_fault
        ]
        if status.stalled:
            problems.append("the loop has stalled")
        problems += [f"the {name} is not being stored: {x}" for name, x in status.faults.items()]
        problems += status.notices
        is_blind = bool(absent) and len(absent) == len(status.cameras)
        ok = not (status.stalled or is_blind or status.faults)
        return web.json_response({"ok": ok, "problems": problems}, status=200 if ok else 503)

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=self.metrics.render(), headers={"Content-Type": CONTENT_TYPE})

    async def _history(self, request: web.Request) -> web.Response:
        name, span = self._camera(request), request.query.get("span", next(iter(SPANS_S)))
        if span not in SPANS_S:
            raise InputError(f"The span is one of {', '.join(SPANS_S)}.")
        camera = next(camera for camera in self.status().cameras if camera.name == name)
        labels = camera.classes.labels
        history = self.views[name].history
        return web.json_response(history.describe(span, time.monotonic(), camera.prior, labels))

    async def _picture(self, request: web.Request) -> web.Response:
        return _jpeg(self.views[self._camera(request)].picture(request.query.get("boxes") == "1"))

    async def _thumbnail(self, request: web.Request) -> web.Response:
        return _jpeg(self.views[self._camera(request)].thumbnail(request.query.get("id", "")))

    def _camera(self, request: web.Request) -> str:
        name = request.query.get("camera", next(iter(self.views), ""))
        if name not in self.views:
            raise NotFoundError(f"The cameras are: {', '.join(self.views) or 'none'}.")
        return name

    def _describe(self, camera: CameraStatus) -> dict[str, Any]:
        view = self.views[camera.name]
        return {
            **vars(camera),
            "classes": len(camera.classes.live),
            "tracker": asdict(camera.tracker),
            "prior": [
                {"index": index, "label": label, "share": share}
                for index, label, share in camera.likeliest(DRAWN_CLASSES)
            ],
            "region": astuple(self.regions[camera.name]),
            "picture_age_s": view.picture_age_s,
            "recent": view.recent(),
        }


def _asset(path: Path) -> Handler:
    text, content_type = path.read_text(encoding="utf-8"), CONTENT_TYPES[path.suffix]

    async def serve(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type)

    return serve


def _jpeg(body: bytes | None) -> web.Response:
    if body is None:
        raise NotFoundError("There is no such picture.")
    return web.Response(body=body, content_type="image/jpeg")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
