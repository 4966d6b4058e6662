"""How each kind of camera is opened, and what to tell the user when it will not open."""

import logging
import os
import re
import socket
import sys
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import cv2

from edge.core.errors import InputError, suggest
from edge.video import gstreamer
from edge.video.address import escape_url, kind_of, redact
from edge.video.options import Options

log = logging.getLogger(__name__)

OPEN_TIMEOUT_S = 10  # FFmpeg studies a stream for up to 5 s, after waiting for a key frame
READ_TIMEOUT_S = 5  # longer than the slowest camera's frame, or a Wi-Fi hiccup
PROBE_TIMEOUT_S = 1
TIMEOUTS = [
    *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 1000 * OPEN_TIMEOUT_S),
    *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, 1000 * READ_TIMEOUT_S),
]
# Each further decoding thread holds back one frame, and hands it over when the camera is gone.
ONE_THREAD = [cv2.CAP_PROP_N_THREADS, 1]
PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443, "rtmp": 1935}


class CaptureDevice(Protocol):
    name: str  # safe to show
    timed: bool  # its frames carry the times at which they were taken, and can queue up

    def open(self) -> cv2.VideoCapture: ...

    def diagnose(self) -> str:
        """Why `open` may have failed, which OpenCV does not say."""


def camera_at(uri: str) -> CaptureDevice:
    """Checks the address, and touches no device."""
    if re.search(r"[\ud800-\udfff]", uri):  # such bytes crash OpenCV
        raise InputError("The source's address is not valid UTF-8. Percent-encode it.")
    uri = uri.strip()
    if uri.lower().startswith("file://"):
        raise InputError("Give a file or a folder by its path, without file://.")
    match kind_of(uri):
        case "usb":
            return UsbCamera(uri)
        case "csi":
            return _csi_camera(uri)
        case "pipeline":
            gstreamer.require("A pipeline")
            advice = "try the pipeline in gst-launch-1.0, with fakesink for appsink"
            return PipelineCamera(redact(uri), gstreamer.users_pipeline(uri), advice)
        case _:
            return NetworkCamera(uri)


def _csi_camera(uri: str) -> CaptureDevice:
    parts = re.fullmatch(r"(?i)csi://([0-9]{1,2})/?(?:\?(.*))?", uri)
    if parts is None:
        raise InputError(f"A CSI camera is written csi://0 or csi://1, not {redact(uri)}.")
    pipeline = gstreamer.csi_pipeline(int(parts[1]), Options.parse(parts[2] or "", can_flip=True))
    gstreamer.require("A CSI camera")
    advice = "check its cable, that it has this size and rate, and that nvargus-daemon is running"
    return PipelineCamera(f"csi://{parts[1]}", pipeline, advice)


class PipelineCamera:
    timed = False

    def __init__(self, name: str, pipeline: str, advice: str) -> None:
        self.name, self._pipeline, self._advice = name, pipeline, advice

    def open(self) -> cv2.VideoCapture:
        return cv2.VideoCapture(self._pipeline, cv2.CAP_GSTREAMER, TIMEOUTS)

    def diagnose(self) -> str:
        return f"GStreamer cannot start it; {self._advice}"


class UsbCamera:
    timed = False

    def __init__(self, uri: str) -> None:
        parts = re.fullmatch(r"(?i)(?:v4l2://)?(?:([0-9]{1,3})|(/dev/[^?]+))(?:\?(.*))?", uri)
        if parts is None:
            raise InputError(
                f"A USB camera is written 0 or /dev/video0, not {redact(uri)}."
                " If that is a folder, put ./ before it."
            )
        self._device = parts[2] or int(parts[1])
        self._options = Options.parse(parts[3] or "", can_flip=False)
        self.name = parts[2] or f"/dev/video{self._device}"

    def open(self) -> cv2.VideoCapture:
        backend = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        capture = cv2.VideoCapture(self._device, backend)
        if self._options.width and self._options.height:
            # Uncompressed, USB 2 carries 720p at only 10 frames a second.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._options.width)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._options.height)
        if self._options.fps:
            capture.set(cv2.CAP_PROP_FPS, self._options.fps)
        return capture

    def diagnose(self) -> str:
        if not Path(self.name).exists():
            return "it is not plugged in"
        if not os.access(self.name, os.R_OK | os.W_OK):
            return "permission is denied; add this user to the group `video`"
        return "another program is using it, or it is a device that gives no pictures"


class NetworkCamera:
    def __init__(self, uri: str) -> None:
        self.name, self._url = redact(uri), escape_url(uri)
        try:
            url = urlsplit(self._url)
            self._scheme, self._host, self._port = url.scheme, url.hostname, url.port
        except ValueError:
            raise InputError(f"The source {self.name} has an impossible host or port.") from None
        if self._scheme not in PORTS:
            hint = suggest(self._scheme, PORTS) or f" Those that can are {', '.join(PORTS)}."
            raise InputError(f"{self._scheme}:// streams cannot be read.{hint}")
        self.timed = self._scheme.startswith("rtsp")  # Motion JPEG over HTTP has no times

    def open(self) -> cv2.VideoCapture:
        hardware = self.timed and gstreamer.has_hardware_decoder()
        if hardware:
            pipeline = gstreamer.rtsp_pipeline(self._url)
            if (capture := cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, TIMEOUTS)).isOpened():
                return capture
        # The backend is named, since OpenCV's search of all of them prints the URL.
        capture = cv2.VideoCapture(self._url, cv2.CAP_FFMPEG, TIMEOUTS + ONE_THREAD)
        if hardware and capture.isOpened():
            log.warning("The hardware decoder did not take %s, so the CPU decodes it.", self.name)
        return capture

    def diagnose(self) -> str:
        address = (self._host, self._port or PORTS[self._scheme])
        try:
            socket.create_connection(address, PROBE_TIMEOUT_S).close()
        except (socket.gaierror, UnicodeError):
            return "its host name is not known"
        except OSError:
            return "nothing answers at that address"
        return "it answers but gives no video; check the user, the password and the path"
