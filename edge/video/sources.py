"""From an address to a source."""

import glob
import logging
import os
from pathlib import Path

from edge.core.address import is_path, redact
from edge.core.errors import InputError
from edge.core.protocols import Source
from edge.video.cameras import camera_at
from edge.video.card import Card
from edge.video.files import is_photo, list_files, natural_order
from edge.video.folder import Folder, IsStored, NothingToReadError
from edge.video.live import LiveSource
from edge.video.photos import read_photo
from edge.video.recorded import VideoFile, is_video
from edge.video.thumbnails import without_thumbnails

log = logging.getLogger(__name__)


def open_source(
    uri: str,
    card: bool = False,
    verify_tls: bool = True,
    min_side_px: int | None = None,
    camera: str = "camera",
    is_stored: IsStored | None = None,
) -> Source:
    """The source at `uri`. A camera is not waited for; InputError if it can never work.

    A photo is at first decoded only as far as `min_side_px` needs. The ids of recorded frames
    depend on the name `camera`, and a photo or burst whose id `is_stored` is not decoded at all.
    """
    if not uri.strip():
        raise InputError("The source is empty. Give a camera, a video, a photo or a folder.")
    if not is_path(uri):
        if card:
            raise InputError(
                f"--card reads a folder of photos and clips, and {redact(uri)} is a camera."
            )
        return LiveSource(camera_at(uri, verify_tls))
    path = Path(os.path.expanduser(uri))  # noqa: PTH111
    try:
        if path.is_dir() or not path.exists():
            files = _photos_and_videos(path)
        elif is_photo(path):
            read_photo(path, min_side_px)  # A lone photo that is unreadable is bad input.
            files = [path]
        elif card and is_video(path):
            files = [path]
        else:
            return VideoFile(path, camera)
    except OSError as error:
        raise InputError(f"Cannot read {redact(uri)}: {error.strerror}.") from None
    return (Card if card else Folder)(files, min_side_px, camera, is_stored)


def _photos_and_videos(path: Path) -> list[Path]:
    """Those in a folder, or those that a pattern matches."""
    if path.is_dir():
        files, place = list_files(path), f"in the folder {path}"
    else:
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        in_order = sorted(matches, key=lambda match: list(map(natural_order, match.parts)))
        files = [file for x in in_order for file in (list_files(x) if x.is_dir() else [x])]
        files, place = list(dict.fromkeys(files)), f"that match {redact(str(path))}"
        if not files:
            raise InputError(f"The source {redact(str(path))} does not exist.")
    originals = without_thumbnails([file for file in files if is_photo(file) or is_video(file)])
    if not originals:
        raise NothingToReadError(f"There are no photos or videos {place}.")
    if others := {*files} - {*originals}:
        log.info(
            "Thumbnails and other files %s that are left out: %d, such as %s.",
            *(place, len(others), min(others).name),
        )
    return originals
