"""Cameras that send JPEG pictures over HTTP: as one endless answer, or one for each request."""

import ssl
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain

import cv2
import httpx
import numpy as np

from edge.video import http_login
from edge.video.capture import (
    NO_ANSWER,
    NO_SUCH_PATH,
    READ_TIMEOUT_S,
    CameraError,
    RefusedLoginError,
)

SNAPSHOT_EVERY_S = 0.2
MAX_PICTURE_BYTES = 32 * 2**20
START, END, SCAN = b"\xff\xd8\xff", b"\xff\xd9", 0xDA
# A small camera serves one connection at a time, and drops an idle one without notice.
HEADERS = {"Connection": "close", "Accept-Encoding": "identity"}


def pictures(address: str, tls: ssl.SSLContext) -> Generator[np.ndarray | None, None, str | None]:
    """If the answer is some other kind of video, returns its address at once."""
    url = httpx.URL(address)
    login = http_login.Login(url)
    try:
        with httpx.Client(
            auth=login, headers=HEADERS, verify=tls, timeout=READ_TIMEOUT_S
        ) as client:
            while True:
                asked_s = time.monotonic()
                with closing(http_login.get(client, url)) as answer:
                    _check_status(answer)
                    kind = answer.headers.get("Content-Type", "").lower()
                    if not (yield from _pictures_in(answer.iter_bytes(), kind)):
                        userinfo = url.userinfo if login.covers(answer.url) else b""
                        return str(answer.url.copy_with(userinfo=userinfo))
                if kind.startswith("multipart/"):
                    return None
                time.sleep(max(asked_s + SNAPSHOT_EVERY_S - time.monotonic(), 0))
    except httpx.TimeoutException:
        raise CameraError(NO_ANSWER) from None
    except httpx.ConnectError:
        raise ConnectionError from None  # The caller finds out why.
    except httpx.HTTPError:
        raise CameraError("its answer broke off, or is not HTTP") from None


def _check_status(answer: httpx.Response) -> None:
    if answer.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        raise RefusedLoginError
    if answer.status_code == httpx.codes.NOT_FOUND:
        raise CameraError(NO_SUCH_PATH)
    if not answer.is_success:
        raise CameraError(f"it answers with status {answer.status_code}")


def _pictures_in(chunks: Iterator[bytes], kind: str) -> Generator[np.ndarray | None, None, bool]:
    """Returns False at once if the body is some other kind of video."""
    first = next(chunks, b"")
    if kind.startswith("text/html") and not first.startswith(START):
        raise CameraError("it answers with a web page; give the address of its stream")
    if not (first.startswith((START, b"--")) or kind.startswith(("multipart/", "image/"))):
        return False
    split = _whole_file if kind.startswith("image/png") else split_jpegs
    gave_any = False
    for file in split(chain([first], chunks)):
        gave_any = True
        yield cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
    if not gave_any:
        raise CameraError("it answers, but with no picture")
    return True


def _whole_file(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) > MAX_PICTURE_BYTES:
            raise CameraError(f"its picture is over {MAX_PICTURE_BYTES >> 20} MiB")
    if held:
        yield bytes(held)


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
