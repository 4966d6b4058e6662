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
from edge.video.live import LiveSource
from edge.video.photos import is_photo, is_video, list_files, read_photo
from edge.video.recorded import Photos, VideoFile

log = logging.getLogger(__name__)


def open_source(
    uri: str, card: bool = False, verify_tls: bool = True, min_side_px: int | None = None
) -> Source:
    """The source at `uri`. A camera is not waited for; InputError if it can never work.

    A photo is at first decoded only as far as `min_side_px` needs.
    """
    if not uri.strip():
        raise InputError("The source is empty. Give a camera, a video, a photo or a folder.")
    if is_path(uri):
        try:
            return _open_path(Path(os.path.expanduser(uri)), card, min_side_px)  # noqa: PTH111
        except OSError as error:
            raise InputError(f"Cannot read {redact(uri)}: {error.strerror}.") from None
    if card:
        raise InputError(
            f"--card reads a folder of photos and clips, and {redact(uri)} is a camera."
        )
    return LiveSource(camera_at(uri, verify_tls))


def _open_path(path: Path, card: bool, min_side_px: int | None) -> Source:
    if path.is_dir():
        files, place = list_files(path), f"in the folder {path}"
    elif path.exists():
        if is_photo(path):
            read_photo(path, min_side_px)  # a lone one that is unreadable is bad input
        elif not (card and is_video(path)):
            return VideoFile(path)
        files, place = [path], ""
    else:
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = [file for x in matches for file in (list_files(x) if x.is_dir() else [x])]
        files, place = list(dict.fromkeys(files)), f"that match {redact(str(path))}"
        if not files:
            raise InputError(f"The source {redact(str(path))} does not exist.")
    photos, videos = list(filter(is_photo, files)), list(filter(is_video, files))
    if card and (photos or videos):
        return Card([file for file in files if is_photo(file) or is_video(file)], min_side_px)
    if not photos:
        advice = " Give one video by its name, or add --card for an event from each." * bool(videos)
        raise InputError(f"There are no photos {place}.{advice}")
    if videos:
        log.warning("Videos %s that are left out: %d. --card reads them too.", place, len(videos))
    return Photos(photos, min_side_px)
