"""Why a patch differs from the background: a thing, or something that only looks like one."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import cv2
import numpy as np

from edge.visits.find.segmentation import patches
from edge.visits.find.thumbnail import (
    distance,
    edges,
    grey,
    grown,
    in_each_colour,
    largest_colour,
    share,
)

SWAY_CELLS, GUST_CELLS = 2, 7  # A tremor carries colours this far, and so does wind in leaves.
MARGIN_CELLS = GUST_CELLS  # The tests look this far around a patch.
CLUTTER_SHARE = 0.03  # Near leaves, at least this share of the cells around a patch are restless.
FOLIAGE_SHARE = 0.2  # Among leaves, at least this share of them are.
MIN_NOVEL_SHARE = 0.15  # At least this share of a thing's cells have colours new to the place.
WHITE = 255
WHITE_SHARE = 0.9  # A flake or a moth brightens all of its cells but those on its rim.
TINT = 0.25  # White light may add this much less of one colour than of another.
FLAKE_CELLS = 3  # No part of a flake or a drop is further than this from its edge.
GHOST_RATIO = 1.7  # A thing on a patterned ground never weakens the outline by this factor.
MIN_OUTLINE_SIDES = 3.0  # What fills the region has fewer cells of outline for each of its width.
SHARP_SHARE = 0.25  # At least this much of a thing's outline is abrupt, and none of a cloud's.
STRONG_EDGE = 5.0  # What a shake leaves of the background's edges is under this many thresholds.
SAME_COLOUR = 0.5  # Shade tints a surface by fewer thresholds than this.
FAINT_EDGE = 0.4  # Noise makes steps of fewer thresholds than this.
SLOPE = np.ones((7, 7), np.uint8)  # A slope changes three times as much across this as in a step.
ABRUPT_SHARE = 0.55  # A step has a third of a slope's change, and three quarters of an edge's.
MIN_SOFT_SHARE = 0.15  # A smaller soft part of a patch is only the blur of its own outline.
COLOURED_SHARE = 0.25  # A soft patch is a thing if no light explains this share of its colours.
SAME_PATTERN = 0.75  # Two different surfaces seldom reach this correlation.
MIN_PATTERN_CELLS = 40  # Fewer cells can reach it by chance.
MIN_CONTRAST = 0.004  # This is half a level in mid-grey. A plain surface has only rounding error.
PATTERN_CELLS = 7  # Light varies over more cells than this, and a surface over fewer.
OUTLINE_CELLS = 3  # Smoothing makes an outline this wide, and it is no part of the pattern.


class Cause(Enum):
    THING = auto()
    MOTION = auto()  # The background itself moves: leaves, water, or what is left of a shake.
    WEATHER = auto()  # It is a flake, a drop or a gnat.
    LIGHT = auto()  # It is a shadow, a lamp or glare.
    GHOST = auto()  # It is the gap where a part of the background has left.


@dataclass(frozen=True, eq=False)
class Patch:
    """Each array covers the patch and a margin."""

    mask: np.ndarray
    image: np.ndarray
    background: np.ndarray
    threshold: np.ndarray
    restless: np.ndarray

    def without_soft_light(self, min_box_cells: float) -> list["Patch"]:
        """The patch's parts once soft shadows and glows are taken off, or else the patch itself.

        Soft light joins neighbours, and makes a thing's box too large. It keeps the background's
        colour, and it can be reached from outside the patch without crossing an edge.
        """
        gain = grey(self.image) / grey(self.background)
        relit = self.background * in_each_colour(gain)
        keeps_colour = distance(self.image, relit) < SAME_COLOUR * self.threshold
        passable = ~self.mask | (keeps_colour & ~self._has_edge(gain))
        count, labels = cv2.connectedComponents(passable.view(np.uint8), connectivity=4)
        is_outside = np.zeros(count, bool)
        is_outside[labels[~self.mask]] = True
        solid = ~is_outside[labels]
        if np.count_nonzero(solid) > (1 - MIN_SOFT_SHARE) * np.count_nonzero(self.mask):
            return [self]
        # Light gets into a plain grey thing through any gap in its outline, but not past its hull.
        parts = [self.mask & _hull(part) for _, part in patches(solid, min_box_cells)]
        return [replace(self, mask=part) for part in parts] or [self]

    def cause(self, moving: bool) -> Cause:
        side = math.sqrt(np.count_nonzero(self.mask))
        has_outline = np.count_nonzero(self.outline) >= MIN_OUTLINE_SIDES * side
        if has_outline and self._is_ghost():
            return Cause.GHOST
        if moving and self.is_white and grown(~self.mask, FLAKE_CELLS).all():
            return Cause.WEATHER
        if not self._has_novel_colours():
            return Cause.MOTION
        is_soft = has_outline and not self._is_sharp()
        if (is_soft and (moving or not self._is_many_coloured())) or self._keeps_pattern():
            return Cause.LIGHT
        return Cause.THING

    @property
    def in_clutter(self) -> bool:
        return share(self.restless) > CLUTTER_SHARE

    @cached_property
    def is_white(self) -> bool:
        """Whether it only adds white light, as a moth by a lamp does, or partly covers with white.

        A cover takes each colour the same share of its way to white, so over grass it adds purple.
        """
        inside = self.mask.view(np.uint8)
        now, before = (np.array(cv2.mean(x, inside)[:3]) for x in (self.image, self.background))
        added, covered = now - before, (now - before) / np.maximum(WHITE - before, 1)
        if not any(each.min() > (1 - TINT) * max(each.max(), 0) for each in (added, covered)):
            return False
        return share((grey(self.image) > grey(self.background))[self.mask]) > WHITE_SHARE

    @cached_property
    def outline(self) -> np.ndarray:
        return grown(self.mask) & grown(~self.mask)

    @cached_property
    def _steps(self) -> np.ndarray:
        """The edges that the background lacks, in thresholds."""
        return edges(self.image / self.background) * grey(self.background) / self.threshold

    def _has_edge(self, gain: np.ndarray) -> np.ndarray:
        """A faint step is an edge too, if it is most of the change around it, and so no slope."""
        slope = cv2.morphologyEx(gain, cv2.MORPH_GRADIENT, SLOPE)
        slope *= grey(self.background) / self.threshold
        return self._steps > np.clip(ABRUPT_SHARE * slope, FAINT_EDGE, 1)

    def _is_ghost(self) -> bool:
        """A thing has an outline. If the outline is in the background, the thing has left."""
        outline = self.outline.view(np.uint8)
        old, new, least = (
            cv2.mean(levels, outline)[0]
            for levels in (edges(self.background), edges(self.image), self.threshold)
        )
        return old > max(GHOST_RATIO * new, least)

    def _has_novel_colours(self) -> bool:
        """What sways shows only the colours that the background has close by."""
        reach = GUST_CELLS if share(self.restless) > FOLIAGE_SHARE else SWAY_CELLS
        near = np.ones((2 * reach + 1,) * 2, np.uint8)
        darkest, brightest = cv2.erode(self.background, near), cv2.dilate(self.background, near)
        beyond = largest_colour(cv2.max(self.image - brightest, darkest - self.image))
        return share((beyond > self.threshold)[self.mask]) >= MIN_NOVEL_SHARE

    def _is_sharp(self) -> bool:
        """A car's soft shadow hides its outline, so strong edges within the patch count too."""
        steps = self._steps
        abrupt = np.where(self.outline, steps > 1, self.mask & (steps > STRONG_EDGE))
        return bool(np.count_nonzero(abrupt) >= SHARP_SHARE * np.count_nonzero(self.outline))

    def _is_many_coloured(self) -> bool:
        """Light of one colour scales a surface, or as glare adds to it. Neither explains this."""
        now, before = self.image[self.mask], self.background[self.mask]
        tinted = before * (now.sum(axis=0) / before.sum(axis=0))
        scaled = tinted * (now.sum(axis=1) / tinted.sum(axis=1))[:, None]
        glared = before + (now - before).mean(axis=1, keepdims=True)
        errors = np.minimum(*(np.abs(now - lit).max(axis=1) for lit in (scaled, glared)))
        return share(errors > self.threshold[self.mask]) > COLOURED_SHARE

    def _keeps_pattern(self) -> bool:
        """Lamps and shadows change a surface's brightness, and leave its pattern."""
        inside = ~grown(~self.mask, OUTLINE_CELLS)
        if np.count_nonzero(inside) < MIN_PATTERN_CELLS:
            return False
        weight = inside.astype(np.float32)
        count = cv2.blur(weight, (PATTERN_CELLS,) * 2)[inside]

        def pattern(image: np.ndarray) -> np.ndarray:
            """How much brighter each cell is than the others around it."""
            levels = grey(image)
            around = cv2.blur(levels * weight, (PATTERN_CELLS,) * 2)[inside]
            return levels[inside] * count / around - 1

        new, old = pattern(self.image), pattern(self.background)
        norms = np.linalg.norm(new), np.linalg.norm(old)
        has_contrast = min(norms) > MIN_CONTRAST * math.sqrt(len(new))
        return bool(has_contrast and new @ old > SAME_PATTERN * math.prod(norms))


def _hull(mask: np.ndarray) -> np.ndarray:
    corners = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, (1,)).view(bool)
