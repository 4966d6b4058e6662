"""Finds the things in each picture.

thumbnail ─► undo the shake ─► undo the light ─► patches that differ ─► their causes ─► detections
"""

import numpy as np

from edge.visits.detection import Detection
from edge.visits.find.background import Background
from edge.visits.find.causes import MARGIN_CELLS, Cause, Patch
from edge.visits.find.parked import ParkedThings
from edge.visits.find.registration import Registration
from edge.visits.find.segmentation import foreground, patches
from edge.visits.find.stillness import Stillness
from edge.visits.find.thumbnail import copy_where, distance, grown, share

WARM_UP_S = 0.45  # what flew through the first picture leaves a ghost, which takes this to clear
ABSORB_S = 0.2  # a ghost or a patch of light that has been still for this long is background
PARK_S = 3.0  # and so is a thing, until it moves again
MAX_STAY_S = 300.0  # what stirs in one place for longer is learnt, as a new plant in the wind is


class Finder:
    """Takes the first thumbnail for the empty scene. `watched` marks the cells to look at."""

    def __init__(self, image: np.ndarray, watched: np.ndarray, min_box_cells: float) -> None:
        self.registration = Registration()
        self.changed_share = 0.0  # of the cells differ from the background
        self._watched, self._min_box_cells = watched, min_box_cells
        self._background = Background(image)
        self._parked = ParkedThings(self._background)
        self._stillness = Stillness(image)
        self._occupied_s = np.zeros(watched.shape, np.float32)  # by a thing, without a break

    def update(self, thumbnail: np.ndarray, step_s: float) -> list[Detection]:
        background, parked = self._background, self._parked
        aligned = self.registration.align(thumbnail, background.empty, background.threshold, step_s)
        image, gains = background.relight(aligned, self._watched & (self._occupied_s == 0))
        self._stillness.update(image, gains, background.threshold, step_s)

        difference = parked.difference(image, distance(image, background.mean))
        differs = foreground(difference, background.threshold, background.faint) & self._watched
        self.changed_share = share(differs)
        light = background.light
        things = self._things(image, differs, light)

        occupied = np.zeros_like(differs)
        for thing in things:
            occupied |= thing.mask
        self._occupied_s += min(step_s, PARK_S)  # one picture of a time-lapse is no long stay
        self._occupied_s *= grown(occupied, 2)
        learnable = (self._occupied_s == 0) | (self._occupied_s > MAX_STAY_S)
        background.learn(aligned, difference, learnable, parked.covered, step_s)
        return things + parked.detections(light) if background.age_s > WARM_UP_S else []

    def _things(self, image: np.ndarray, differs: np.ndarray, light: float) -> list[Detection]:
        """The patches that are things. Those that have come to stay go into the background."""
        background, things = self._background, []
        layers = image, background.mean, background.threshold, background.restless
        for box, mask in patches(differs, self._min_box_cells):
            around = box.grown(MARGIN_CELLS).cells
            patch = Patch(mask[around], *(layer[around] for layer in layers))
            still_s = self._stillness.of(box, mask)
            cause = patch.cause(moving=not still_s)
            if cause is Cause.THING:
                thing = Detection(
                    box, mask, image, light, still_s, patch.in_clutter, patch.is_white
                )
                if still_s >= PARK_S:
                    self._parked.park(thing)
                else:
                    things.append(thing)
            elif cause in (Cause.GHOST, Cause.LIGHT) and still_s >= ABSORB_S:
                copy_where(grown(mask, 2), image, background.mean)
                self._parked.forget(mask)
        return things
