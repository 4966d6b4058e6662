"""For how long a visitor has stayed where it settled, whatever has passed in front of it."""

import numpy as np

from edge.visits.background import Background
from edge.visits.blobs import Blob

PARK_S = 3.0  # what stays this long becomes background, so that others can be seen to pass it
IN_PLACE_SHARE = 0.6  # of its cells are as they were


class Rest:
    def __init__(self, blob: Blob, view: np.ndarray) -> None:
        self.blob, self.view = blob, view
        self.in_place = True
        self._stayed_s = 0.0

    @property
    def parked(self) -> bool:
        return self._stayed_s >= PARK_S

    def update(self, background: Background, step_s: float) -> None:
        same = int(np.count_nonzero(self.blob.mask & ~background.differs(self.view)))
        self.in_place = same >= IN_PLACE_SHARE * self.blob.size
        if self.in_place:
            self._stayed_s += step_s
