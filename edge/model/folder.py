"""The model folder: a manifest, the fused graph that it names, a calibration and engines.

The graph's file is named after its content and the manifest is written last, so an export that
stops at any point leaves the earlier model whole.
"""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from edge.core.errors import InputError
from edge.core.labels import Labels
from edge.core.records import Precision, Preprocessing
from edge.core.storage import atomic_write, read_text

FORMAT = 3  # 1 had no embedding, and so cannot be taught. 2 had no `guessed` and no `ids`.
MANIFEST = "manifest.json"
DIGEST_LETTERS = 16  # 64 bits: against accidents, not attackers
GRAPH_PATTERN = f"fused-{'[0-9a-f]' * DIGEST_LETTERS}.onnx"

Channels = Literal["rgb", "bgr", "grey"]
Guess = Literal["levels", "colours", "fit"]  # The levels are the mean and the deviation.
Digest = Annotated[str, StringConstraints(pattern=f"^[0-9a-f]{{{DIGEST_LETTERS}}}$")]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LETTERS]


class Manifest(BaseModel):
    """What a model folder says of itself. Users may reword the labels, and nothing else."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: int = FORMAT
    source: str
    source_digest: Digest
    graph_digest: Digest
    precision: Precision
    channels: Channels
    preprocessing: Preprocessing
    guessed: tuple[Guess, ...] = ()  # `edge calibrate` may mend these parts of the preprocessing.
    checksum: str = ""
    labels: tuple[Annotated[str, StringConstraints(pattern=r"\S")], ...]  # none for a backbone
    ids: dict[str, int] = {}  # The labels file gave the classes these other names.

    @property
    def identity(self) -> str:
        """Equal for two exports that compute the same scores, but for their precision."""
        # Version 1 had no `fit`, and what it stored is still for the same model.
        steps = {k: v for k, v in vars(self.preprocessing).items() if (k, v) != ("fit", "crop")}
        fixed = [self.source_digest, self.channels, steps, len(self.labels)]
        return digest_of(json.dumps(fixed).encode())

    def sealed(self) -> "Manifest":
        """With a checksum of all that is built into the graph, where an edit would do nothing."""
        checksum = digest_of(f"{self.identity} {self.graph_digest} {self.precision}".encode())
        return self.model_copy(update={"checksum": checksum})


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: str | Path) -> "ModelFolder":
        """The folder at `path`, once its manifest and graph are found to be as exported."""
        path = Path(path)
        if not (path / MANIFEST).is_file():
            what = f"it has no {MANIFEST}" if path.is_dir() else "there is no such folder"
            raise InputError(
                f"{path} is not a model folder: {'it is a file' if path.is_file() else what}. "
                "Make one with `edge export MODEL -o DIR`."
            )
        folder = cls(path, _read_manifest(path / MANIFEST))
        try:
            whole = digest_of(folder.graph_path.read_bytes()) == folder.digest
        except OSError as error:
            raise InputError(f"Cannot read {folder.graph_path}: {error.strerror}.") from error
        if not whole:
            raise InputError(f"{folder.graph_path} is damaged or changed. Copy or export it again.")
        return folder

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.manifest.labels, self.manifest.ids)

    @property
    def preprocessing(self) -> Preprocessing:
        return self.manifest.preprocessing

    @property
    def has_embedding(self) -> bool:
        return self.manifest.format >= 2

    @property
    def precision(self) -> Precision:
        return self.manifest.precision

    @property
    def digest(self) -> str:
        return self.manifest.graph_digest

    @property
    def graph_path(self) -> Path:
        return self.path / f"fused-{self.digest}.onnx"

    @property
    def engines_path(self) -> Path:
        return self.path / "engines"

    @property
    def calibration_path(self) -> Path:
        return self.path / "calibration.npz"


def check_destination(path: Path, force: bool = False) -> None:
    """Refuse a place that cannot be written, or that holds a model, unless that is to be replaced.

    Another program's manifest is never replaced.
    """
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot export to {path}: {nearest} is a file.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot export to {path}: {nearest} is read-only.")
    manifest = path / MANIFEST
    if manifest.exists() and not any(path.glob(GRAPH_PATTERN)):
        try:
            _read_manifest(manifest)
        except InputError as error:
            raise InputError(
                f"{manifest} is not an exported model's, and would be replaced. "
                "Choose another folder."
            ) from error
    if manifest.exists() and not force:
        raise InputError(
            f"{path} already holds a model. Choose another folder, or give --force to replace it."
        )


def holds(path: Path, manifest: Manifest) -> bool:
    """Whether the folder has this very model, so that writing it again would lose nothing."""
    with suppress(InputError, OSError):
        there = _read_manifest(path / MANIFEST)
        return (there.identity, there.labels) == (manifest.identity, manifest.labels)
    return False


@contextmanager
def writing(path: Path, manifest: Manifest, graph: bytes) -> Iterator[ModelFolder]:
    """Yield the folder with its new graph in place. It takes over only if the block succeeds."""
    folder, is_new = ModelFolder(path, manifest.sealed()), not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        try:
            with atomic_write(folder.graph_path) as file:
                file.write(graph)
            yield folder
            with atomic_write(path / MANIFEST) as file:
                file.write(folder.manifest.model_dump_json(indent=2).encode() + b"\n")
        except BaseException:
            _withdraw(folder, is_new)
            raise
        for pattern in (GRAPH_PATTERN, f".{GRAPH_PATTERN}.*.partial", f".{MANIFEST}.*.partial"):
            for earlier in set(path.glob(pattern)) - {folder.graph_path}:
                earlier.unlink()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Two exports at once would each clear away the other's graph."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _withdraw(folder: ModelFolder, is_new: bool) -> None:
    """Remove what a failed export wrote, unless the manifest on the disk has need of it."""
    manifest = folder.path / MANIFEST
    with suppress(OSError):
        if manifest.exists() and folder.digest.encode() in manifest.read_bytes():
            return
        folder.graph_path.unlink(missing_ok=True)
        if is_new:
            shutil.rmtree(folder.engines_path, ignore_errors=True)
            folder.path.rmdir()


def _read_manifest(path: Path) -> Manifest:
    text = read_text(path)
    try:
        version = _Versioned.model_validate_json(text).format
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}; this edge reads up to {FORMAT}. Upgrade it."
            )
        manifest = Manifest.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        cause = f"{where}: {fault['msg']}" if where else fault["msg"]
        raise InputError(f"{path} is damaged ({cause}). Export it again, with --force.") from error
    if not all(0 <= index < len(manifest.labels) for index in manifest.ids.values()):
        raise InputError(f"{path} was edited: an id names no class. Export it again, with --force.")
    if manifest != manifest.sealed():
        raise InputError(
            f"{path} was edited. Labels may be reworded, but their number and all other values "
            "are fixed at export. Export the model again with the values that you want."
        )
    return manifest


class _Versioned(BaseModel):
    format: int
