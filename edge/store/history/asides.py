"""Takes deleted events out of the files that were set aside, which hold copies of them."""

import fcntl
import os
from collections.abc import Collection
from pathlib import Path

from edge.store.history import layout, rebuilding

LOCK_NAME = ".asides.lock"  # The folder's own lock would hold up a run while a file is copied.
SLACK_S = 2.0  # Some file systems round a file's time down by this much.


def erase(folder: Path, ids: Collection[str], stored_at: float) -> None:
    """Replace each file that may hold one of the events with all else that can be read of it.

    The earliest of the events was stored at `stored_at`, so an older file holds none of them.
    """
    paths = [
        path
        for name in (layout.FILE_NAME, layout.COPY_NAME)
        for path in folder.glob(f"{name}.aside-*")
        if not path.name.endswith(layout.COMPANIONS) and _written_at(path) >= stored_at - SLACK_S
    ]
    for path in paths:
        with (folder / LOCK_NAME).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            written_at, rows = _written_at(path), rebuilding.salvaged_rows(path)
            others = ((table, row) for table, row in rows if row.get("id") not in ids)
            rebuilding.write_whole(path, others, path)
            for companion in layout.companions(path):
                companion.unlink(missing_ok=True)
            os.utime(path, (written_at, written_at))


def _written_at(path: Path) -> float:
    return max(file.stat().st_mtime for file in (path, *layout.companions(path)) if file.exists())
