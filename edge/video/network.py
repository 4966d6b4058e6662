"""Cameras on the network, and the real cause when one gives no picture."""

import logging
import os
import re
import socket
import ssl
from collections.abc import Generator
from urllib.parse import urlsplit

import av
import numpy as np

from edge.core.address import escape_url, redact
from edge.core.errors import InputError, suggest
from edge.video import gstreamer
from edge.video.capture import (
    NO_ANSWER,
    NO_SUCH_PATH,
    OPEN_TIMEOUT_S,
    READ_TIMEOUT_S,
    CameraError,
    Pictures,
    RefusedLoginError,
    opencv_pictures,
)
from edge.video.decoding import Decoded, decode, video_stream
from edge.video.gpu_decoding import gpu_decoder

log = logging.getLogger(__name__)

PROBE_TIMEOUT_S = 2
PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443, "rtmp": 1935, "tcp": 0, "udp": 0}
ENCRYPTED = ("rtsps", "https")
STUDY_US = 500_000  # FFmpeg would otherwise study a stream for 5 s before giving a frame
SYSTEM_CERTIFICATES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
CAUSES: dict[type, str] = {
    av.HTTPNotFoundError: NO_SUCH_PATH,
    av.InvalidDataError: "it answers, but not with video",
    av.ExitError: NO_ANSWER,
    av.EOFError: "its stream ended",
}


class NetworkCamera:
    recovers = True

    def __init__(self, uri: str, verify_tls: bool = True) -> None:
        uri = re.sub(r"(?i)^udp://@?:", "udp://0.0.0.0:", uri)  # as VLC writes "this machine"
        self.name, self._url, self._verify_tls = redact(uri), escape_url(uri), verify_tls
        try:
            url = urlsplit(self._url)
            self._scheme, self._host, port = url.scheme, url.hostname, url.port
        except ValueError:
            raise InputError(f"The source {self.name} has an impossible host or port.") from None
        if self._scheme not in PORTS:
            hint = suggest(self._scheme, PORTS) or f" Those that can are {', '.join(PORTS)}."
            raise InputError(f"{self._scheme}:// streams cannot be read.{hint}")
        if not (port := port or PORTS[self._scheme]):
            raise InputError(
                f"The source {self.name} needs a port, as in {self._scheme}://HOST:8888."
            )
        self._port = port
        self.timed = self._scheme.startswith("rtsp")  # the others may have made-up times
        self._in_hardware_decoder = False

    def read(self) -> Pictures:
        try:
            if self._scheme.startswith("http"):
                from edge.video import http_camera  # httpx is slow to import.

                if other := (yield from http_camera.pictures(self._url, self._tls_context())):
                    yield from self._by_ffmpeg(other)
            elif not (self.timed and gstreamer.has_hardware_decoder()):
                yield from self._by_ffmpeg(self._url)
            elif not (yield from self._by_hardware()):
                yield from self._by_ffmpeg(self._url, is_fallback=True)
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            raise RefusedLoginError from None
        except (av.FFmpegError, OSError) as error:
            raise CameraError(self._cause(error)) from None

    def _by_hardware(self) -> Generator[np.ndarray, None, bool]:
        """Whether it gave a frame. While an earlier try is stuck, no other is made."""
        if self._in_hardware_decoder:
            return False
        if fault := self._unreachable():
            raise CameraError(fault)
        self._in_hardware_decoder = True
        try:
            pipeline = gstreamer.rtsp_pipeline(self._url, self._verify_tls)
            return (yield from opencv_pictures(gstreamer.open_pipeline(pipeline)))
        finally:
            self._in_hardware_decoder = False

    def _by_ffmpeg(self, url: str, is_fallback: bool = False) -> Pictures:
        options = {"rtsp_flags": "prefer_tcp", "analyzeduration": str(STUDY_US)}
        options |= {"overrun_nonfatal": "1", "tls_verify": str(int(self._verify_tls))}
        # The FFmpeg in PyAV's wheels does not know where this system keeps its certificates.
        paths = ssl.get_default_verify_paths()
        if authorities := paths.cafile or next(filter(os.path.isfile, SYSTEM_CERTIFICATES), None):
            options["ca_file"] = authorities
        timeouts = OPEN_TIMEOUT_S, READ_TIMEOUT_S
        with av.open(
            url, options=options, timeout=timeouts, metadata_errors="replace", hwaccel=gpu_decoder()
        ) as feed:
            if (stream := video_stream(feed)) is None:
                raise CameraError("its stream has no video")
            if is_fallback:
                log.warning(
                    "The hardware decoder did not take %s, so the CPU decodes it.", self.name
                )
            for picture in decode(feed, stream):  # with no frame threads, which hold frames back
                yield picture if isinstance(picture, Decoded) else None

    def _cause(self, error: Exception) -> str:
        """Never the error's own text, which quotes the address."""
        if isinstance(error, av.ExitError) and self._scheme == "udp":
            return "nothing is being sent to that address"
        if type(error) in CAUSES:
            return CAUSES[type(error)]
        if isinstance(error, TimeoutError):
            return NO_ANSWER
        if isinstance(error, ConnectionRefusedError):
            return "nothing answers at that address"
        # A probe would use up a plain TCP server that takes one client.
        found = None if self._scheme in ("tcp", "udp") else self._unreachable()
        detail = getattr(error, "strerror", None) or type(error).__name__
        return found or f"the connection failed ({detail})"

    def _unreachable(self) -> str | None:
        try:
            with socket.create_connection((self._host, self._port), PROBE_TIMEOUT_S) as connection:
                if self._scheme in ENCRYPTED:
                    self._tls_context().wrap_socket(connection, server_hostname=self._host).close()
        except (socket.gaierror, UnicodeError):
            return "its host name is not known"
        except ssl.SSLCertVerificationError as error:
            return (
                f"its certificate is not trusted ({error.verify_message.rstrip('.')}). For a "
                "camera's own self-signed one, give --no-verify-tls, or set verify_tls to off"
            )
        except ssl.SSLError:
            return f"it does not speak TLS on that port; try {self._scheme.removesuffix('s')}://"
        except OSError:
            return "nothing answers at that address"
        return None

    def _tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if not self._verify_tls:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
