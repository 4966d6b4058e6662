"""Who may see the camera, and who may teach it."""

import base64
import hashlib
import hmac
import os
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import SecretStr

from edge.config.outputs import is_loopback

ASK_FOR_TOKEN = "Give the token as the password, with any user name, or as a bearer token.\n"
ASK_FOR_LOOPBACK = "Without a token, this page answers only to localhost. Set web.token.\n"


def guard(token: SecretStr | None) -> Middleware:
    """Demands the token. Without one, it demands a loopback name in the address."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if token is None:
            # Any web site can point its own name at 127.0.0.1, and would then be let in.
            if not is_loopback(_host(request)):
                raise web.HTTPForbidden(text=ASK_FOR_LOOPBACK)
        elif not _same(_offered(request), os.fsencode(token.get_secret_value().strip())):
            challenge = {"WWW-Authenticate": 'Basic realm="edge", charset="UTF-8"'}
            if "X-Requested-With" in request.headers:  # the page says why, in place of a dialog
                challenge = {}
            raise web.HTTPUnauthorized(text=ASK_FOR_TOKEN, headers=challenge)
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
            raise web.HTTPForbidden(text="A page on another site cannot make changes here.\n")
        return await handler(request)

    return check


def _host(request: web.Request) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{request.host}").hostname or ""
    return ""


def _is_from_another_site(request: web.Request) -> bool:
    """A browser says where a request comes from, and adds a remembered token by itself."""
    if site := request.headers.get("Sec-Fetch-Site"):  # which a proxy that changes Host leaves true
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].casefold() != request.host.casefold()


def _offered(request: web.Request) -> bytes:
    """A program's bearer token, or the password that a browser asked its user for."""
    header = request.headers.get("Authorization", "").encode(errors="surrogateescape")
    scheme, _, value = header.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else b""


def _same(offered: bytes, token: bytes) -> bool:
    """Takes a time that depends on neither the token's letters nor its length."""
    return hmac.compare_digest(hashlib.sha256(offered).digest(), hashlib.sha256(token).digest())
