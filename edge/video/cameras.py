"""How each kind of camera is opened, and what to tell the user when it will not open."""

import os
import re
import sys
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from edge.core.address import kind_of, redact
from edge.core.errors import InputError
from edge.video import gstreamer
from edge.video.capture import (
    CameraError,
    CaptureDevice,
    Pictures,
    RefusedLoginError,
    opencv_pictures,
)
from edge.video.network import NetworkCamera
from edge.video.options import Options

CSI_ADVICE = (
    "check its cable, that it has this size and rate, and that nvargus-daemon is running. A new "
    "camera must first be enabled with `sudo /opt/nvidia/jetson-io/jetson-io.py`, and a reboot"
)


def camera_at(uri: str, verify_tls: bool = True) -> CaptureDevice:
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
            url = gstreamer.URL.search(uri)
            behind = NetworkCamera(url[2], verify_tls) if url else None
            return PipelineCamera(redact(uri), gstreamer.users_pipeline(uri), advice, behind)
        case _:
            return NetworkCamera(uri, verify_tls)


def _csi_camera(uri: str) -> CaptureDevice:
    parts = re.fullmatch(r"(?i)csi://([0-9]{1,2})/?(?:\?(.*))?", uri)
    if parts is None:
        raise InputError(f"A CSI camera is written csi://0 or csi://1, not {redact(uri)}.")
    pipeline = gstreamer.csi_pipeline(int(parts[1]), Options.parse(parts[2] or "", can_flip=True))
    gstreamer.require("A CSI camera")
    return PipelineCamera(f"csi://{parts[1]}", pipeline, CSI_ADVICE, recovers=False)


@dataclass
class PipelineCamera:
    name: str
    pipeline: str = field(repr=False)
    advice: str
    behind: NetworkCamera | None = None  # This is the camera whose address is in the pipeline.
    recovers: bool = True
    timed: bool = False

    def read(self) -> Pictures:
        if (yield from opencv_pictures(gstreamer.open_pipeline(self.pipeline))):
            return
        if self.behind and _refuses_login(self.behind):  # GStreamer does not say why it failed.
            raise RefusedLoginError(f"check the user and the password, or {self.advice}")
        raise CameraError(f"GStreamer gets no picture from it; {self.advice}")


def _refuses_login(camera: NetworkCamera) -> bool:
    try:
        with closing(camera.read()) as pictures:
            next(pictures, None)
    except CameraError as error:
        return isinstance(error, RefusedLoginError)
    return False


class UsbCamera:
    timed, recovers = False, True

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

    def read(self) -> Pictures:
        backend = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        capture = cv2.VideoCapture(self._device, backend)
        if self._options.width and self._options.height:
            # Uncompressed, USB 2 carries 720p at only 10 frames a second.
            capture.set(cv2.CAP_PROP_FOURCC, int.from_bytes(b"MJPG", "little"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._options.width)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._options.height)
        if self._options.fps:
            capture.set(cv2.CAP_PROP_FPS, self._options.fps)
        if not (yield from opencv_pictures(capture)):
            raise CameraError(self._diagnose())

    def _diagnose(self) -> str:
        """OpenCV does not say why it failed."""
        if not Path(self.name).exists():
            return "it is not plugged in"
        if not os.access(self.name, os.R_OK | os.W_OK):
            return "permission is denied; add this user to the group `video`"
        return "another program is using it, or it is a device that gives no pictures"
