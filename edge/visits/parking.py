"""What stays becomes background. What it hides is kept, so that its leaving is no arrival."""

import numpy as np

from edge.visits.background import Background
from edge.visits.blobs import Blob, find_blobs
from edge.visits.looks import Look
from edge.visits.thumbnail import distance

UNCOVERED_SHARE = 0.15  # more than a passer-by matches by chance
NEW_SCENE_SHARE = 0.9  # what covers this much is the scene itself, as after the camera is turned


class Parking:
    def __init__(self, background: Background) -> None:
        self._background = background
        self._covered = np.zeros_like(background.foreground)
        self._parked: list[Blob] = []

    @property
    def scenery(self) -> np.ndarray:
        """The cells with no parked thing in them, which only a knock to the camera moves."""
        return ~self._covered | (self._covered.mean() >= NEW_SCENE_SHARE)

    def park(self, blob: Blob, view: np.ndarray) -> None:
        background, box = self._background, blob.box.cells
        if self._covered.mean() >= NEW_SCENE_SHARE:
            self._covered[:] = False
        background.hidden[~self._covered] = background.cells[~self._covered]
        background.cells[box] = view[box]
        self._covered[box] = True
        self._parked = find_blobs(self._covered)

    def forget(self, where: np.ndarray) -> None:
        self._covered[where] = False
        self._parked = find_blobs(self._covered)

    def wake(self) -> list[tuple[Blob, Look]]:
        """Take what has begun to move out of the background again. Gives each as it looked."""
        background, woken = self._background, []
        for blob in self._parked:
            if not (stirring := background.foreground & blob.mask).any():
                continue
            body = self._body(blob)
            uncovered = body & stirring & ~background.differs(background.hidden)
            if np.count_nonzero(uncovered) > UNCOVERED_SHARE * np.count_nonzero(body):
                woken.append((blob, Look(background.cells.copy(), body)))
                background.cells[blob.mask] = background.hidden[blob.mask]
                background.foreground[blob.mask] = background.differs(background.cells)[blob.mask]
                self.forget(blob.mask)
        return woken

    def look_under(self, blob: Blob) -> Look | None:
        """The parked thing that `blob` may be a stirring part of."""
        for parked in self._parked:
            body = self._body(parked)
            if parked.mask.mean() < NEW_SCENE_SHARE and (body & blob.mask).any():
                return Look(self._background.cells.copy(), body)
        return None

    def _body(self, parked: Blob) -> np.ndarray:
        background = self._background
        return parked.mask & (distance(background.cells, background.hidden) > background.threshold)
