"""How well one frame shows a visitor."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from edge.core.records import Frame
from edge.visits.blobs import Blob
from edge.visits.thumbnail import SAMPLES_PER_SIDE, Thumbnail, grey

STILL_BONUS = 1.5  # a frame in which it stood still has no motion blur, however it measures
CENTRE_SPREAD = 0.3  # of the region's side: the model sees the centre, and the rest is cropped


@dataclass(frozen=True, eq=False)
class Shot:
    frame: Frame
    view: np.ndarray
    blob: Blob
    merit: float  # grows with how much of the visitor shows, how near the centre, and how sharply

    @classmethod
    def of(cls, thumbnail: Thumbnail, view: np.ndarray, blob: Blob, still: bool) -> "Shot":
        presence = float(_centrality(*blob.mask.shape)[blob.mask].sum())
        merit = presence * _sharpness(thumbnail.samples, blob) * (STILL_BONUS if still else 1)
        return cls(thumbnail.frame, view, blob, merit)


@lru_cache(maxsize=16)
def _centrality(rows: int, columns: int) -> np.ndarray:
    down, across = (cv2.getGaussianKernel(n, CENTRE_SPREAD * n) for n in (rows, columns))
    return np.outer(down, across)


def _sharpness(samples: np.ndarray, blob: Blob) -> float:
    left, top, right, bottom = (SAMPLES_PER_SIDE * side for side in blob.box)
    detail = cv2.Laplacian(grey(samples[top:bottom, left:right]), cv2.CV_16S)
    # The root keeps a sliver with a hard edge from beating the whole thing.
    return float(np.sqrt(1 + cv2.meanStdDev(detail)[1].item()))
