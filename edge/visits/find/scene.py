"""What one camera's region looks like, and which things are in it now.

thumbnail ─► undo the shake ─► undo the light ─► patches that differ ─► their causes ─► detections
"""

from dataclasses import replace

import cv2
import numpy as np

from edge.visits.boxes import Box
from edge.visits.detection import Detection
from edge.visits.find.background import MIN_LEVELS, Background
from edge.visits.find.causes import MARGIN_CELLS, Cause, Patch
from edge.visits.find.parked import ParkedThings
from edge.visits.find.registration import Registration
from edge.visits.find.segmentation import foreground, patches
from edge.visits.find.stillness import Stillness
from edge.visits.find.thumbnail import (
    HALO_CELLS,
    copy_where,
    distance,
    grown,
    levels,
    regridded,
    share,
    watched_cells,
)
from edge.visits.finder import Search
from edge.visits.grid import Grid

MIN_BOX_CELLS = 25  # Smoothing spreads a single noisy pixel over a box nearly this large.
WARM_UP_S = 0.45  # What flew through the first picture leaves a ghost, which clears in this time.
ABSORB_S = 0.2  # A ghost or a patch of light that has been still for this long is background.
OUTLINE_NOISE = 0.01  # Noise stirs no more than this share of the outline of a patch at rest.
PROOF_S = 5.0  # What moves in the first picture has passed by then, unless it is leaves or water.
PARK_S = 3.0  # A thing that has been still for this long is background too, until it moves again.
MAX_STAY_S = 300.0  # What stirs in one place for longer is learnt, as a new plant in the wind is.
WHOLE_VIEW_SHARE = 0.5  # Where more differs, it is one thing that fills the view, or a new scene.
COVERED_SHARE = 0.75  # A thing this large may cover the rest in a step, which looks like light.
LOCAL_SHARE = 0.1  # A change of light or a shake stirs more of the picture than this.
MAX_REST_S = 0.3  # A picture that does not change is examined this often, to follow the light.


