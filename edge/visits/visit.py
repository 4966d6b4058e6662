"""One thing in view, from its arrival until it leaves or parks."""

import numpy as np

from edge.visits.background import Background
from edge.visits.blobs import Blob
from edge.visits.looks import Look
from edge.visits.rest import Rest
from edge.visits.shots import Shot

STILL_SHARE = 0.03  # of its cells may change while it counts as still
SETTLE_S = 0.3  # longer than a turn of direction, and shorter than a person would call a wait
PATIENCE_S = 2.0  # for a better frame of what keeps moving: a hand takes over 1 s to let go
CLEARLY_BETTER = 1.03  # less is noise, and no reason to wait longer
CRUMB_SHARE = 0.05  # what stays of a visitor, if it is this much smaller, is not the visitor


class Visit:
    def __init__(self, blob: Blob, known: Look | None = None) -> None:
        self.blob = blob
        self.known = known  # as it looked at its event; None until it has one
        self.best: Shot | None = None
        self.rest: Rest | None = None
        self.frames = 0
        self.largest_size = blob.size
        self.still_s = 0.0
        self.just_settled = False
        self._unimproved_s = 0.0
        self._pose: np.ndarray | None = None  # the picture when it last moved
        self._best_pose: np.ndarray | None = None

    @property
    def settled(self) -> bool:
        return self.still_s >= SETTLE_S

    @property
    def due(self) -> bool:
        """No better frame is likely. One that has settled may still be coming into focus."""
        return self._unimproved_s >= (SETTLE_S / 3 if self.settled else PATIENCE_S)

    @property
    def past_its_best(self) -> bool:
        return self._unimproved_s >= SETTLE_S

    def follow(self, blob: Blob, background: Background, step_s: float) -> None:
        was_settled, cells, self.blob = self.settled, blob.mask | self.blob.mask, blob
        self.frames += 1
        self._unimproved_s += step_s
        # Against the pose, not the last frame, so that the frame rate does not matter.
        moved = cells if self._pose is None else cells & background.differs(self._pose)
        if np.count_nonzero(moved) > STILL_SHARE * blob.size:
            self._pose, self.still_s = background.view, 0.0
        else:
            self.still_s += step_s
        self.just_settled = self.settled and not was_settled
        self.largest_size = max(self.largest_size, blob.size)
        if self.rest is not None:
            self.rest.update(background, step_s)
        if self.just_settled and not (self.rest and self.rest.in_place):
            self.rest = Rest(blob, background.view)

    def consider(self, shot: Shot) -> None:
        best = self.best
        if best is None or shot.merit > CLEARLY_BETTER * best.merit or self._outlived(best):
            self.best, self._best_pose, self._unimproved_s = shot, self._pose, 0.0

    def mark_known(self, look: Look) -> None:
        self.known, self.best = look, None

    def _outlived(self, best: Shot) -> bool:
        """What stays when a hand lets go is smaller, yet it is what the user wants named."""
        moved_since = self._best_pose is not self._pose
        return self.settled and moved_since and self.blob.size > CRUMB_SHARE * best.blob.size
