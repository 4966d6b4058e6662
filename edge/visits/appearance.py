"""Tells a thing that has shifted its stance from another that has taken its place."""

import cv2
import numpy as np

from edge.visits.detection import Detection

NEW_SHARE = 0.35  # A turn or a shadow brings fewer new colours than this, and a second item more.
TURN_SHARE = 0.1  # At most this share of a thing's colours are new when it only turns.
SAME_PLACE = 0.75  # Two masks that overlap this much are of things of one size in one place.
SAME_OUTLINE = 0.92  # Two masks that overlap this much differ only by noise.
SHIFT_SHARE = 0.25  # A nudge moves a thing by up to this share of its size.
SAME_MARKINGS = 0.6  # This correlation survives a nudge, and two things seldom reach it.
PLAIN_LEVELS = 5.0  # A surface that varies less than this has no markings to compare.
MIN_SIDE_CELLS = 16  # A smaller thing has too few cells for a correlation to mean much.
OUTLINE_SHARE = 0.12  # This much of a round thing's box, on each side, shows the background.


def is_another(now: Detection, known: Detection) -> bool:
    new_share = _new_colour_share(now, known)
    if new_share > NEW_SHARE:
        return True
    # A turn changes a thing's markings too, but it changes the outline and keeps the colours.
    shared = np.count_nonzero(now.mask & known.mask_in(now.box))
    overlap = shared / (now.cells + known.cells - shared)
    enough = SAME_PLACE if new_share > TURN_SHARE else SAME_OUTLINE
    return bool(overlap >= enough) and _has_new_markings(now, known)


def _new_colour_share(now: Detection, known: Detection) -> float:
    """It is 0 for a part of the known thing, as when a hand lets go, and for a nearer view."""
    before = known.colours_at(now.light) * max(1.0, now.cells / known.cells)
    return float(1 - np.minimum(now.colours, before).sum() / now.cells)


def _has_new_markings(now: Detection, known: Detection) -> bool:
    """Whether no nudge or about-turn makes the two alike."""
    side = min(known.box.width, known.box.height)
    if side < MIN_SIDE_CELLS:
        return False
    inside = known.box.grown(-round(OUTLINE_SHARE * side))
    markings = known.pixels_in(inside)
    if markings.std(axis=(0, 1)).max() < PLAIN_LEVELS:
        return False
    near = now.pixels_in(inside.grown(round(SHIFT_SHARE * side)))
    return all(
        cv2.matchTemplate(near, pose, cv2.TM_CCOEFF_NORMED).max() < SAME_MARKINGS
        for pose in (markings, cv2.flip(markings, 1))
    )
