"""A video of each camera with the decisions drawn on it, under a size cap."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from edge.config.outputs import VideoConfig
from edge.core.losses import Losses
from edge.core.pictures import Region
from edge.core.records import Event, Frame
from edge.outputs.annotation import Annotator
from edge.outputs.capped import CappedFolder
from edge.outputs.drawing import load_font

SUFFIX = ".mp4"
# In fragments, an MP4 file plays in a browser, and up to where a power cut ended it.
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25", "threads": "1"}
PARTS = 10  # to the cap, for each camera: the oldest footage goes a tenth at a time
DELAY_FRAMES = 48  # a frame waits for its decisions, which the gate holds for up to 3 s


class AnnotatedVideo:
    """Writes `edge_<number>_<camera>.mp4`. Call it from one thread, as `ThreadedSink` does."""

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
        self._path, self._size_bytes = Path(), 0
        self._file: av.container.OutputContainer | None = None

    def write(self, picture: np.ndarray) -> None:
        try:
            if (
                self._file is None
                or self._size_bytes >= self._part_bytes
                or not self._path.exists()
            ):
                self._open(*picture.shape[:2])
            self._folder.check_space()
            self._encode(av.VideoFrame.from_ndarray(picture, "bgr24"))
        except av.FFmpegError as error:
            self.close()  # after one failed write, FFmpeg fails for good
            raise OSError(error.errno, error.strerror) from error

    def close(self) -> None:
        if self._file:
            with suppress(av.FFmpegError), self._file:
                self._encode(None)
        self._file = None

    def _encode(self, frame: av.VideoFrame | None) -> None:
        assert self._file is not None
        for packet in self._file.streams.video[0].encode(frame):
            self._size_bytes += packet.size
            self._file.mux(packet)

    def _open(self, height: int, width: int) -> None:
        self.close()
        self._folder.recount()
        self._path, self._size_bytes = Path(self._folder.new_path("", self._ending, 0)), 0
        self._file = av.open(f"file:{self._path}", "w", "mp4", container_options=FRAGMENTED)
        stream = self._file.add_stream("libx264", self._frames_per_s, dict(ENCODER))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.codec_context.gop_size = 2 * self._frames_per_s


def _is_ours(subfolder: str, ending: str) -> bool:
    return not subfolder and ending.endswith((SUFFIX, ".mkv"))  # as the first release wrote them
