"""The state folder, in which each camera's tracker outlives a restart."""

import fcntl
import logging
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TextIO

import numpy as np

from edge.core.errors import InputError
from edge.core.losses import Losses
from edge.core.storage import atomic_write, is_open_as, read_arrays, set_aside
from edge.priors.tracker import PriorTracker

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SUFFIX = ".state.npz"
LOCK = "lock"
CHECK_EVERY_S = 2.0  # for a folder that has been deleted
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


class Learning(Protocol):
    """What is needed of a `Decider`, whose tracker is replaced when it gains a class."""

    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def tracker(self) -> PriorTracker: ...

    def restore(
        self, arrays: Mapping[str, np.ndarray], labels: Sequence[str], time_s: float | None = None
    ) -> None: ...


class StateFolder:
    """Holds the folder's lock, restores trackers, and saves them beside the loop."""

    name = "state"

    def __init__(self, path: Path, model_identity: str, save_every_s: float) -> None:
        try:
            self._lock = _locked(path)
        except OSError as error:
            raise InputError(f"Cannot keep state in {path}: {error.strerror}.") from error
        for torn in path.glob(f".*{SUFFIX}.*.partial"):
            torn.unlink()
        self._path, self._model_identity = path, model_identity
        self._save_every_s = save_every_s
        self._due_s = time.monotonic() + save_every_s
        self._checked_s = time.monotonic()
        self._deciders: dict[str, Learning] = {}
        self._saved_revisions: dict[str, object] = {}
        self._losses = Losses(f"the state in {path}")
        self._writer = ThreadPoolExecutor(1, "state")
        self._writing: list[Future[None]] = []

    @property
    def lost(self) -> int:
        """How many saves failed."""
        return self._losses.count

    @property
    def fault(self) -> str | None:
        return self._losses.fault

    def load(self, camera: str, decider: Learning, time_s: float | None) -> bool:
        """Resume its tracker as if no time had passed, since no clock can say how much did."""
        file = self._path / f"{camera}{SUFFIX}"
        if not file.exists():
            return False
        try:
            saved = SavedState.load(file)
            if saved.model_identity != self._model_identity:  # the labels may have been reworded
                raise InputError(f"{file} was learnt with another model.")
            decider.restore(saved.tracker, saved.labels, time_s)
        except InputError as fault:
            aside = set_aside(file).name
            log.warning("%s It is set aside as %s, and %s starts cold.", fault, aside, camera)
            return False
        log.info("%s resumes after %s decisions.", camera, f"{decider.tracker.status.decisions:,}")
        return True

    def keep(self, camera: str, decider: Learning) -> None:
        """Save its tracker from now on, whenever that has changed."""
        self._deciders[camera] = decider
        self._saved_revisions[camera] = decider.tracker.revision

    def save_if_due(self) -> None:
        now_s = time.monotonic()
        if now_s < min(self._due_s, self._checked_s + CHECK_EVERY_S):
            return
        self._checked_s = now_s
        if all(write.done() for write in self._writing):
            if now_s >= self._due_s:
                self.save()
            else:
                self._writing = [self._writer.submit(self._check_folder)]

    def close(self) -> None:
        """Wait for the saves under way, and free the folder."""
        self._writer.shutdown()
        self._lock.close()

    def save(self) -> None:
        """Copy the trackers now, and write them on another thread."""
        self._due_s = time.monotonic() + self._save_every_s
        self._writing = []
        for camera, decider in self._deciders.items():
            tracker, labels = decider.tracker, decider.labels
            if len(labels) > 1 and tracker.revision != self._saved_revisions[camera]:
                figures = tracker.prior, tracker.status.decisions, tracker.to_arrays()
                copy = SavedState(self._model_identity, labels, *figures)
                write = self._writer.submit(self._write, camera, copy, tracker.revision)
                self._writing.append(write)

    def _check_folder(self) -> None:
        """Make the folder again if it has been deleted, and have every tracker saved at once."""
        if is_open_as(self._path / LOCK, os.fstat(self._lock.fileno())):
            return
        try:
            lock = _locked(self._path)
        except (OSError, InputError) as error:
            self._losses.add(error, 0)
            return
        self._lock.close()
        self._lock, self._due_s = lock, 0.0
        self._saved_revisions = dict.fromkeys(self._deciders)
        log.warning("The state folder %s had gone, and has been made again.", self._path)

    def _write(self, camera: str, state: SavedState, revision: object) -> None:
        try:
            self._check_folder()
            state.save(self._path / f"{camera}{SUFFIX}")
        except Exception as error:  # nobody else would see what this thread raises
            self._losses.add(error)
        else:
            self._saved_revisions[camera] = revision
            self._losses.delivered()


def _locked(folder: Path) -> TextIO:
    folder.mkdir(parents=True, exist_ok=True)
    lock = (folder / LOCK).open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # freed even by a SIGKILL
    except BlockingIOError:
        lock.close()
        raise InputError(
            f"Another edge process is using the state folder {folder}. Give each its own."
        ) from None
    return lock
