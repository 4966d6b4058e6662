"""Cameras that send JPEG pictures over HTTP: as one endless answer, or one for each request."""

import ssl
import time
from collections.abc import Generator, Iterable, Iterator
from http.client import HTTPException, HTTPResponse
from urllib import request
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

import cv2
import numpy as np

from edge.video.capture import READ_TIMEOUT_S, CameraError

REFUSED_LOGIN = "it refuses the login; check the user and the password"
NO_SUCH_PATH = "it has no stream at that path"
STATUSES = {401: REFUSED_LOGIN, 403: REFUSED_LOGIN, 404: NO_SUCH_PATH}
SNAPSHOT_EVERY_S = 0.2
CHUNK_BYTES = 2**16
MAX_PICTURE_BYTES = 32 * 2**20
START, END, SCAN = b"\xff\xd8\xff", b"\xff\xd9", 0xDA


def pictures(url: str, tls: ssl.SSLContext) -> Generator[np.ndarray | None, None, bool]:
    """Returns False at once if the answer is some other kind of video."""
    opener, address = _opener(url, tls)
    try:
        while True:
            asked_s, count = time.monotonic(), 0
            with opener.open(address, timeout=READ_TIMEOUT_S) as answer:
                kind, first = answer.headers.get_content_type(), answer.peek(len(START))
                if kind == "text/html" and not first.startswith(START):
                    raise CameraError("it answers with a web page; give the address of its stream")
                if not (
                    first.startswith((START, b"--")) or kind.startswith(("multipart/", "image/"))
                ):
                    return False
                for picture in _decoded(answer, is_png=kind == "image/png"):
                    count += 1
                    yield picture
            if not count:
                raise CameraError("it answers, but with no picture")
            if kind.startswith("multipart/"):
                return True
            time.sleep(max(asked_s + SNAPSHOT_EVERY_S - time.monotonic(), 0))
    except HTTPError as error:
        raise CameraError(
            STATUSES.get(error.code, f"it answers with status {error.code}")
        ) from None
    except HTTPException:
        raise CameraError("its answer broke off, or is not HTTP") from None


def split_jpegs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each JPEG in a stream of bytes. Small cameras get the framing wrong, so it is not read.

    >>> jpeg = START + b"\\xda\\x00\\x02..." + END
    >>> list(split_jpegs([b"--junk" + jpeg[:4], jpeg[4:] + jpeg])) == [jpeg, jpeg]
    True
    """
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while (start := held.find(START)) >= 0:
            del held[:start]
            if (scan := _past_headers(held)) > len(held) or (end := held.find(END, scan)) < 0:
                break
            restart = held.find(START, scan, end)
            if restart < 0:  # or else this one was cut short
                yield bytes(held[: end + len(END)])
            del held[: end if restart < 0 else restart]
        if len(held) > MAX_PICTURE_BYTES:
            raise CameraError("it sends data, but no JPEG pictures")


def _past_headers(jpeg: bytearray) -> int:
    """The headers may hold a whole thumbnail, with its own end marker."""
    at = 2
    while at + 4 <= len(jpeg) and jpeg[at] == 0xFF and jpeg[at + 1] != SCAN:
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
    return at if at + 4 <= len(jpeg) else len(jpeg) + 1


def _decoded(answer: HTTPResponse, is_png: bool) -> Iterator[np.ndarray | None]:
    chunks = iter(lambda: answer.read1(CHUNK_BYTES), b"")
    for file in [answer.read(MAX_PICTURE_BYTES) or b"\0"] if is_png else split_jpegs(chunks):
        yield cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)


def _opener(url: str, tls: ssl.SSLContext) -> tuple[request.OpenerDirector, str]:
    """With the login taken out of the address. It is sent only when the camera asks for it."""
    parts = urlsplit(url)
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    address = quote(address, safe="%!$&'()*+,;=:@/?[]")
    handlers: list[request.BaseHandler] = [request.HTTPSHandler(context=tls)]
    if parts.username:
        logins = request.HTTPPasswordMgrWithDefaultRealm()
        logins.add_password(None, address, unquote(parts.username), unquote(parts.password or ""))
        handlers += [request.HTTPDigestAuthHandler(logins), request.HTTPBasicAuthHandler(logins)]
    return request.build_opener(*handlers), address
