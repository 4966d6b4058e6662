"""Telling a thing that has shifted its stance from another that has taken its place."""

import cv2
import numpy as np

from edge.visits.detection import Detection

NEW_SHARE = 0.35  # more than a turn or a shadow brings, and less than a second item does
TURN_SHARE = 0.1  # of its colours are new, at most, when a thing only turns
SAME_PLACE, SAME_OUTLINE = 0.75, 0.92  # of the cells that either covers, both do
SHIFT_SHARE = 0.25  # of its size, that it can move and still be in the same place
SAME_MARKINGS = 0.6  # a correlation that survives a nudge, and that two things seldom reach
PLAIN_LEVELS = 5.0  # a surface that varies less has no markings to compare
MIN_SIDE_CELLS = 16  # nor has a thing that is smaller
OUTLINE_SHARE = 0.12  # of its size, all round, may show the background instead


def is_another(now: Detection, known: Detection) -> bool:
    new_share = _new_colour_share(now, known)
    if new_share > NEW_SHARE:
        return True
    # A turn changes a thing's markings too, but it changes the outline and keeps the colours.
    overlap = np.count_nonzero(now.mask & known.mask) / np.count_nonzero(now.mask | known.mask)
    enough = SAME_PLACE if new_share > TURN_SHARE else SAME_OUTLINE
    return bool(overlap >= enough) and _has_new_markings(now, known)


def _new_colour_share(now: Detection, known: Detection) -> float:
    """0 for a part of the known thing (a hand has let go), or for more of it (it came nearer)."""
    before = known.colours_at(now.light) * max(1.0, now.cells / known.cells)
    return float(1 - np.minimum(now.colours, before).sum() / now.cells)


def _has_new_markings(now: Detection, known: Detection) -> bool:
    """No nudge or about-turn makes the two alike."""
    side = min(known.box.width, known.box.height)
    if side < MIN_SIDE_CELLS:
        return False
    inside = known.box.grown(-OUTLINE_SHARE * side)
    markings = known.image[inside.cells]
    if markings.std(axis=(0, 1)).max() < PLAIN_LEVELS:
        return False
    near = now.image[inside.grown(SHIFT_SHARE * side).cells]
    return all(
        cv2.matchTemplate(near, pose, cv2.TM_CCOEFF_NORMED).max() < SAME_MARKINGS
        for pose in (markings, cv2.flip(markings, 1))
    )
