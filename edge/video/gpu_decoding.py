"""Decoding on a desktop GPU's NVDEC. A Jetson's decoder is reached through GStreamer instead."""

import logging
from functools import cache
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

log = logging.getLogger(__name__)

DESKTOP_DRIVER = Path("/dev/nvidiactl")
JETSON_RELEASE = Path("/etc/nv_tegra_release")
MIN_GPU_PIXELS = 1280 * 720  # A CPU decodes a smaller frame in less time than its download takes.
# An earlier one drops a frame's rotation, colour space and key-frame mark as it downloads it.
OLDEST_PYAV = 18


@cache
def gpu_decoder() -> HWAccel | None:
    """The `hwaccel` for `av.open`. A stream that NVDEC cannot decode is left to the CPU."""
    if not DESKTOP_DRIVER.exists() or JETSON_RELEASE.exists():
        return None
    if int(av.__version__.split(".")[0]) < OLDEST_PYAV or "cuda" not in hwdevices_available():
        log.info("The CPU decodes video, because the GPU needs PyAV %d with NVDEC.", OLDEST_PYAV)
        return None
    decoder = HWAccel("cuda", allow_software_fallback=True)
    try:
        av.CodecContext.create("h264", "r", decoder)
    except (av.FFmpegError, NotImplementedError) as error:
        log.info("The CPU decodes video, because the GPU's decoder did not open (%s).", error)
        return None
    return decoder
