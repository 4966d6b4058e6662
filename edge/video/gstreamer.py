"""GStreamer pipelines. Those with NVIDIA's elements have not been run on a Jetson."""

import platform
import re

import cv2

from edge.core.address import escape_url
from edge.core.errors import InputError
from edge.video.capture import READ_TIMEOUT_S
from edge.video.options import Options

# A mode that both common sensors (IMX219 and IMX477) can give.
CSI_WIDTH, CSI_HEIGHT, CSI_FPS = 1920, 1080, 30
RTSP_BUFFER_MS = 200  # rtspsrc would hold each frame for 2 s
# The converter cannot write three channels, so the CPU drops the fourth.
TO_BGR = (
    "video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR"
    " ! appsink drop=true max-buffers=1 sync=false"
)
URL = re.compile(
    r"""(?i)(?<==)(["']?)((?:rtsp|http)s?://\S+?)\1(?=\s|$)"""
)  # as a property's value


def available() -> bool:
    return cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)


def has_hardware_decoder() -> bool:
    return "tegra" in platform.release() and available()


def require(what: str) -> None:
    if not available():
        raise InputError(
            f"{what} needs GStreamer, which this OpenCV ({cv2.__version__}) was built without."
            " On a Jetson, uninstall pip's opencv packages, so that JetPack's own is used."
        )


def open_pipeline(pipeline: str) -> cv2.VideoCapture:
    """With no time-outs, on which JetPack 6's OpenCV 4.8 fails. The watchdog stands in for them."""
    return cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER)


def csi_pipeline(sensor: int, options: Options) -> str:
    width, height = options.width or CSI_WIDTH, options.height or CSI_HEIGHT
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),"
        f"width={width},height={height},framerate={options.fps or CSI_FPS}/1"
        f" ! nvvidconv flip-method={options.flip_method} ! {TO_BGR}"
    )


def rtsp_pipeline(escaped_url: str, verify_tls: bool = True) -> str:
    """On a Jetson, decodebin picks the hardware decoder for H.264, H.265 and Motion JPEG."""
    return (
        f"rtspsrc location={_quoted(escaped_url)} protocols=tcp latency={RTSP_BUFFER_MS}"
        f" tcp-timeout={READ_TIMEOUT_S * 10**6}{'' if verify_tls else ' tls-validation-flags=0'}"
        f" ! application/x-rtp,media=video ! decodebin ! nvvidconv ! {TO_BGR}"
    )


def users_pipeline(text: str) -> str:
    """The pipeline as typed, but for the passwords in its URLs, which are escaped."""
    if not re.search(r"!\s*appsink\b", text):
        raise InputError(
            "A GStreamer pipeline must end in `videoconvert ! video/x-raw,format=BGR ! appsink`."
        )
    return URL.sub(lambda url: _quoted(escape_url(url[2])), text.strip())


def _quoted(value: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
