"""What stays becomes background, so that others can be seen to pass it.

What it hides is kept, so that its leaving is no arrival.
"""

from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from edge.visits.detection import Detection
from edge.visits.find.background import Background
from edge.visits.find.thumbnail import HALO_CELLS, copy_where, distance, grown, share

UNCOVERED_SHARE = 0.15  # A passer-by matches less of the hidden background than this by chance.
SAME_THING_SHARE = 0.5  # Two boxes are of one thing if most of the smaller lies in the larger.
LARGE_SHARE = 0.5  # What covers more than this decides how the light is judged to have changed.
NEW_SCENE_SHARE = 0.9  # What covers this much may be the scene itself, as after the camera turns.


class ParkedThings:
    def __init__(self, background: Background) -> None:
        self._background = background
        self._things: list[Detection] = []
        self.covered = np.zeros(background.threshold.shape, bool)

    def detections(self) -> list[Detection]:
        """Each of them, as it would look now with nothing in front of it."""
        mean, light = self._background.mean, self._background.light
        return [replace(x, pixels=mean[x.box.cells].copy(), light=light) for x in self._things]

    def park(self, thing: Detection, image: np.ndarray) -> None:
        background = self._background
        if share(self.covered) >= NEW_SCENE_SHARE:  # It has been visited, so it is the scene.
            background.empty[:] = background.mean
            self._keep([])
        copy_where(_footprint(thing), image, background.mean)
        same = [
            other
            for other in self._things
            if max(other.box.share_in(thing.box), thing.box.share_in(other.box)) > SAME_THING_SHARE
        ]
        whole = replace(reduce(Detection.joined, same, thing), parked=True)
        self._keep([*(other for other in self._things if other not in same), whole])

    def difference(self, image: np.ndarray, from_mean: np.ndarray) -> np.ndarray:
        """How far each cell is from the background, whether with the parked things or without."""
        if not self._things:
            return from_mean
        from_empty = distance(image, self._background.empty)
        if self._wake(from_mean, from_empty):
            from_mean = distance(image, self._background.mean)
        return cv2.min(from_mean, from_empty)

    def wake_large(self, image: np.ndarray) -> None:
        """Notice that what fills the view has left, before that passes for a change of light."""
        if share(self.covered) > LARGE_SHARE:
            mean, empty = self._background.mean, self._background.empty
            self._wake(distance(image, mean), distance(image, empty))

    def _wake(self, from_mean: np.ndarray, from_empty: np.ndarray) -> bool:
        """Take each that has begun to move out of the background, and say whether any had."""
        background, woken = self._background, []
        uncovered = (from_mean > background.threshold) & (from_empty <= background.threshold)
        for thing in self._things:
            if share(uncovered[thing.box.cells][thing.mask]) > UNCOVERED_SHARE:
                copy_where(_footprint(thing), background.empty, background.mean)
                woken.append(thing)
        if woken:
            self._keep([thing for thing in self._things if thing not in woken])
        return bool(woken)

    def forget(self, gone: np.ndarray) -> None:
        """The background has been replaced there, along with what was parked."""
        if (gone & self.covered).any():
            shares = {x: share(gone[x.box.cells][x.mask]) for x in self._things}
            self._keep([thing for thing in self._things if shares[thing] < SAME_THING_SHARE])

    def _keep(self, things: list[Detection]) -> None:
        self._things = things
        self.covered = np.zeros_like(self.covered)
        for thing in things:
            self.covered |= _footprint(thing)


def _footprint(thing: Detection) -> np.ndarray:
    """The cells of the whole grid that show some of the thing."""
    return grown(thing.mask_in(thing.grid.whole), HALO_CELLS)