class Scene:
    """Takes the first thumbnail for the empty scene."""

    def __init__(self, thumbnail: np.ndarray, grid: Grid, search: Search) -> None:
        self.grid, self.search = grid, search
        self.changed_share = 0.0  # This share of the cells differs from the background.
        self._watched = watched_cells(grid, search.ignore)
        self._min_box_cells = max(search.min_area * grid.whole.area, MIN_BOX_CELLS)
        self._registration = Registration()
        self._background = Background(levels(thumbnail))
        self._parked = ParkedThings(self._background)
        self._stillness = Stillness(levels(thumbnail))
        self._occupied_s = np.zeros(self._watched.shape, np.float32)
        self._unproven = np.ones_like(self._watched)
        self._detections: list[Detection] = []
        self._is_at_rest = False  # Each patch has been still for long enough to know its cause.
        # These are the last thumbnail that was examined, and the seconds since.
        self._examined, self._rest_s = thumbnail, 0.0
        # These are the last one in which the light and shake were measured, and the seconds since.
        self._measured, self._measured_s = thumbnail, 0.0

    @property
    def shift_share(self) -> float:
        """How far the camera has moved since the background began, as a share of the region."""
        return abs(self._registration.shift_at(self.grid.whole)) / self.grid.whole.size

    def continued(self, thumbnail: np.ndarray, grid: Grid, search: Search) -> "Scene":
        """The scene for another search, which still knows what the things in view hide."""
        scene = Scene(thumbnail, grid, search)
        taken = ((self._occupied_s > 0) | self._parked.covered).astype(np.float32)
        hidden = regridded(taken, self.grid, grid, np.zeros_like(scene._occupied_s)) > 0
        scene._background.inherit(self._background, self.grid, grid, hidden)
        scene._occupied_s[hidden] = ABSORB_S
        scene._unproven &= ~hidden
        return scene

    def update(self, thumbnail: np.ndarray, step_s: float) -> list[Detection]:
        """The things in the thumbnail. While nothing changes, most thumbnails are passed over."""
        self._rest_s += step_s
        may_rest = self._is_at_rest and self._rest_s < MAX_REST_S
        if may_rest and cv2.norm(thumbnail, self._examined, cv2.NORM_INF) < MIN_LEVELS:
            return [replace(x, still_s=x.still_s + self._rest_s) for x in self._detections]
        self._detections = self._examine(thumbnail, self._rest_s)
        self._examined, self._rest_s = thumbnail, 0.0
        return self._detections

    def _steadied(self, thumbnail: np.ndarray, step_s: float) -> np.ndarray:
        """The picture without its shake. The background is brought into the picture's light."""
        background, picture = self._background, levels(thumbnail)
        self._measured_s += step_s
        stirred = share(cv2.absdiff(thumbnail, self._measured) > MIN_LEVELS // 2)
        if self._measured_s < MAX_REST_S and stirred < LOCAL_SHARE and not self.shift_share:
            return picture
        self._registration.update(picture, background.empty, background.threshold, self._measured_s)
        aligned = self._registration.aligned(picture, background.empty)
        self._parked.wake_large(aligned)
        clear = self._watched & (self._occupied_s == 0)
        if share(self._occupied_s > 0) > COVERED_SHARE:
            clear[:] = False
        self._stillness.relight(background.follow_light(aligned, clear))
        self._measured, self._measured_s = thumbnail, 0.0
        return aligned

    def _examine(self, thumbnail: np.ndarray, step_s: float) -> list[Detection]:
        background, parked = self._background, self._parked
        aligned = self._steadied(thumbnail, step_s)
        image = background.unshaded(aligned)
        self._stillness.update(image, background.threshold, step_s)
        if background.age_s < PROOF_S:
            self._prove(image)

        difference = parked.difference(image, distance(image, background.mean))
        differs = foreground(difference, background.threshold, background.faint) & self._watched
        self.changed_share = share(differs)
        self._is_at_rest = background.age_s > WARM_UP_S
        things, occupied = [], np.zeros_like(differs)
        for box, mask in patches(differs, self._min_box_cells, WHOLE_VIEW_SHARE):
            if found := self._unchanged(box, mask, step_s) or self._things_in(box, mask, image):
                things += found
                occupied |= mask

        self._occupied_s += min(step_s, PARK_S)  # One picture of a time-lapse is no long stay.
        self._occupied_s *= grown(occupied, HALO_CELLS)
        learnable = (self._occupied_s == 0) | (self._occupied_s > MAX_STAY_S)
        background.learn(aligned, difference, learnable, parked.covered, step_s)
        if background.age_s <= WARM_UP_S:
            return []
        things += parked.detections()
        return [replace(x, shift=self._registration.shift_at(x.box)) for x in things]

    def _prove(self, image: np.ndarray) -> None:
        """A cell's background is the first colour that holds still, since things may be passing."""
        proven = self._unproven & self._stillness.cells_still_for(ABSORB_S)
        copy_where(proven, image, self._background.mean)
        self._unproven &= ~proven

    def _unchanged(self, box: Box, mask: np.ndarray, step_s: float) -> list[Detection]:
        """The thing that this patch was at the last look, if it has been at rest since before."""
        for thing in self._detections:
            if thing.box == box and thing.still_s > ABSORB_S and not thing.parked:
                still_s = self._stillness.of(box.cells, mask[box.cells])
                if step_s + ABSORB_S < still_s < PARK_S:
                    return [replace(thing, still_s=still_s)]
        return []

    def _things_in(self, box: Box, mask: np.ndarray, image: np.ndarray) -> list[Detection]:
        """The things that make up one patch. What has come to stay goes into the background."""
        background, things = self._background, []
        window = box.grown(MARGIN_CELLS).cells
        layers = image, background.mean, background.threshold, background.restless
        whole = Patch(mask[window], *(layer[window] for layer in layers))
        for patch in whole.without_soft_light(self._min_box_cells):
            still_s = self._stillness.of(window, patch.mask)
            self._is_at_rest &= still_s >= ABSORB_S
            cause = patch.cause(moving=not still_s)
            if cause is Cause.THING:
                things.append(self._detection(patch, window, still_s))
            elif cause in (Cause.GHOST, Cause.LIGHT) and self._has_stayed(patch, window, still_s):
                gone = np.zeros_like(mask)
                gone[window] = patch.mask
                copy_where(grown(gone, HALO_CELLS), image, background.mean)
                self._parked.forget(gone)
        for thing in things:
            if thing.still_s >= PARK_S:
                self._parked.park(thing, image)
        return [thing for thing in things if thing.still_s < PARK_S]

    def _has_stayed(self, patch: Patch, window: tuple[slice, slice], still_s: float) -> bool:
        """A plain thing that slides away changes no cells but some on its outline."""
        stirred = ~self._stillness.cells_still_for(ABSORB_S)[window]
        return still_s >= ABSORB_S and share(stirred[patch.outline]) <= OUTLINE_NOISE

    def _detection(self, patch: Patch, window: tuple[slice, slice], still_s: float) -> Detection:
        left, top, width, height = cv2.boundingRect(patch.mask.view(np.uint8))
        own = np.s_[top : top + height, left : left + width]
        left, top = left + window[1].start, top + window[0].start
        return Detection(
            self.grid,
            Box(left, top, left + width, top + height),
            patch.mask[own].copy(),
            patch.image[own].copy(),
            self._background.light,
            still_s=still_s,
            in_clutter=patch.in_clutter,
            white=patch.is_white,
        )
