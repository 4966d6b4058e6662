"""Finding photos, and reading them as they look in a viewer."""

import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from edge.core.errors import InputError
from edge.core.limits import MAX_PICTURE_PIXELS

# HEIC is listed though it cannot be read, so that a phone's photos are not passed over in silence.
SUFFIX = re.compile(r"\.(avif|bmp|gif|hei[cf]|jfif|jpe?g|p[gp]m|png|tiff?|webp)", re.IGNORECASE)
VIDEO_SUFFIX = re.compile(r"\.(3gp|asf|avi|h26[45]|m2?ts|m4v|mkv|mov|mp4|mpe?g|ts|webm|wmv)", re.I)
# Not all that Pillow knows: it would hand a PostScript file to another program.
FORMATS = [
    name
    for name in ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
    if name in Image.registered_extensions().values()
]
# What disks, memory cards and network drives keep for themselves: thumbnails and deleted photos.
HOUSEKEEPING = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir", "#recycle"}
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error)  # as Pillow shows it
EXIF_TIMES = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
    (ExifTags.Base.DateTime, ExifTags.Base.OffsetTime),
)

# Pillow warns of odd metadata, and of sizes that are within our own limit.
warnings.filterwarnings("ignore", module=r"PIL\.")


def is_photo(path: Path) -> bool:
    return bool(SUFFIX.fullmatch(path.suffix))


def is_video(path: Path) -> bool:
    return bool(VIDEO_SUFFIX.fullmatch(path.suffix))


def list_photos(folder: str | Path) -> list[Path]:
    return list(filter(is_photo, list_files(folder)))


def list_files(folder: str | Path) -> list[Path]:
    """The files in `folder` and below it, in name order, without hidden files or folders."""
    try:
        return list(_walk(Path(folder), above=frozenset()))
    except OSError as error:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from None


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in HOUSEKEEPING:
            continue
        path = folder / entry.name
        if path.is_dir():  # a broken link is not, and is skipped as a damaged photo is
            yield from _walk(path, above | {real})
        else:
            yield path


def taken_at(path: Path) -> datetime | None:
    """From the photo's EXIF. It has no offset if the camera gave none."""
    with suppress(*DAMAGE, Image.DecompressionBombError):
        if path.is_fifo():
            return None
        with Image.open(path, formats=FORMATS) as image:
            # Pillow would decode a whole PNG to look for EXIF after its pixels.
            exif = image.getexif() if image.format != "PNG" or "exif" in image.info else None
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)} if exif else {}
        for time_tag, offset_tag in EXIF_TIMES:
            digits = re.findall(r"[0-9]+", str(tags.get(time_tag, "")))[:6]
            offset = re.match(r"[+-][0-9]{2}:[0-9]{2}", str(tags.get(offset_tag, "")))
            with suppress(ValueError):  # a clock that was never set writes zeros
                moment = datetime.strptime(" ".join(digits), "%Y %m %d %H %M %S")
                moment = datetime.fromisoformat(moment.isoformat() + (offset[0] if offset else ""))
                return moment if 1970 < moment.year < 9000 else None
    return None


def read_photo(path: str | Path, min_side_px: int | None = None) -> np.ndarray:
    """The photo, upright, as height × width × 3 uint8 BGR.

    A JPEG is decoded at a half, a quarter or an eighth, if both sides keep `min_side_px`.
    """
    try:
        if Path(path).is_fifo():  # opening it would wait for a writer
            raise ValueError("it is a pipe")
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PICTURE_PIXELS:  # only the header is read so far
                raise Image.DecompressionBombError
            if min_side_px:
                image.draft(None, (min_side_px, min_side_px))
            ImageOps.exif_transpose(image, in_place=True)
            return _to_bgr(image)
    except Image.DecompressionBombError:
        cause = f"it has more than {MAX_PICTURE_PIXELS:,} pixels"
    except UnidentifiedImageError:
        cause = f"it is damaged, or is none of {', '.join(FORMATS)}"
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise InputError(f"Cannot read the photo {path}: {cause}.")


def _to_bgr(image: Image.Image) -> np.ndarray:
    if image.mode == "F":
        raise ValueError("its pixels are floating-point numbers, whose range is unknown")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
        grey = (np.asarray(image) >> 8).clip(0, 255).astype(np.uint8)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    # Alpha is dropped, as training pipelines drop it.
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
