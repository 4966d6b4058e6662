"""Whether the view can be used: a camera that keeps moving has no background, and no visits."""

import math

from edge.visits.detection import Detection

MAX_SHIFT = 0.15  # After a shift by more of the region's side, too much background is out of view.
DRIFT, DRIFT_S = 0.04, 5.0  # A shift that lasts is a knock, and leaves a strip unwatched.
UPHEAVAL_SHARE = 0.5  # With more of the cells changed than this, the background may be wrong.
UPHEAVAL_S = 1.8  # A long item fills the region for less time than this as it passes.
UPHEAVAL_FRAMES = 4  # However far apart frames are, it takes more than this many to lose the view.
CALM_SHARE = 0.2  # A view that was lost is usable again once fewer cells than this change.
STEADY_S = 0.8  # A camera that has stood still for this long has stopped. A till is no slower.
RELAPSE_S = 3.0  # To lose the view once is a knock, and to lose it again this soon is a fault.


class ViewHealth:
    def __init__(self) -> None:
        self.fault: str | None = None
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
        counted_s = min(step_s, UPHEAVAL_S / UPHEAVAL_FRAMES)
        self._upheaval_s = self._upheaval_s + counted_s if upheaval else 0.0
        self._drift_s = self._drift_s + step_s if shift > DRIFT else 0.0
        restless = self._upheaval_s > UPHEAVAL_S or bool(self.fault and changed_share > CALM_SHARE)
        is_lost = restless or shift > MAX_SHIFT or (self._drift_s > DRIFT_S and not things)
        if is_lost:
            if restless or self._since_lost_s < RELAPSE_S:
                self.fault = "the camera is moving, or most of the picture keeps changing"
            self._since_lost_s = self._upheaval_s = self._drift_s = 0.0
        elif self._since_lost_s >= (STEADY_S if shift == 0 else RELAPSE_S):
            self.fault = None
        return is_lost
