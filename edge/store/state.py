"""The state folder, in which each camera's tracker outlives a restart."""

import fcntl
import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.losses import Losses
from edge.core.storage import atomic_write, read_arrays
from edge.priors.tracker import PriorTracker

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SUFFIX = ".state.npz"
TRACKER_PREFIX = "tracker/"


@dataclass(frozen=True, eq=False)
class SavedState:
    """One camera's file. The labels and the prior let it be read without the model."""

    model_identity: str
    labels: tuple[str, ...]
    prior: np.ndarray
    decisions: int
    tracker: Mapping[str, np.ndarray]

    @classmethod
    def load(cls, path: Path) -> "SavedState":
        arrays = read_arrays(path)
        try:
            if (version := arrays["version"].item()) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}, from a newer edge.")
            labels = tuple(arrays["labels"].tobytes().decode().split("\n"))
            prior = arrays["prior"].astype(float).reshape(len(labels))
            identity, decisions = str(arrays["model_identity"]), int(arrays["decisions"])
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a saved tracker.") from error
        tracker = {
            name.removeprefix(TRACKER_PREFIX): array
            for name, array in arrays.items()
            if name.startswith(TRACKER_PREFIX)
        }
        return cls(identity, labels, prior, decisions, tracker)

    def save(self, path: Path) -> None:
        arrays = {TRACKER_PREFIX + name: array for name, array in self.tracker.items()} | {
            "version": np.array(FORMAT_VERSION),
            "model_identity": np.array(self.model_identity),
            "labels": np.frombuffer("\n".join(self.labels).encode(), np.uint8),
            "prior": self.prior,
            "decisions": np.array(self.decisions),
        }
        with atomic_write(path) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]


class StateFolder:
    """Holds the folder's lock, restores trackers, and saves them beside the loop."""

    name = "state"

    def __init__(
        self, path: Path, model_identity: str, labels: Sequence[str], save_every_s: float
    ) -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = (path / "lock").open("a")
        except OSError as error:
            raise InputError(f"Cannot keep state in {path}: {error.strerror}.") from error
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # freed even by a SIGKILL
        except BlockingIOError:
            self._lock.close()
            raise InputError(
                f"Another edge process is using the state folder {path}. Give each its own."
            ) from None
        for torn in path.glob(f".*{SUFFIX}.*.partial"):
            torn.unlink()
        self._path, self._model_identity, self._labels = path, model_identity, tuple(labels)
        self._save_every_s = save_every_s
        self._due_s = time.monotonic() + save_every_s
        self._trackers: dict[str, PriorTracker] = {}
        self._saved_revisions: dict[str, object] = {}
        self._losses = Losses(f"the state in {path}")
        self._writer = ThreadPoolExecutor(1, "state")
        self._writing: list[Future[None]] = []

    @property
    def lost(self) -> int:
        """How many saves failed."""
        return self._losses.count

    def load(self, camera: str, tracker: PriorTracker, time_s: float | None) -> bool:
        """Resume `tracker` as if no time had passed, since no clock can say how much did."""
        file = self._path / f"{camera}{SUFFIX}"
        if not file.exists():
            return False
        try:
            saved = SavedState.load(file)
            if saved.model_identity != self._model_identity:  # the labels may have been reworded
                raise InputError(f"{file} was learnt with another model.")
            tracker.restore(saved.tracker, time_s)
        except InputError as fault:
            log.warning(
                "%s It is set aside as %s, and %s starts cold.", fault, _aside(file), camera
            )
            return False
        log.info("%s resumes after %s decisions.", camera, f"{tracker.status.decisions:,}")
        return True

    def keep(self, camera: str, tracker: PriorTracker) -> None:
        """Save `tracker` from now on, whenever it has changed."""
        self._trackers[camera] = tracker
        self._saved_revisions[camera] = tracker.revision

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due_s and all(write.done() for write in self._writing):
            self.save()

    def close(self) -> None:
        """Wait for the saves under way, and free the folder."""
        self._writer.shutdown()
        self._lock.close()

    def save(self) -> None:
        """Copy the trackers now, and write them on another thread."""
        self._due_s = time.monotonic() + self._save_every_s
        self._writing = []
        for camera, tracker in self._trackers.items():
            if (revision := tracker.revision) != self._saved_revisions[camera]:
                copy = SavedState(
                    self._model_identity,
                    self._labels,
                    tracker.prior,
                    tracker.status.decisions,
                    tracker.to_arrays(),
                )
                self._writing.append(self._writer.submit(self._write, camera, copy, revision))

    def _write(self, camera: str, state: SavedState, revision: object) -> None:
        try:
            state.save(self._path / f"{camera}{SUFFIX}")
        except Exception as error:  # nobody else would see what this thread raises
            self._losses.add(error)
        else:
            self._saved_revisions[camera] = revision
            self._losses.delivered()


def _aside(file: Path) -> str:
    """Rename `file` to the first free name, so that nothing set aside earlier is lost."""
    number = 1
    while (aside := file.with_name(f"{file.name}.aside-{number}")).exists():
        number += 1
    file.rename(aside)
    return aside.name
