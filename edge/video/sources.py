"""From an address to a source."""

import os
from pathlib import Path

from edge.core.errors import InputError
from edge.core.protocols import Source
from edge.video.address import is_path, redact
from edge.video.cameras import camera_at
from edge.video.live import LiveSource
from edge.video.photos import is_photo, list_photos, read_photo
from edge.video.recorded import Photos, VideoFile


def open_source(uri: str) -> Source:
    """The source at `uri`. A camera is not waited for; InputError if it can never work."""
    if not uri.strip():
        raise InputError("The source is empty. Give a camera, a video, a photo or a folder.")
    if is_path(uri):
        try:
            return _open_path(Path(os.path.expanduser(uri)))  # noqa: PTH111 (for "~draft.mp4")
        except OSError as error:
            raise InputError(f"Cannot read {redact(uri)}: {error.strerror}.") from None
    return LiveSource(camera_at(uri))


def _open_path(path: Path) -> Source:
    if path.is_dir():
        if not (photos := list_photos(path)):
            raise InputError(f"There are no photos in the folder {path}. Give a video by its name.")
        return Photos(photos)
    if not path.exists():
        raise InputError(f"The source {redact(str(path))} does not exist.")
    if is_photo(path):
        read_photo(path)  # a lone photo that is unreadable is bad input, not one to skip
        return Photos([path])
    return VideoFile(path)
