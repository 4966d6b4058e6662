"""The addresses through which the history is read and taught. docs/history.md lists them."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from edge.core.errors import InputError, suggest
from edge.core.lessons import clean_label
from edge.core.messages import read_object
from edge.core.protocols import Areas
from edge.store.history import Filter, History, HistoryUnavailableError, UnknownEventError, queries
from edge.web.suggestions import Suggestions

DEFAULT_EVENTS, MAX_EVENTS = 100, 1_000
FILTER_KEYS = ("camera", "label", "since", "until")
STATUSES = {UnknownEventError: 404, InputError: 400, HistoryUnavailableError: 503}

Query = Mapping[str, str]


class EventRoutes:
    """Each answer is worked out on another thread, so that a slow one holds up no picture."""

    def __init__(self, history: History, areas: Areas | None, cameras: list[str]) -> None:
        self._history, self._areas, self._cameras = history, areas, cameras
        self._suggestions = Suggestions(history)

    def add_to(self, app: web.Application) -> None:
        answers: list[tuple[Callable[..., web.RouteDef], str, Callable[..., Any]]] = [
            (web.get, "/events", self._events),
            (web.get, "/events/{id}", self._event),
            (web.get, "/events/{id}/picture.jpg", self._picture),
            (web.get, "/events/{id}/similar", self._similar),
            (web.put, "/events/{id}/label", self._teach),
            (web.delete, "/events/{id}/label", self._withdraw),
            (web.get, "/counts", self._counts),
            (web.get, "/names", self._names),
            (web.get, "/areas", self._get_areas),
            (web.put, "/areas", self._set_areas),
        ]
        app.add_routes(route(path, self._handler(answer)) for route, path, answer in answers)

    def _handler(self, answer: Callable[..., Any]) -> Handler:
        def work(request: web.Request, body: bytes) -> Any:
            self._history.flush()
            fields = [read_object(body)] if request.method == "PUT" else []
            return answer(request.query, *request.match_info.values(), *fields)

        async def handle(request: web.Request) -> web.Response:
            try:
                result = await asyncio.to_thread(work, request, await request.read())
            except (InputError, HistoryUnavailableError) as error:
                status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
                return web.json_response({"error": str(error)}, status=status)
            return result if isinstance(result, web.Response) else web.json_response(result)

        return handle

    def _events(self, query: Query) -> dict[str, Any]:
        chosen = self._filter(query, "limit", "cursor", "queue", "suggestions")
        events, cursor = queries.page(self._history, chosen, _limit(query), query.get("cursor", ""))
        return {"events": self._suggested(events, query), "cursor": cursor}

    def _event(self, query: Query, event_id: str) -> dict[str, Any]:
        return self._suggested([queries.one(self._history, event_id)], query)[0]

    def _picture(self, _: Query, event_id: str) -> web.Response:
        if jpeg := queries.picture(self._history, event_id):
            return web.Response(body=jpeg, content_type="image/jpeg")
        return web.json_response({"error": "Its picture has made room for newer ones."}, status=404)

    def _similar(self, query: Query, event_id: str) -> dict[str, Any]:
        events = queries.similar(self._history, event_id, _limit(query))
        return {"events": self._suggested(events, query), "cursor": None}

    def _teach(self, _: Query, event_id: str, body: dict[str, Any]) -> dict[str, Any]:
        self._history.teach(event_id, clean_label(body.get("label")))
        return queries.one(self._history, event_id)

    def _withdraw(self, _: Query, event_id: str) -> dict[str, Any]:
        self._history.teach(event_id, None)
        return queries.one(self._history, event_id)

    def _counts(self, query: Query) -> dict[str, Any]:
        return queries.counts(self._history, self._filter(query, "by"), query.get("by") or "day")

    def _names(self, _: Query) -> dict[str, Any]:
        names = self._history.model.names
        classes = [names.unique_name(index) for index in range(len(names.labels))]
        return queries.names(self._history) | {"classes": classes}

    def _get_areas(self, query: Query) -> dict[str, Any]:
        areas, camera = self._watched(query)
        return areas.get(camera)

    def _set_areas(self, query: Query, body: dict[str, Any]) -> dict[str, Any]:
        areas, camera = self._watched(query)
        areas.set(camera, body)
        return areas.get(camera)

    def _watched(self, query: Query) -> tuple[Areas, str]:
        if self._areas is None:
            raise InputError("No camera is running.")
        if (camera := query.get("camera", self._cameras[0])) not in self._cameras:
            raise InputError(f"The cameras are {', '.join(self._cameras)}.")
        return self._areas, camera

    def _filter(self, query: Query, *other_keys: str) -> Filter:
        known = (*FILTER_KEYS, *other_keys)
        for key in query.keys() - set(known):
            if hint := suggest(key, known):  # others may be there to get past a cache
                raise InputError(f"There is no parameter {key!r}.{hint}")
        texts = {key: query.get(key) for key in FILTER_KEYS}
        return Filter.typed(self._history, query.get("queue") == "1", **texts)

    def _suggested(self, events: list[dict[str, Any]], query: Query) -> list[dict[str, Any]]:
        """During a run they cost a second copy of the learner, so they must be asked for."""
        if query.get("suggestions") == "1" or not self._cameras:
            self._suggestions.add_to(events)
        return events


def _limit(query: Query) -> int:
    text = query.get("limit") or str(DEFAULT_EVENTS)
    if not (text.isascii() and text.isdigit() and len(text) < 19 and int(text)):
        raise InputError(f"The limit is a whole number above 0, not {text[:20]!r}.")
    return min(int(text), MAX_EVENTS)
