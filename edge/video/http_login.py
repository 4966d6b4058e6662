"""Logging in to an HTTP camera by the scheme that it asks for, and following its redirects."""

import logging
import re
from collections.abc import Generator

import httpx

from edge.core.address import redact
from edge.video.capture import CameraError

MAX_REDIRECTS = 10
CHALLENGE_START = re.compile(r"(?i),\s*(?=(?:basic|digest|bearer|ntlm|negotiate)(?:\s|,|$))")
ALGORITHM = re.compile(r'(?i)\balgorithm="?([\w-]+)')
KNOWN_ALGORITHM = re.compile(r"(?i)(MD5|SHA-256)(-sess)?")  # httpx lacks SHA-512-256.

Flow = Generator[httpx.Request, httpx.Response, None]


class Login(httpx.Auth):
    """Goes only to the host of `url`, only once that has asked for it, and as Digest if it can."""

    def __init__(self, url: httpx.URL) -> None:
        self._url = url
        self._scheme = httpx.Auth()  # This one adds nothing to a request.

    def covers(self, url: httpx.URL) -> bool:
        is_downgrade = self._url.scheme == "https" and url.scheme != "https"
        return bool(self._url.username) and url.host == self._url.host and not is_downgrade

    def auth_flow(self, request: httpx.Request) -> Flow:
        if not self.covers(request.url):
            yield request
            return
        response = yield next(self._scheme.auth_flow(request))
        if response.status_code != httpx.codes.UNAUTHORIZED:
            return
        login = self._url.username, self._url.password
        challenges = CHALLENGE_START.split(response.headers.get("WWW-Authenticate", ""))
        if digest := next(filter(_is_known_digest, challenges), None):
            self._scheme, response.headers["WWW-Authenticate"] = httpx.DigestAuth(*login), digest
            flow = self._scheme.auth_flow(request)
            next(flow)  # Its first request, with no login, is the one that was just answered.
            yield flow.send(response)
        elif not any(challenge.lower().startswith("basic") for challenge in challenges):
            raise CameraError("it asks for a login that is neither Basic nor a known Digest")
        elif not isinstance(self._scheme, httpx.BasicAuth):
            self._scheme = httpx.BasicAuth(*login)
            yield from self._scheme.auth_flow(request)


def get(client: httpx.Client, url: httpx.URL) -> httpx.Response:
    """The final answer, with its body unread. httpx's own redirects would not log in again."""
    for _ in range(MAX_REDIRECTS):
        request = client.build_request("GET", url.copy_with(userinfo=b""))
        response = client.send(request, stream=True)
        if response.next_request is None:
            return response
        response.close()
        url = response.next_request.url
    raise CameraError("it redirects without end")


def _is_known_digest(challenge: str) -> bool:
    named = ALGORITHM.search(challenge)
    is_known = named is None or KNOWN_ALGORITHM.fullmatch(named[1]) is not None
    return challenge.lower().startswith("digest ") and is_known


def _hide_addresses(record: logging.LogRecord) -> bool:
    """httpx logs each request's whole address, which a user's own program may be printing."""
    if isinstance(record.args, tuple):
        record.args = tuple(redact(str(x)) if isinstance(x, httpx.URL) else x for x in record.args)
    return True


logging.getLogger("httpx").addFilter(_hide_addresses)
