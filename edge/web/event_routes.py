"""The addresses through which the history is read and changed."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from edge.core.errors import InputError, NotFoundError, suggest
from edge.core.lessons import clean_label
from edge.core.messages import read_object
from edge.recorder import Recorder
from edge.store.history import Filter, classes, counts, exports, filters, namings, queries
from edge.store.history.namings import Name, Whatever
from edge.web.requests import read_body

DEFAULT_EVENTS, MAX_EVENTS = 100, 1_000
LINES_A_WRITE = 1_000

Query = Mapping[str, str]
Fields = dict[str, Any]
Scope = Callable[[], AbstractContextManager[object]]


class EventRoutes:
    """Each answer is worked out on another thread, so that a slow one holds up no picture."""

    def __init__(self, recorder: Recorder, on_delete: Callable[[str], None]) -> None:
        self._recorder, self._history = recorder, recorder.history
        self._on_delete = on_delete

    def add_to(self, app: web.Application) -> None:
        reading, changing = self._recorder.reading, self._recorder.changing
        answers: list[tuple[Callable[..., web.RouteDef], str, Scope, Callable[..., Any]]] = [
            (web.get, "/events", reading, self._events),
            (web.get, "/events.csv", reading, self._events_csv),
            (web.get, "/events/{id}", reading, self._event),
            (web.get, "/events/{id}/picture.jpg", nullcontext, self._picture),
            (web.get, "/events/{id}/similar", reading, self._similar),
            (web.get, "/counts", reading, self._counts),
            (web.get, "/counts.csv", reading, self._counts_csv),
            (web.get, "/names", reading, self._names),
            (web.get, "/classes", reading, self._classes),
            (web.put, "/events/{id}/label", changing, self._teach),
            (web.delete, "/events/{id}/label", changing, self._withdraw),
            (web.delete, "/events/{id}", changing, self._delete),
            (web.post, "/namings", changing, self._name_many),
            (web.post, "/namings/undo", changing, self._undo),
            (web.post, "/classes/{action:rename|retire|restore}", changing, self._change_class),
        ]
        app.add_routes(
            route(path, _handler(scope, answer)) for route, path, scope, answer in answers
        )

    def _events(self, query: Query) -> Fields:
        if "ids" in query:
            return {"events": list(self._still_stored(query["ids"].split(","))), "cursor": None}
        chosen = self._filter(query, "limit", "cursor", "suggestions", "total")
        events, cursor = queries.page(self._history, chosen, _limit(query), query.get("cursor", ""))
        answer: Fields = {"events": events, "cursor": cursor}
        if query.get("total") == "1":
            answer["total"], answer["through"] = counts.total(self._history, chosen)
        return answer

    def _still_stored(self, ids: list[str]) -> Iterator[Fields]:
        for event_id in ids:
            with suppress(NotFoundError):
                yield queries.one(self._history, event_id)

    def _events_csv(self, query: Query) -> Iterator[str]:
        return exports.events_csv(self._history, self._filter(query))

    def _event(self, _: Query, event_id: str) -> Fields:
        return queries.one(self._history, event_id)

    def _picture(self, _: Query, event_id: str) -> web.Response:
        self._recorder.flush()
        if jpeg := queries.picture(self._history, event_id):
            return web.Response(body=jpeg, content_type="image/jpeg")
        raise NotFoundError("Its picture has made room for newer ones.")

    def _similar(self, query: Query, event_id: str) -> Fields:
        return {"events": queries.similar(self._history, event_id, _limit(query)), "cursor": None}

    def _counts(self, query: Query) -> Fields:
        return counts.counts(self._history, self._filter(query, "by"), query.get("by") or "day")

    def _counts_csv(self, query: Query) -> Iterator[str]:
        return exports.counts_csv(
            self._history, self._filter(query, "by"), query.get("by") or "day"
        )

    def _names(self, _: Query) -> Fields:
        return counts.overview(self._history)

    def _classes(self, _: Query) -> Fields:
        return {"classes": classes.listing(self._history)}

    def _teach(self, _: Query, event_id: str, body: Fields) -> Fields:
        label = clean_label(body.get("label"))
        namings.name(self._history, [Name(event_id, label, _replaced(body))])
        return queries.one(self._history, event_id)

    def _withdraw(self, _: Query, event_id: str) -> Fields:
        namings.teach(self._history, event_id, None)
        return queries.one(self._history, event_id)

    def _delete(self, _: Query, event_id: str) -> Fields:
        namings.delete(self._history, [event_id])
        self._on_delete(event_id)
        return {"id": event_id, "deleted": True}

    def _name_many(self, query: Query, body: Fields) -> Fields:
        """The events are listed in the body, or else they are all that match the query's filter."""
        if "names" in body:
            return namings.name(self._history, _names_in(body))._asdict()
        if ("label" in body) == (body.get("confirm") is True):
            raise InputError('Give "names", "label" or "confirm": true.')
        label = clean_label(body["label"]) if "label" in body else None
        shown = _whole_number(body, "total"), _whole_number(body, "through")
        return namings.name_all(self._history, self._filter(query), label, *shown)._asdict()

    def _undo(self, _: Query, body: Fields) -> Fields:
        return namings.undo(self._history, _whole_number(body, "revision"))._asdict()

    def _change_class(self, _: Query, action: str, body: Fields) -> Fields:
        if action == "rename":
            names, may_merge = (body.get("old"), body.get("new")), body.get("merge") is not False
            old, new, merged = classes.rename(self._history, *names, may_merge)
            return {"old": old, "new": new, "merged": merged}
        is_retired = action == "retire"
        name = classes.set_retired(self._history, body.get("name"), is_retired)
        return {"name": name, "retired": is_retired}

    def _filter(self, query: Query, *other_keys: str) -> Filter:
        known = (*filters.KEYS, *other_keys)
        for key in query.keys() - set(known):
            if hint := suggest(key, known):  # Others may be there to get past a cache.
                raise InputError(f"There is no parameter {key!r}.{hint}")
        return Filter.typed(self._history, query)


