"""Turns a camera's frames and decisions into the pictures of the annotated video."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge.core.errors import InputError
from edge.core.records import Event, Frame, Region

# OpenCV 4 draws only ASCII. This font covers Latin, Greek, Cyrillic, Hebrew and Arabic.
# Importing matplotlib for it would slow every run's start, and write to the user's home folder.
DEFAULT_FONT = "mpl-data/fonts/ttf/DejaVuSans.ttf"
FONT_PX = 20
PADDING_PX = 8
MAX_LABEL_LETTERS = 40
REGION_BGR = (150, 220, 60)
CHANGED_BGR = (80, 200, 255)

MIN_SIDE_PX, MAX_SIDE_PX = 480, 960  # wide enough for a caption, small enough to encode on a CPU
CAPTION_S = 2.0  # how long a decision stays up if no other follows
MAX_GAP_S = 1.0  # the last picture fills a gap this long; the rest of an outage is left out
TICK_OFFSET = 0.25  # keeps frames that fall right on a tick from rounding to either side of it
MAX_WAITING_EVENTS = 1000


def load_font(path: Path | None) -> ImageFont.FreeTypeFont:
    if path is None and (matplotlib := find_spec("matplotlib")):
        path = Path(str(matplotlib.origin)).parent / DEFAULT_FONT
    try:
        return ImageFont.truetype(os.fsencode(str(path)), FONT_PX)
    except OSError as error:
        raise InputError(f"Cannot read {path} as a TrueType or OpenType font.") from error


@dataclass
class _WaitingFrame:
    """A frame at the video's size, waiting for its decision."""

    index: int
    time_s: float
    picture: np.ndarray
    repeats: int


class Annotator:
    """One camera's frames, brought to a steady size and rate and joined with their decisions."""

    def __init__(self, region: Region, frames_per_s: int, font: ImageFont.FreeTypeFont) -> None:
        self._region, self._frames_per_s, self._font = region, frames_per_s, font
        self._size: tuple[int, int] | None = None
        self._tick: int | None = None
        self._frames: deque[_WaitingFrame] = deque()
        self._events: deque[Event] = deque(maxlen=MAX_WAITING_EVENTS)
        self._caption: np.ndarray | None = None
        self._caption_s = 0.0

    def add(self, frame: Frame) -> None:
        tick = int(frame.time_s * self._frames_per_s + TICK_OFFSET)
        due = 1 if frame.file or self._tick is None else tick - self._tick
        if due > 0:
            self._tick = tick
            repeats = min(due, int(MAX_GAP_S * self._frames_per_s))
            self._frames.append(
                _WaitingFrame(frame.index, frame.time_s, self._fit(frame.picture), repeats)
            )

    def decide(self, event: Event) -> None:
        self._events.append(event)

    def finished(self, keep: int) -> Iterator[np.ndarray]:
        """The pictures to write, of all but the newest `keep` frames."""
        while len(self._frames) > keep:
            waiting = self._frames.popleft()
            event = None
            while self._events and self._events[0].frame.index <= waiting.index:
                event = self._events.popleft()
            if event:
                self._caption, self._caption_s = _caption(event, self._font), waiting.time_s
            if self._caption is not None and waiting.time_s - self._caption_s <= CAPTION_S:
                _stamp(waiting.picture, self._caption)
            yield from [waiting.picture] * waiting.repeats

    def _fit(self, picture: np.ndarray) -> np.ndarray:
        """A copy at the size that the first frame set, with black bars if its shape differs."""
        height, width = picture.shape[:2]
        if self._size is None:
            scale = min(max(height, width, MIN_SIDE_PX), MAX_SIDE_PX) / max(height, width)
            # The codec halves the colour planes, so both sides must be even.
            self._size = max(2, round(height * scale / 2) * 2), max(2, round(width * scale / 2) * 2)
        scale = min(self._size[0] / height, self._size[1] / width)
        fitted = cv2.resize(picture, (max(1, round(width * scale)), max(1, round(height * scale))))
        _outline(fitted, self._region)
        rows, columns = self._size[0] - fitted.shape[0], self._size[1] - fitted.shape[1]
        bars = rows // 2, rows - rows // 2, columns // 2, columns - columns // 2
        return cv2.copyMakeBorder(fitted, *bars, cv2.BORDER_CONSTANT)


def _caption(event: Event, font: ImageFont.FreeTypeFont) -> np.ndarray:
    """The decision as a strip of picture, with the raw label too if the prior changed it."""
    text = f"{_short(event.label or 'unsure')} {event.confidence:.0%}"
    changed = event.index is not None and event.index != event.raw_index
    if changed:
        text += f"  (raw: {_short(event.raw_label)})"
    size = (round(font.getlength(text)) + 2 * PADDING_PX, FONT_PX + 2 * PADDING_PX)
    strip = Image.new("RGB", size)  # holds BGR, which is all the same to Pillow
    colour = CHANGED_BGR if changed else "white"
    ImageDraw.Draw(strip).text((PADDING_PX, size[1] / 2), text, colour, font, "lm")
    return np.asarray(strip)


def _outline(picture: np.ndarray, region: Region) -> None:
    if region != Region():
        rows, columns = region.pixels(*picture.shape[:2])
        corners = (columns.start, rows.start), (columns.stop - 1, rows.stop - 1)
        cv2.rectangle(picture, *corners, REGION_BGR, 2)


def _stamp(picture: np.ndarray, caption: np.ndarray) -> None:
    """Lay the caption over the top left corner, as far as it fits."""
    corner = picture[: caption.shape[0], : caption.shape[1]]
    corner //= 4
    np.maximum(corner, caption[: corner.shape[0], : corner.shape[1]], out=corner)


def _short(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= MAX_LABEL_LETTERS else f"{line[: MAX_LABEL_LETTERS - 1]}…"
