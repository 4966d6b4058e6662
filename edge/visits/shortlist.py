"""The best views of each visit so far, and the bound on the memory that they take."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import cv2

from edge.core.pictures import Planes
from edge.core.records import View

CLEARLY_BETTER = 1.03  # A smaller gain in merit is noise, and no reason to wait longer.
GROWTH = 1.25  # A mask varies by less than this, unless its thing is coming in or coming nearer.
VIEW_GAP_S = 0.2  # Frames that are closer together show the same, and would only vote alike.
GOOD_VIEW = 0.6  # A view with less than this share of the best one's merit would spoil the vote.


@dataclass(eq=False)
class Shot:
    merit: float
    view: View
    cells: int


@dataclass
class Shortlist:
    shots: list[Shot] = field(default_factory=list)  # The best comes first.
    unimproved_s: float = 0.0
    cells: int = 0  # The thing was this large when it last grew clearly.
    last_seen: float = 0.0
    split_at: float = -math.inf  # Another thing last parted from this one at this time.
    confirmed: bool = False
    moved: bool = False  # The thing has moved since its best frame.
    heading: complex | None = None

    def offer(self, shot: Shot, room: int) -> None:
        if not self.shots or shot.merit > CLEARLY_BETTER * self.shots[0].merit:
            self.unimproved_s, self.moved = 0.0, False
        if shot.cells > GROWTH * self.cells:  # A thing that still grows may yet show better.
            self.unimproved_s, self.cells = 0.0, shot.cells
        kept: list[Shot] = []
        for each in sorted([*self.shots, shot], key=lambda each: -each.merit):
            time_s = each.view.frame.time_s
            if all(abs(time_s - other.view.frame.time_s) >= VIEW_GAP_S for other in kept):
                kept.append(each)
        self.shots = [each for each in kept[:room] if each.merit >= GOOD_VIEW * kept[0].merit]


def fit_into(max_bytes: int, shortlists: Iterable[Shortlist]) -> None:
    """Let go of pixels until the views take no more than `max_bytes`.

    A view keeps its whole frame while there is room, which costs no copy. Then the views are cut
    out, the runners-up first. If the crops alone are too large, the largest are halved.
    """
    ranked = [(rank, shot) for each in shortlists for rank, shot in enumerate(each.shots)]
    ranked.sort(key=lambda pair: (-pair[0], pair[1].view.frame.index))
    shots = [shot for _, shot in ranked]
    while _held_bytes(shots) > max_bytes:
        if whole := next((shot for shot in shots if not shot.view.patch), None):
            whole.view = whole.view.cut_out()
        else:
            largest = max(shots, key=lambda shot: shot.view.pixels().nbytes)
            largest.view = replace(largest.view, patch=_halved(largest.view.pixels()))


def _held_bytes(shots: list[Shot]) -> int:
    held = {shot.view.patch or shot.view.frame for shot in shots}
    return sum(each.nbytes for each in held)


def _halved(patch: Planes) -> Planes:
    def half(shape: tuple[int, ...]) -> tuple[int, int]:
        return math.ceil(shape[0] / 2), math.ceil(shape[1] / 2)

    arrays = tuple(cv2.resize(array, half(array.shape)[::-1]) for array in patch.arrays)
    return Planes(arrays, half(patch.shape), patch.to_bgr)
