"""The photos that an event was made from, for as long as they lie where they were read."""

import asyncio
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from aiohttp import web

from edge.core.errors import InputError, NotFoundError
from edge.core.pictures import Planes
from edge.outputs.pictures import to_jpeg
from edge.recorder import Recorder
from edge.store.history import queries
from edge.video.dates import taken_at
from edge.video.files import is_photo
from edge.video.photos import read_photo
from edge.video.scaling import within

LARGE_PX, SMALL_PX = 2560, 240  # These bound the longer side.
QUALITY = 88
SAME_TIME_S = 0.002  # An event's time is rounded to a millisecond.


class OriginalsRoute:
    """A request names an event and a position among its files, and never a path."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._decoding = asyncio.Lock()  # One photo can take hundreds of megabytes.

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/events/{id}/originals/{position:[0-9]{1,6}}.jpg", self._handle)

    async def _handle(self, request: web.Request) -> web.Response:
        event_id, position = request.match_info["id"], int(request.match_info["position"])
        side_px = SMALL_PX if request.query.get("small") == "1" else LARGE_PX
        async with self._decoding:
            if request.transport is None:  # The viewer went on to another event while it waited.
                raise web.HTTPRequestTimeout
            jpeg = await asyncio.to_thread(self._jpeg, event_id, position, side_px)
        return web.Response(body=jpeg, content_type="image/jpeg")

    def _jpeg(self, event_id: str, position: int, side_px: int) -> bytes:
        self._recorder.flush()
        event = queries.as_announced(self._recorder.history, event_id)
        paths = queries.originals(self._recorder.history, event_id)
        if position >= len(paths) or not is_photo(paths[position]):
            raise NotFoundError("The event has no photo at that position.")
        with suppress(InputError, OSError):
            if _are_unchanged(event, paths):
                picture = read_photo(paths[position], side_px // 2)
                return to_jpeg(within(Planes.of(picture), side_px), QUALITY)
        raise NotFoundError("The photo is no longer where it was read.")


def _are_unchanged(event: dict[str, Any], paths: list[Path]) -> bool:
    """The next card is often mounted in the same place, with other photos of the same names.

    An event's `time` is when its `file` was modified, and `taken_at` is the first file's date.
    """
    names = event.get("files") or [event["file"]]
    shown = paths[names.index(event["file"])]
    if shown.exists() and abs(shown.stat().st_mtime - event["time"]) < SAME_TIME_S:
        return True
    return "taken_at" in event and taken_at(paths[0]) == datetime.fromisoformat(event["taken_at"])