def _handler(scope: Scope, answer: Callable[..., Any]) -> Handler:
    def work(request: web.Request, body: bytes) -> Any:
        fields = [read_object(body)] if request.method in ("PUT", "POST") else []
        with scope():
            return answer(request.query, *request.match_info.values(), *fields)

    async def handle(request: web.Request) -> web.StreamResponse:
        result = await asyncio.to_thread(work, request, await read_body(request))
        if isinstance(result, Iterator):
            return _download(request.path.lstrip("/"), result)
        if isinstance(result, web.Response):
            return result
        # A year's counts are tens of thousands of rows, and none holds itself.
        text = json.dumps(result, check_circular=False, separators=(",", ":"))
        return web.json_response(text=text)

    return handle


def _download(name: str, lines: Iterator[str]) -> web.Response:
    async def body() -> AsyncIterator[bytes]:
        yield "\ufeff".encode()  # Excel needs this mark to read UTF-8.
        while text := await asyncio.to_thread("".join, islice(lines, LINES_A_WRITE)):
            yield text.encode(errors="replace")

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(body=body(), headers=headers, content_type="text/csv", charset="utf-8")


def _names_in(body: Fields) -> list[Name]:
    listed = body["names"]
    if not isinstance(listed, list) or not all(
        isinstance(x, dict) and isinstance(x.get("id"), str) and "label" in x for x in listed
    ):
        raise InputError('"names" is a list of {"id": "EVENT ID", "label": "robin"}.')
    return [Name(each["id"], each["label"], _replaced(each)) for each in listed]


def _replaced(fields: Fields) -> str | Whatever | None:
    replaces = fields.get("replaces", Whatever.ANY)
    if not isinstance(replaces, str | Whatever | None):
        raise InputError('"replaces" is the name that the event has, or null.')
    return replaces


def _whole_number(body: Fields, key: str) -> int:
    if type(number := body.get(key)) is not int or not 0 <= number < 2**62:
        raise InputError(f"{key!r} is a whole number that an earlier answer gave.")
    return number


def _limit(query: Query) -> int:
    text = query.get("limit") or str(DEFAULT_EVENTS)
    if not (text.isascii() and text.isdigit() and len(text) < 19 and int(text)):
        raise InputError(f"The limit is a whole number above 0, not {text[:20]!r}.")
    return min(int(text), MAX_EVENTS)
