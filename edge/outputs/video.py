"""A video of each camera with the decisions drawn on it, under a size cap."""

import errno
import os
import re
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from edge.config.outputs import VideoConfig
from edge.core.losses import Losses
from edge.core.records import Event, Frame, Region
from edge.outputs.annotation import Annotator
from edge.outputs.capped import CappedFolder
from edge.outputs.drawing import load_font

# Unlike MP4, a Matroska file plays up to where a power cut ended it. Every OpenCV has this codec.
SUFFIX, CODEC = ".mkv", cv2.VideoWriter.fourcc(*"mp4v")
PARTS = 10  # to the cap, for each camera: the oldest footage goes a tenth at a time
DELAY_FRAMES = 48  # a frame waits for its decisions, which the gate holds for up to 3 s
MAX_UNFLUSHED_FRAMES = 20_000  # even black frames fill FFmpeg's buffer long before this


class AnnotatedVideo:
    """Writes `edge_<number>_<camera>.mkv`. Call it from one thread, as `ThreadedSink` does."""

    name = "video"

    def __init__(self, config: VideoConfig, regions: Mapping[str, Region]) -> None:
        font, self._regions = load_font(config.font), regions
        self._losses = Losses(f"video to {config.folder}")
        part_bytes = int(config.max_mb * 1e6 / (PARTS * len(regions)))
        # Files still being written are not counted, and each may overshoot its part.
        open_bytes = 2 * part_bytes * len(regions)
        folder = CappedFolder(config.folder, config.max_mb * 1e6 - open_bytes, _is_ours)
        self._annotators = {
            camera: Annotator(region, config.frames_per_s, font)
            for camera, region in regions.items()
        }
        self._files = {
            camera: _VideoParts(folder, camera, config.frames_per_s, part_bytes)
            for camera in regions
        }

    @property
    def lost(self) -> int:
        return self._losses.count

    def show(self, camera: str, frame: Frame) -> None:
        self._annotators[camera].region = self._regions[camera]
        self._annotators[camera].add(frame)
        self._write(camera, keep=DELAY_FRAMES)

    def send(self, event: Event) -> None:
        self._annotators[event.camera].decide(event)

    def close(self) -> None:
        for camera, file in self._files.items():
            self._write(camera, keep=0)
            file.close()

    def _write(self, camera: str, keep: int) -> None:
        for picture in self._annotators[camera].finished(keep):
            try:
                self._files[camera].write(picture)
            except OSError as error:
                self._losses.add(error)
            else:
                self._losses.delivered()


class _VideoParts:
    """One camera's open file, which gives way to a new one when it has reached its part."""

    def __init__(
        self, folder: CappedFolder, camera: str, frames_per_s: int, part_bytes: int
    ) -> None:
        self._folder, self._frames_per_s, self._part_bytes = folder, frames_per_s, part_bytes
        self._ending = re.sub(r"[^\w-]", "_", camera) + SUFFIX
        self._path = Path()
        self._size_bytes = self._unflushed = 0
        self._writer = cv2.VideoWriter()

    def write(self, picture: np.ndarray) -> None:
        # After one failed write FFmpeg fails for good, so a full disk has to be seen coming.
        if not self._usable():
            self._open(*picture.shape[:2])
        self._folder.check_space()
        written: object = self._writer.write(picture)  # OpenCV 4 returns None, whatever happened
        if written is False:
            self.close()
            raise OSError(errno.EIO, "the encoder could not write its file")

    def close(self) -> None:
        self._writer.release()

    def _usable(self) -> bool:
        """The file is open, still there, under its part of the cap, and growing."""
        if not self._writer.isOpened() or not self._path.exists():
            return False
        size_bytes = self._path.stat().st_size
        self._unflushed = self._unflushed + 1 if size_bytes == self._size_bytes else 0
        self._size_bytes = size_bytes
        return size_bytes < self._part_bytes and self._unflushed < MAX_UNFLUSHED_FRAMES

    def _open(self, height: int, width: int) -> None:
        self.close()
        self._unflushed = 0
        self._folder.recount()
        self._path = self._folder.new_path("", self._ending, 0)
        self._path.touch()  # fails with a reason, which OpenCV would not give
        arguments = cv2.CAP_FFMPEG, CODEC, self._frames_per_s, (width, height)
        folder = os.open(self._path.parent, os.O_RDONLY)  # a name that is not UTF-8 crashes OpenCV
        try:
            opened = self._writer.open(f"/dev/fd/{folder}/{self._path.name}", *arguments)
        finally:
            os.close(folder)
        if not opened:
            self._path.unlink(missing_ok=True)
            raise OSError(errno.ENOTSUP, "OpenCV cannot encode MPEG-4 video")


def _is_ours(subfolder: str, ending: str) -> bool:
    return not subfolder and ending.endswith(SUFFIX)
