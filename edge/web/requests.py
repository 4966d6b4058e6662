"""What all routes share: reading a body within limits, and turning an error into its status."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from edge.core.errors import BusyError, EdgeError, InputError, NotFoundError, StaleError
from edge.core.messages import MAX_MESSAGE_BYTES

BODY_WAIT_S = 30.0  # A photo of 3 MB arrives in this time at 1 Mbit/s.


class SlowBodyError(InputError):
    """The client stopped sending."""


class LargeBodyError(InputError):
    """The body is past a stated limit."""


# An error has the status of the first of these that it is an instance of.
STATUSES = {
    NotFoundError: 404,
    SlowBodyError: 408,
    StaleError: 409,
    LargeBodyError: 413,
    InputError: 400,
    BusyError: 429,
    EdgeError: 503,
}


@web.middleware
async def refuse_on_error(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except EdgeError as error:
        status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
        return web.json_response({"error": str(error)}, status=status)


async def read_body(request: web.Request, max_bytes: int = MAX_MESSAGE_BYTES) -> bytes:
    too_large = LargeBodyError(f"The body is over the limit of {max_bytes:,} bytes.")
    if (request.content_length or 0) > max_bytes:
        raise too_large
    try:
        reading = request.clone(client_max_size=max_bytes + 1).read()
        return await asyncio.wait_for(reading, BODY_WAIT_S)
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (asyncio.TimeoutError, ConnectionError, RuntimeError):
        # aiohttp raises RuntimeError if the connection closed before the reading began.
        raise SlowBodyError(f"The body did not arrive within {BODY_WAIT_S:g} s.") from None
