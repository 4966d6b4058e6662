"""Why a patch differs from the background: a thing, or something that only looks like one."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import cv2
import numpy as np

from edge.visits.find.thumbnail import edges, grey, grown, largest_colour, share

SWAY_CELLS, GUST_CELLS = 2, 7  # how far colours are carried: by a tremor, and where leaves move
MARGIN_CELLS = GUST_CELLS  # around the patch, that the tests look at
CLUTTER_SHARE, FOLIAGE_SHARE = 0.03, 0.2  # of those cells are restless: near leaves, and in them
MIN_NOVEL_SHARE = 0.15  # of a thing's cells have colours that are new to the place
WHITE = 255
WHITE_SHARE = 0.9  # of a flake's or a moth's cells are brighter in every colour
TINT = 0.25  # of the light that it adds, at most, is of one colour more than another
FLAKE_CELLS = 3  # from its middle to its edge
GHOST_RATIO = 1.7  # how much stronger the old outline must be than the new
MIN_OUTLINE_SIDES = 3.0  # cells of outline for each of width; what fills the region shows none
SHARP_SHARE = 0.25  # of a thing's outline is abrupt, at least. A cloud's shadow has none
STRONG_EDGE = 5.0  # times the threshold: more than a shake leaves of the background's edges
COLOURED_SHARE = 0.25  # of a soft patch has colours that no light explains, if it is a thing
SAME_PATTERN = 0.75  # a correlation that two different surfaces seldom reach
MIN_PATTERN_CELLS = 40  # fewer can reach it by chance
MIN_CONTRAST = 0.004  # half a level in mid-grey. Less is a plain surface, and rounding error
PATTERN_CELLS = 7  # light varies over more cells than this, and a surface over fewer
OUTLINE_CELLS = 3  # the width that smoothing gives an outline, which is no part of the pattern


class Cause(Enum):
    THING = auto()
    MOTION = auto()  # of the background itself: leaves, water, or what is left of a shake
    WEATHER = auto()  # a flake, a drop or a gnat
    LIGHT = auto()  # a shadow, a lamp or glare
    GHOST = auto()  # the gap where a part of the background has left


@dataclass(frozen=True, eq=False)
class Patch:
    """Each array covers the patch and a margin."""

    mask: np.ndarray
    image: np.ndarray
    background: np.ndarray
    threshold: np.ndarray
    restless: np.ndarray

    def cause(self, moving: bool) -> Cause:
        side = math.sqrt(np.count_nonzero(self.mask))
        has_outline = np.count_nonzero(self._outline) >= MIN_OUTLINE_SIDES * side
        if has_outline and not moving and self._is_ghost():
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
    def _outline(self) -> np.ndarray:
        return grown(self.mask) & grown(~self.mask)

    def _is_ghost(self) -> bool:
        """A thing has an outline. If the outline is in the background, the thing has left."""
        outline = self._outline.view(np.uint8)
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
        steps = edges(self.image / self.background) * grey(self.background) / self.threshold
        abrupt = np.where(self._outline, steps > 1, self.mask & (steps > STRONG_EDGE))
        return bool(np.count_nonzero(abrupt) >= SHARP_SHARE * np.count_nonzero(self._outline))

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
