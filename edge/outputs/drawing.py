"""Draws boxes and their labels on a picture, for the video, the page and snapshots."""

import os
from collections.abc import Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge.core.errors import InputError
from edge.core.pictures import Region
from edge.core.records import Event

# OpenCV 4 draws only ASCII. This font covers Latin, Greek, Cyrillic, Hebrew and Arabic.
# Importing matplotlib for it would slow every run's start, and write to the user's home folder.
DEFAULT_FONT = "mpl-data/fonts/ttf/DejaVuSans.ttf"
CAPTION_PX, TAG_PX = 20, 14  # the letters in a picture's corner, and above a box
MAX_LABEL_LETTERS = 40
KEPT_STRIPS = 32  # A text is drawn again only while its box is in view.
REGION_BGR = (150, 220, 60)
BOX_BGR, UNDECIDED_BGR = (60, 220, 255), (200, 200, 200)
CHANGED_BGR = (80, 200, 255)


def load_font(path: Path | None = None, size_px: int = TAG_PX) -> ImageFont.FreeTypeFont:
    if path is None and (matplotlib := find_spec("matplotlib")):
        path = Path(str(matplotlib.origin)).parent / DEFAULT_FONT
    try:
        return ImageFont.truetype(os.fsencode(str(path)), size_px)
    except OSError as error:
        raise InputError(f"Cannot read {path} as a TrueType or OpenType font.") from error


def tag(event: Event) -> str:
    if event.is_unknown:
        return "unknown"
    return f"{_short(event.label or 'unsure')} {event.confidence:.0%}"


def draw_caption(picture: np.ndarray, event: Event, font: ImageFont.FreeTypeFont) -> None:
    """The decision in the top left corner, with the raw label too if the prior changed it."""
    if event.is_changed and event.raw_label:
        strip = _strip(f"{tag(event)}  (raw: {_short(event.raw_label)})", font, CHANGED_BGR)
    else:
        strip = _strip(tag(event), font)
    _stamp(picture, strip, 0, 0)


def draw_boxes(
    picture: np.ndarray,
    boxes: Mapping[str, Region],
    tags: Mapping[str, str],
    font: ImageFont.FreeTypeFont,
) -> None:
    """Both are keyed by the event's id. A box that has no tag yet is grey."""
    for visit, box in boxes.items():
        outline(picture, box, BOX_BGR if visit in tags else UNDECIDED_BGR)
    for visit in boxes.keys() & tags.keys():
        rows, columns = boxes[visit].pixels(*picture.shape[:2])
        strip = _strip(tags[visit], font)
        left = min(columns.start, picture.shape[1] - strip.shape[1])
        _stamp(picture, strip, max(rows.start - strip.shape[0], 0), max(left, 0))


def outline(picture: np.ndarray, box: Region, colour: tuple[int, int, int] = REGION_BGR) -> None:
    if box != Region():
        rows, columns = box.pixels(*picture.shape[:2])
        corners = (columns.start, rows.start), (columns.stop - 1, rows.stop - 1)
        cv2.rectangle(picture, *corners, colour, 2)


@lru_cache(KEPT_STRIPS)
def _strip(
    text: str, font: ImageFont.FreeTypeFont, colour: tuple[int, int, int] = (255, 255, 255)
) -> np.ndarray:
    padding = round(font.size / 3)
    size = round(font.getlength(text)) + 2 * padding, round(font.size) + 2 * padding
    strip = Image.new("RGB", size)  # holds BGR, which is all the same to Pillow
    ImageDraw.Draw(strip).text((padding, size[1] / 2), text, colour, font, "lm")
    return np.asarray(strip)


def _stamp(picture: np.ndarray, strip: np.ndarray, top: int, left: int) -> None:
    """Lay the strip over a darkened part of the picture, as far as it fits."""
    part = picture[top : top + strip.shape[0], left : left + strip.shape[1]]
    part //= 4
    np.maximum(part, strip[: part.shape[0], : part.shape[1]], out=part)


def _short(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= MAX_LABEL_LETTERS else f"{line[: MAX_LABEL_LETTERS - 1]}…"
