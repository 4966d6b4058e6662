"""When a photo or a video was taken, by whatever its camera wrote into it or into its name."""

import re
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import Any, NamedTuple

from av.container import InputContainer
from PIL.ExifTags import Base as Tag

from edge.video.photos import read_header

EXIF_TIMES = (
    (Tag.DateTimeOriginal, Tag.OffsetTimeOriginal),
    (Tag.DateTimeDigitized, Tag.OffsetTimeDigitized),
    (Tag.DateTime, Tag.OffsetTime),
)
EXIF_NOTES = (Tag.MakerNote, Tag.UserComment, Tag.ImageDescription)
EXIF_DEVICE = (Tag.Make, Tag.Model, Tag.BodySerialNumber)
VIDEO_KEYS = ("com.apple.quicktime.creationdate", "creation_time", "date")
VIDEO_FORMS = ("%Y-%m-%dT%H:%M:%S.%f%z", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S")
VIDEO_HEADER_BYTES = 2**16
HEADER_DATE = re.compile(rb"[0-9]{4}[-/:.][0-9]{2}[-/:.][0-9]{2}[ T/]+[0-9]{2}:[0-9]{2}:[0-9]{2}")
# Reconyx's notes are known by their first bytes. Each has its date at an offset, in a layout of
# `struct`, with the fields in this order. ExifTool documents them.
RECONYX_NOTES = {
    b"\x01\xf1": (0x16, "6H", "second minute hour month day year"),
    b"RECONYXUF\0": (0x3B, "5BH", "second minute hour day month year"),
    b"RECONYXH2\0": (0x3E, "6H", "second minute hour day month year"),
}
# The year must come first, since 03-05-2026 could be in March or in May.
WRITTEN_DATE = re.compile(
    r"(?<![0-9])(?P<year>(?:19|20)[0-9]{2})[-_.:/]?(?P<month>[01][0-9])[-_.:/]?"
    r"(?P<day>[0-3][0-9])(?:[-_.:/ T]{0,3}| at )(?P<hour>[0-2][0-9]|(?<= )[0-9])[-_.:h]?"
    r"(?P<minute>[0-5][0-9])[-_.:m]?(?P<second>[0-5][0-9])(?:\s?(?P<half>[AP]M)\b)?"
)


class Capture(NamedTuple):
    """What a file says of its own making. `taken_at` has no offset if the camera gave none."""

    taken_at: datetime | None = None
    is_standard: bool = False  # The date stands in the field that the file's format has for it.
    device: tuple[str, ...] = ()  # These are the camera's make, model and serial number.


def taken_at(path: Path) -> datetime | None:
    return photo_capture(path).taken_at


def photo_capture(path: Path) -> Capture:
    exif = read_header(path).exif
    device = tuple(str(exif[tag]) for tag in EXIF_DEVICE if tag in exif)
    if moment := _from_exif(exif):
        return Capture(moment, True, device)
    notes = [exif.get(tag, "") for tag in EXIF_NOTES]
    return Capture(_from_reconyx(notes[0]) or _from_text([*notes, _name(path)]), False, device)


def video_capture(path: Path, container: InputContainer) -> Capture:
    """A phone's date has its own offset. An MP4 file's is in UTC, and an AVI file's has none."""
    for key in VIDEO_KEYS:
        for form in VIDEO_FORMS:
            with suppress(ValueError):
                if moment := _if_set(datetime.strptime(container.metadata.get(key, ""), form)):
                    return Capture(moment, is_standard=True)
    header = b""
    if path.is_file():  # Makers put a date in chunks of their own, which FFmpeg passes over.
        with suppress(OSError), path.open("rb") as file:
            header = file.read(VIDEO_HEADER_BYTES)
    tags = [text for part in (container, *container.streams) for text in part.metadata.values()]
    return Capture(_from_text([*tags, *HEADER_DATE.findall(header), _name(path)]))


def seconds(moment: datetime, zone: tzinfo = timezone.utc) -> float:
    """The moment on a scale that the computer's own time zone does not change."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def _name(path: Path) -> str:
    """Some recorders name the folder after the day, and the file after the time."""
    is_time = re.fullmatch(r"[0-9]{2}[-_.:h][0-9]{2}[-_.:m][0-9]{2}(\D.*)?", path.stem)
    return f"{path.parent.name}/{path.stem}" if is_time else path.stem


def _from_exif(exif: Mapping[int, Any]) -> datetime | None:
    for time_tag, offset_tag in EXIF_TIMES:
        digits = re.findall(r"[0-9]+", str(exif.get(time_tag, "")))[:6]
        offset = re.match(r"[+-](?:[01][0-9]|2[0-3]):[0-9]{2}", str(exif.get(offset_tag, "")))
        with suppress(ValueError):  # A clock that was never set writes zeros.
            moment = datetime.strptime(" ".join(digits), "%Y %m %d %H %M %S").isoformat()
            return _if_set(datetime.fromisoformat(moment + offset[0] if offset else moment))
    return None


def _from_reconyx(note: object) -> datetime | None:
    for start, (offset, layout, fields) in RECONYX_NOTES.items():
        if isinstance(note, bytes) and note.startswith(start):
            for byte_order in "<>":  # Some firmware swaps the bytes of the date alone.
                with suppress(ValueError, struct.error):
                    values = struct.unpack_from(byte_order + layout, note, offset)
                    return _if_set(datetime(**dict(zip(fields.split(), values, strict=True))))
    return None


def _from_text(texts: Iterable[object]) -> datetime | None:
    """The first whole date and time that is written in any of `texts`.

    >>> str(_from_text(["IMG_0001", "PXL_20260503_061240123"]))
    '2026-05-03 06:12:40'
    """
    for text in texts:
        text = text.decode("latin-1") if isinstance(text, bytes) else str(text)
        for found in WRITTEN_DATE.finditer(text):
            year, month, day, hour, minute, second = map(
                int, found.group("year", "month", "day", "hour", "minute", "second")
            )
            if found["half"]:
                hour = hour % 12 + (12 if found["half"] == "PM" else 0)
            with suppress(ValueError):
                if moment := _if_set(datetime(year, month, day, hour, minute, second)):
                    return moment
    return None


def _if_set(moment: datetime) -> datetime | None:
    """A clock that was never set gives 1904 or 1970."""
    return moment if 1970 < moment.year < 9000 else None
