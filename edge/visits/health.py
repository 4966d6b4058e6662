"""Whether the view can be used: a camera that keeps moving has no background, and no visits."""

import math

from edge.visits.detection import Detection

MAX_SHIFT = 0.15  # of the region's side. Further, and too much of the background is out of view
DRIFT, DRIFT_S = 0.04, 5.0  # a shift that lasts is a knock, and leaves a strip unwatched
UPHEAVAL_SHARE = 0.5  # of the cells differ from the background
UPHEAVAL_S = 1.8  # a long item fills the region for less time than this as it passes
CALM_SHARE = 0.2
RELAPSE_S = 3.0  # to lose the view once is a knock, and again this soon is a fault


class ViewHealth:
    def __init__(self) -> None:
        self.fault: str | None = None
        self.just_lost = False
        self._upheaval_s = self._drift_s = 0.0
        self._since_lost_s = math.inf

    def is_lost(
        self, things: list[Detection], changed_share: float, shift: float, step_s: float
    ) -> bool:
        """Whether the background no longer holds, so that this picture must take its place."""
        self._since_lost_s += step_s
        largest = max(things, key=lambda thing: thing.cells, default=None)
        resting = largest is not None and largest.still_s > 0
        upheaval = changed_share > UPHEAVAL_SHARE and not resting
        self._upheaval_s = self._upheaval_s + min(step_s, UPHEAVAL_S / 4) if upheaval else 0.0
        self._drift_s = self._drift_s + step_s if shift > DRIFT else 0.0
        restless = self._upheaval_s > UPHEAVAL_S or bool(self.fault and changed_share > CALM_SHARE)
        self.just_lost = restless or shift > MAX_SHIFT or (self._drift_s > DRIFT_S and not things)
        if self.just_lost:
            if restless or self._since_lost_s < RELAPSE_S:
                self.fault = "the camera is moving, or most of the picture keeps changing"
            self._since_lost_s = self._upheaval_s = self._drift_s = 0.0
        elif self._since_lost_s >= RELAPSE_S:
            self.fault = None
        return self.just_lost
