"""Finding photos, and reading them as they look in a viewer."""

import os
import re
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edge.core.errors import InputError
from edge.core.limits import MAX_PICTURE_PIXELS

# HEIC is listed though it cannot be read, so that a phone's photos are not passed over in silence.
SUFFIX = re.compile(r"\.(avif|bmp|gif|hei[cf]|jfif|jpe?g|p[gp]m|png|tiff?|webp)", re.IGNORECASE)
# Not all that Pillow knows: it would hand a PostScript file to another program.
FORMATS = [
    name
    for name in ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
    if name in Image.registered_extensions().values()
]
# What disks, memory cards and network drives keep for themselves: thumbnails and deleted photos.
HOUSEKEEPING = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir", "#recycle"}

# Pillow warns of odd metadata, and of sizes that are within our own limit.
warnings.filterwarnings("ignore", module=r"PIL\.")


def is_photo(path: Path) -> bool:
    return bool(SUFFIX.fullmatch(path.suffix))


def list_photos(folder: str | Path) -> list[Path]:
    """The photos in `folder` and below it, in name order, without hidden files or folders."""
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
        elif is_photo(path):
            yield path


def read_photo(path: str | Path) -> np.ndarray:
    """The photo, upright, as height × width × 3 uint8 BGR."""
    try:
        if Path(path).is_fifo():  # opening it would wait for a writer
            raise ValueError("it is a pipe")
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PICTURE_PIXELS:  # only the header is read so far
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return _to_bgr(image)
    except Image.DecompressionBombError:
        cause = f"it has more than {MAX_PICTURE_PIXELS:,} pixels"
    except UnidentifiedImageError:
        cause = f"it is damaged, or is none of {', '.join(FORMATS)}"
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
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
