"""What a source's address means, and how to show it without its password."""

import re
from itertools import takewhile
from typing import Literal
from urllib.parse import quote

from edge.core.errors import InputError

Kind = Literal["path", "usb", "csi", "stream", "pipeline"]

HIDDEN = "***"
_SCHEME = r"[A-Za-z][A-Za-z0-9+]*"
_HOST = r"(?:[\w.-]+|\[[\w:.%]+\])(?::[0-9]{1,5})?"
# People paste passwords as they are, so "@", "#", "?" and "/" do not end the login. It ends at
# the first "@" that a host follows, with any later "@" inside the value of a parameter.
_URL = re.compile(
    rf"(?P<scheme>{_SCHEME})://(?:(?!{_HOST}/)(?P<login>.*?)@)??"
    rf"(?P<host>{_HOST})(?P<rest>(?:[/?][^@]*(?:=.*)?)?)",
    re.DOTALL,
)
_URL_WITH_AT_IN_PATH = re.compile(
    rf"(?P<scheme>{_SCHEME})://(?:(?P<login>[^/]*)@)?(?P<host>{_HOST})(?P<rest>/.*)"
)
_NEEDS_ESCAPING = r"[#\s]|%(?![0-9A-Fa-f]{2})"
# Any other part of a stream's path may be a token, as on UniFi's cameras, and is hidden.
_PLAIN_PART = re.compile(
    r"(?i)(?:(?:main|sub|live|stream(?:ing)?|video|channels?|ch|cam(?:era)?|snapshot|preview|media"
    r"|profile|h26[45]|mjpe?g|jpe?g|cgi|sdp|[-_.])|(?<![0-9])[0-9]{1,3}){0,6}"
)
_HOST_IN_PATH = r"(?:^|/)(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[\w.-]*[a-z.][\w.-]*:[0-9]{2,5})/"


def kind_of(uri: str) -> Kind:
    """
    >>> [kind_of(uri) for uri in ("0", "csi://0", "rtsp://cam/1", "v4l2src ! appsink", "a.mp4")]
    ['usb', 'csi', 'stream', 'pipeline', 'path']
    """
    text = uri.strip().lower()
    if re.fullmatch(r"csi:[^@]*", text):
        return "csi"
    if re.match(r"[0-9]+($|\?)|/dev/(video[0-9]|v4l/)|v4l2:[^@]*$", text):
        return "usb"
    # A mistyped URL is still no path, since a path is shown whole in messages.
    if re.match(rf"[\"']?(?:{_SCHEME}:?//|(?:rtsp|http)s?:|[^/\s:]+:\S*@)", text):
        return "stream"
    if re.match(r"[a-z0-9_]+(src|bin3?)\b(\s+[\w-]+\s*=|\s*!)|.*!\s*appsink\b", text, re.DOTALL):
        return "pipeline"
    return "path"


def is_path(uri: str) -> bool:
    """Whether `uri` names a video file, a photo or a folder."""
    return kind_of(uri) == "path"


def redact(uri: str) -> str:
    """`uri` with everything that could be a password or a token left out.

    >>> redact("rtsp://admin:p@ss#1%@10.0.0.7:554/main?token=abc")
    'rtsp://***@10.0.0.7:554/main?***'
    >>> redact("rtsps://10.0.0.1:7441/5nPr7RCmueGTKMP7?enableSrtp")
    'rtsps://10.0.0.1:7441/***'
    >>> redact("rtspsrc location=rtsp://10.0.0.7 user-pw=abc ! decodebin ! appsink")
    'rtspsrc ***'
    """
    kind = kind_of(uri)
    if kind == "pipeline":
        element = re.split(r"\W", uri.strip())[0]
        return f"{element} {HIDDEN}"
    if kind != "stream":  # it may be a URL without its scheme
        return re.sub(
            rf"(?is)((?:pass\w{{0,6}}|pwd?|token|key)=|{_HOST_IN_PATH}).*", rf"\1{HIDDEN}", uri
        )
    url = _split(uri)
    if url is None or "@" in url["rest"]:  # what looks like the host may be part of a password
        scheme = re.match(rf"{_SCHEME}://", uri.strip())
        return f"{scheme[0] if scheme else ''}{HIDDEN}"
    login = f"{HIDDEN}@" if url["login"] else ""
    return f"{url['scheme']}://{login}{url['host']}{_plain_start(url['rest'])}"


def _plain_start(rest: str) -> str:
    """A path and query, up to the first part that is not plainly the name of a stream."""
    path, has_query, _ = rest.partition("?")
    parts = path.split("/")
    plain = list(takewhile(_PLAIN_PART.fullmatch, parts))
    if len(plain) < len(parts):
        return "/".join([*plain, HIDDEN])
    return f"{path}?{HIDDEN}" if has_query else path


def escape_url(uri: str) -> str:
    """A stream's URL as FFmpeg and GStreamer need it, whether typed raw or percent-encoded.

    >>> escape_url("RTSP://admin:p@ss#1%@cam/main?key=a#b")
    'rtsp://admin:p%40ss%231%25@cam/main?key=a%23b'
    >>> escape_url(_) == _
    True
    """
    url = _split(uri)
    if url is None:
        raise InputError(
            f"The source {redact(uri)} is not a URL of the form rtsp://USER:PASSWORD@HOST/PATH."
        )
    login = ""
    if url["login"]:
        parts = url["login"].split(":", 1)
        login = ":".join(_escape(part, raw=rf"[@/?]|{_NEEDS_ESCAPING}") for part in parts) + "@"
    rest = re.sub(r"(?<==)[^&]+", lambda value: _escape(value[0], _NEEDS_ESCAPING), url["rest"])
    return f"{url['scheme'].lower()}://{login}{url['host']}{rest}"


def _split(uri: str) -> re.Match[str] | None:
    return _URL.fullmatch(uri.strip()) or _URL_WITH_AT_IN_PATH.fullmatch(uri.strip())


def _escape(text: str, raw: str) -> str:
    """Text in which `raw` is found was not percent-encoded, so each "%" in it is literal."""
    return quote(text, safe="" if re.search(raw, text) else "%!$&'()*+,;=:@/?")
