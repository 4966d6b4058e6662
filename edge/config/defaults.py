"""The settings that follow from others, or from what is on the disk."""

import hashlib
import logging
import os
import re
import unicodedata
from mimetypes import guess_type
from pathlib import Path

from natsort import natsorted
from pydantic import SecretStr

from edge.config.outputs import HistoryConfig
from edge.config.schema import MAX_NAME_LETTERS, CameraConfig, RunConfig
from edge.core.address import redact
from edge.core.errors import InputError
from edge.core.limits import MAX_CAMERA_FOLDERS

log = logging.getLogger(__name__)

SYSTEM_FOLDERS = ("$RECYCLE.BIN", "System Volume Information", "lost+found", "__MACOSX", "@eaDir")


def completed(config: RunConfig) -> RunConfig:
    if config.waits_for_requests and config.mqtt and "classify" not in config.mqtt.model_fields_set:
        mqtt = config.mqtt.model_copy(update={"classify": True})
        config = config.model_copy(update={"mqtt": mqtt})
    if config.can_be_taught and "history" not in config.model_fields_set:
        history = HistoryConfig.model_construct(folder=_default_history(config.model))
        config = config.model_copy(update={"history": history})
    if config.camera_folders and config.source:
        cameras = _camera_folders(Path(config.source.get_secret_value()))
        config = config.model_copy(update={"source": None, "cameras": cameras})
    return config


def _default_history(model: Path) -> Path:
    """Each model folder has its own, so that one site's lessons do not reach another's model."""
    home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    model = model.resolve()
    digest = hashlib.sha256(os.fsencode(model)).hexdigest()[:8]
    return Path(home, "edge", f"{model.name[:MAX_NAME_LETTERS]}-{digest}")


def _camera_folders(survey: Path) -> dict[str, CameraConfig]:
    try:
        entries = [x for x in survey.iterdir() if x.name[0] != "." and x.name not in SYSTEM_FOLDERS]
    except OSError as error:
        raise InputError(
            f"--camera-folders cannot list {redact(str(survey))}: {error.strerror}."
        ) from None
    folders = natsorted(filter(Path.is_dir, entries), key=str)
    if not 0 < len(folders) <= MAX_CAMERA_FOLDERS:
        raise InputError(
            f"--camera-folders takes 1 to {MAX_CAMERA_FOLDERS:,} folders, one for each camera, "
            f"and {survey} holds {len(folders):,}."
        )
    loose = [x for x in entries if (guess_type(x)[0] or "").startswith(("image/", "video/"))]
    if loose := natsorted(filter(Path.is_file, loose), key=str):
        log.warning(
            "Files in no camera's folder are left out: %d, such as %s.", len(loose), loose[0]
        )
    named: dict[str, Path] = {}
    for folder in folders:
        name = re.sub(r"[^\w -]", "_", unicodedata.normalize("NFC", folder.name))[:MAX_NAME_LETTERS]
        if named.setdefault(name, folder) != folder:
            raise InputError(f"{named[name]} and {folder} would both be {name!r}. Rename one.")
    return {
        name: CameraConfig.model_construct(source=SecretStr(str(folder)))
        for name, folder in named.items()
    }
