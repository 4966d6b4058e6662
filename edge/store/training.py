"""What a model folder keeps of its training. Calibrating the model again leaves this as it is."""

from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.name_scores import NameScores
from edge.core.storage import atomic_write, read_arrays
from edge.model.folder import ModelFolder

FORMAT = 1
FILE_NAME = "training.npz"
LAST_FOLDER_WITHOUT = 2  # Up to this format, only the calibration listed the training photos.


@dataclass(frozen=True, eq=False)
class Training:
    photos: frozenset[str] = frozenset()  # These are the digests of the photos' files.
    names: NameScores | None = None


def save_training(folder: ModelFolder, training: Training) -> None:
    arrays = {
        "version": np.array(FORMAT),
        "model": np.array(folder.manifest.identity),
        "photos": np.array(sorted(training.photos), str),
    }
    if training.names:
        arrays |= training.names.to_arrays()
    with atomic_write(folder.path / FILE_NAME) as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def read_training(folder: ModelFolder) -> Training:
    """It is empty for a model that was exported rather than trained."""
    manifest, path = folder.manifest, folder.path / FILE_NAME
    if manifest.format <= LAST_FOLDER_WITHOUT and manifest.source_digest == manifest.graph_digest:
        path = folder.calibration_path
    if not path.exists():
        return Training()
    arrays = read_arrays(path)
    if not {"version", "model", "photos"} <= arrays.keys():
        raise InputError(f"{path} is not as `edge train` wrote it. Copy or train the model again.")
    if path.name == FILE_NAME and arrays["version"] > FORMAT:
        raise InputError(f"{path} has a newer format than this edge reads. Upgrade it.")
    if str(arrays["model"]) != manifest.identity:  # Another model has since taken the folder.
        return Training()
    return Training(frozenset(arrays["photos"].tolist()), NameScores.from_arrays(arrays))
