"""Telling a visitor that has shifted its stance from another that has taken its place."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.visits.blobs import grown

BINS = 8  # for each of blue, green and red
NEW_SHARE = 0.35  # more than a turn or a shadow brings, and less than a second item does
TURN_SHARE = 0.1  # of its colours are new, at most, when a thing only turns
SAME_PLACE, SAME_OUTLINE = 0.75, 0.92  # of the cells that either covers, both do
SHIFT_SHARE = 0.25  # of its size, that it can move and still be in the same place
SAME_MARKINGS = 0.6  # a correlation that survives a nudge, and that two things seldom reach
PLAIN_LEVELS = 5.0  # a surface that varies less has no markings to compare
MIN_SIDE_CELLS = 8  # nor has a thing that is smaller
# Spreads each bin over its neighbours, so that a colour on a bin's edge may fall either side.
_SPREAD = np.array([[0.5 ** abs(i - j) ** 2 for j in range(BINS)] for i in range(BINS)])
_SPREAD /= _SPREAD.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Look:
    """A visitor at one moment: a picture that nobody writes to, and its cells in it."""

    view: np.ndarray
    mask: np.ndarray

    def replaces(self, known: "Look") -> bool:
        new_share = _new_colour_share(self, known)
        if new_share > NEW_SHARE:
            return True
        # A turn changes a thing's markings too, but it changes the outline and keeps the colours.
        overlap = np.count_nonzero(self.mask & known.mask) / np.count_nonzero(
            self.mask | known.mask
        )
        enough = SAME_PLACE if new_share > TURN_SHARE else SAME_OUTLINE
        return bool(overlap >= enough) and _has_new_markings(self, known)


def _new_colour_share(look: Look, known: Look) -> float:
    """0 for a part of the known thing (a hand has let go), or for more of it (it came nearer)."""
    now, before = _colours(look), _colours(known)
    explained = np.minimum(now, before * max(1.0, now.sum() / before.sum()))
    return float(1 - explained.sum() / now.sum())


def _colours(look: Look) -> np.ndarray:
    """How many of its cells have each colour."""
    levels, mask = cv2.convertScaleAbs(look.view), look.mask.view(np.uint8)
    counts = cv2.calcHist([levels], [0, 1, 2], mask, [BINS] * 3, [0, 256] * 3)
    for _ in range(3):
        counts = np.moveaxis(counts @ _SPREAD.T, 0, -1)
    return counts


def _has_new_markings(look: Look, known: Look) -> bool:
    """No nudge or about-turn makes the two alike."""
    left, top, width, height = cv2.boundingRect((~grown(~known.mask)).view(np.uint8))
    if min(width, height) < MIN_SIDE_CELLS:
        return False
    reach = round(SHIFT_SHARE * min(width, height))
    markings = known.view[top + 1 : top + height - 1, left + 1 : left + width - 1]
    if markings.std(axis=(0, 1)).max() < PLAIN_LEVELS:
        return False
    padded = cv2.copyMakeBorder(look.view, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    near = padded[top : top + height + 2 * reach, left : left + width + 2 * reach]
    return all(
        cv2.matchTemplate(near, pose, cv2.TM_CCOEFF_NORMED).max() < SAME_MARKINGS
        for pose in (markings, cv2.flip(markings, 1))
    )
