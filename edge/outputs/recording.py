"""`--record`: the engine's raw scores, kept for `edge evaluate` and `edge tune`.

While the run lasts, rows go to a folder of small files, which `ScoreSet.load` reads as it is.
They are joined into one file at the end. So a power cut or a full disk costs only the last rows.
"""

import logging
import secrets
import shutil
import time
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.errors import InputError
from edge.core.losses import Losses
from edge.core.records import Event, Frame
from edge.core.storage import atomic_write, check_writable
from edge.model.folder import digest_of
from edge.store.scores import PARTS_SUFFIX
from edge.video.files import is_photo

log = logging.getLogger(__name__)

PART_SCORES = 2**18  # a mebibyte of logits
PART_ROWS = 4_096  # with few classes, the rows' Python objects outweigh their logits
PART_EVERY_S = 300.0  # what a power cut can cost, against 288 small writes a day


def check_replaceable(path: Path) -> None:
    if path.exists() and path.suffix.lower() != ".npz":
        raise InputError(f"The recording would replace {path}, which is not an .npz file.")


def _digest(frame: Frame) -> str:
    """By it, `edge evaluate` knows a photo that the model was trained or calibrated on."""
    with suppress(OSError):
        if frame.is_photo and frame.file and is_photo(path := Path(frame.file)) and path.is_file():
            return digest_of(path.read_bytes())
    return ""


class ScoreRecorder:
    """A sink for all the cameras of a run. `model` is from `edge.store.scores.model_arrays`."""

    name = "record"

    def __init__(self, path: Path, model: Mapping[str, Any]) -> None:
        self._path = Path(path)
        check_writable(self._path)
        for folder in sorted(self._path.parent.glob(f"*{PARTS_SUFFIX}")):
            log.info("%s is an unfinished recording, which evaluate and tune can read.", folder)
        # A device with no clock battery starts at the same time after every power cut.
        run = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self._folder = self._path.with_name(f"{self._path.stem}-{run}{PARTS_SUFFIX}")
        self._model = model
        classes = len(model["classes"])
        # The logits are copied here, since thousands of small arrays would fragment the heap.
        self._logits = np.empty((min(PART_ROWS, PART_SCORES // classes), classes), np.float32)
        self._waiting: list[tuple[int, float, float, str, str, str]] = []
        self._written_s = time.monotonic()
        self._parts = self._rows = 0
        self._types: dict[str, np.dtype] = {}  # wide enough for every part
        self._losses = Losses(str(path))
        self._closed = False

    @property
    def lost(self) -> int:
        return self._losses.count

    def send(self, event: Event) -> None:
        frame = event.frame
        timestamp = frame.taken_at.timestamp() if frame.taken_at else time.time()
        self._logits[len(self._waiting)] = event.logits
        row = frame.index, frame.time_s, timestamp, event.camera, frame.file or ""
        self._waiting.append((*row, _digest(frame)))
        self.tick()

    def tick(self) -> None:
        is_due = self._waiting and time.monotonic() - self._written_s >= PART_EVERY_S
        if is_due or len(self._waiting) >= len(self._logits):
            self._write_part()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._waiting:
            self._write_part()
        self._notice_deletion()
        if not self._rows:
            log.warning("Nothing was recorded, so %s was not written.", self._path)
        elif not self._join_parts():
            return
        shutil.rmtree(self._folder, ignore_errors=True)

    def _write_part(self) -> None:
        waiting, self._waiting, self._written_s = self._waiting, [], time.monotonic()
        frames, times, timestamps, cameras, files, digests = zip(*waiting, strict=True)
        columns: dict[str, Any] = {
            "logits": self._logits[: len(waiting)],
            "frames": np.array(frames, np.int64),
            "times": np.array(times, float),
            "timestamps": np.array(timestamps, float),
            "cameras": np.array(cameras),
            "files": np.array(files),
            "digests": np.array(digests),
        }
        try:
            self._notice_deletion()
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._part_path(self._parts)) as file:
                np.savez(file, **columns, **({} if self._parts else self._model))
        except OSError as error:
            self._losses.add(error, len(waiting))
            return
        self._losses.delivered()
        self._parts, self._rows = self._parts + 1, self._rows + len(waiting)
        for name, values in columns.items():
            if name not in ("files", "digests") or any(values):
                self._types[name] = np.result_type(values, self._types.get(name, values))

    def _notice_deletion(self) -> None:
        """The recording goes on from nothing if its parts have been deleted."""
        if self._parts and not self._part_path(0).exists():
            self._losses.add("its folder was deleted", self._rows)
            self._parts = self._rows = 0

    def _part_path(self, number: int) -> Path:
        return self._folder / f"{number:09}.npz"

    def _join_parts(self) -> bool:
        try:
            with atomic_write(self._path) as file:
                with zipfile.ZipFile(file, "w") as archive:
                    for name, values in self._model.items():
                        with archive.open(f"{name}.npy", "w") as member:
                            np.save(member, values)
                    for name in self._types:
                        self._join_column(archive, name)
                self._keep_earlier()
        except OSError as error:
            log.warning(
                "Cannot write %s: %s. The recording is in %s, which evaluate and tune can read.",
                self._path,
                error.strerror,
                self._folder,
            )
            return False
        return True

    def _keep_earlier(self) -> None:
        """A service may restart at any time, so an earlier recording is no reason to refuse."""
        if self._path.is_file():
            names = (self._path.with_stem(f"{self._path.stem}-{number}") for number in count(1))
            earlier = self._path.rename(next(name for name in names if not name.exists()))
            log.info("The earlier recording is now %s.", earlier)

    def _join_column(self, archive: zipfile.ZipFile, name: str) -> None:
        """Write one .npy member a part at a time, where `np.savez` would want it all at once."""
        dtype = self._types[name]
        shape = (self._rows, len(self._model["classes"])) if name == "logits" else (self._rows,)
        header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            for number in range(self._parts):
                with np.load(self._part_path(number)) as part:
                    member.write(part[name].astype(dtype).tobytes())
