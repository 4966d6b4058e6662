"""Turns a camera's frames and decisions into the pictures of the annotated video."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ImageFont

from edge.core.pictures import Planes, Region
from edge.core.records import Event, Frame
from edge.outputs.drawing import CAPTION_PX, draw_boxes, draw_caption, outline, tag
from edge.video.scaling import Axis, resize

MIN_SIDE_PX, MAX_SIDE_PX = 480, 960  # wide enough for a caption, small enough to encode on a CPU
CAPTION_S = 2.0  # how long a decision stays up if no other follows
MAX_GAP_S = 1.0  # the last picture fills a gap this long; the rest of an outage is left out
TICK_OFFSET = 0.25  # keeps frames that fall right on a tick from rounding to either side of it
MAX_WAITING_EVENTS = 1000


@dataclass
class _WaitingFrame:
    """A frame at the video's size, waiting for its decisions."""

    index: int
    time_s: float
    picture: np.ndarray
    boxes: Mapping[str, Region]
    repeats: int


class Annotator:
    """One camera's frames, brought to a steady size and rate and joined with their decisions."""

    def __init__(self, region: Region, frames_per_s: int, font: ImageFont.FreeTypeFont) -> None:
        self.region, self._frames_per_s = region, frames_per_s
        self._font, self._caption_font = font, font.font_variant(size=CAPTION_PX)
        self._size: tuple[int, int] | None = None
        self._tick: int | None = None
        self._frames: deque[_WaitingFrame] = deque()
        self._tags: dict[str, str] = {}
        self._events: deque[Event] = deque(maxlen=MAX_WAITING_EVENTS)  # of the whole region
        self._captioned: Event | None = None
        self._caption_s = 0.0

    def add(self, frame: Frame) -> None:
        tick = int(frame.time_s * self._frames_per_s + TICK_OFFSET)
        due = 1 if frame.is_photo or self._tick is None else tick - self._tick
        if due > 0:
            self._tick = tick
            repeats = min(due, int(MAX_GAP_S * self._frames_per_s))
            picture = self._scaled(frame.part())
            self._frames.append(
                _WaitingFrame(frame.index, frame.time_s, picture, frame.boxes, repeats)
            )

    def decide(self, event: Event) -> None:
        if event.crop == self.region:
            self._events.append(event)
        if event.box != self.region:
            shown = {visit for waiting in self._frames for visit in waiting.boxes}
            self._tags = {visit: self._tags[visit] for visit in shown & self._tags.keys()}
            self._tags[event.id] = tag(event)

    def finished(self, keep: int) -> Iterator[np.ndarray]:
        """The pictures to write, of all but the newest `keep` frames."""
        while len(self._frames) > keep:
            waiting = self._frames.popleft()
            while self._events and self._events[0].frame.index <= waiting.index:
                self._captioned, self._caption_s = self._events.popleft(), waiting.time_s
            outline(waiting.picture, self.region)
            draw_boxes(waiting.picture, waiting.boxes, self._tags, self._font)
            picture = self._padded(waiting.picture)
            if self._captioned and waiting.time_s - self._caption_s <= CAPTION_S:
                draw_caption(picture, self._captioned, self._caption_font)
            yield from [picture] * waiting.repeats

    def _scaled(self, picture: Planes) -> np.ndarray:
        """A copy that fits the size that the first frame set."""
        height, width = picture.shape
        if self._size is None:
            scale = min(max(height, width, MIN_SIDE_PX), MAX_SIDE_PX) / max(height, width)
            # The codec halves the colour planes, so both sides must be even.
            self._size = max(2, round(height * scale / 2) * 2), max(2, round(width * scale / 2) * 2)
        scale = min(self._size[0] / height, self._size[1] / width)
        rows, columns = (Axis.whole(max(1, round(side * scale))) for side in picture.shape)
        return resize(picture, rows, columns, "bilinear")

    def _padded(self, picture: np.ndarray) -> np.ndarray:
        """With black bars, if its shape differs from the first frame's."""
        assert self._size is not None
        rows, columns = self._size[0] - picture.shape[0], self._size[1] - picture.shape[1]
        bars = rows // 2, rows - rows // 2, columns // 2, columns - columns // 2
        return cv2.copyMakeBorder(picture, *bars, cv2.BORDER_CONSTANT)
