"""What pictures usually look like, from the model's photos and the site's recent pictures.

Lessons alone do not show what a class is not. These pictures do, although nobody has named them.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from edge.core.lessons import RECENT_PICTURES
from edge.core.records import unit

SAME_PICTURE = 0.97  # Above this cosine a view is lingering, and must not crowd out the others.
GROWTH = 1.3  # The background is made again when the pictures seen have grown by this factor,
MAX_GROWTH_PICTURES = 5_000  # or by this many, so that it follows the seasons.
BLOCK_PICTURES = 64  # Up to this many are taken in together, which spares the loop NumPy's calls.
PHOTOS_WORTH = 20  # In the centre, the photos weigh as much as this many pictures from the site.
ORIGIN_WORTH = 2  # With no photos the origin stands in, which keeps a first picture off the centre.
MIN_VARIANCE = 0.1  # A camera that has shown only one thing so far will show others.
NEAR = 0.1  # Pictures are neighbours below this share of the squared distance between unlike ones.
UNLIKE_PAIRS = 0.1  # At least this share of all pairs is taken to show unlike things.
WHITENING = 100.0  # A direction is played down once it holds a hundredth of all the variance.
SPHERE_WORTH = 100  # The covariance of fewer pictures than this is mostly chance.


@dataclass(frozen=True, eq=False)
class Background:
    """The mean and spread of unit-length embeddings, and the pictures that gave them."""

    centre: np.ndarray
    variance: float  # It is summed over the features.
    covariance: np.ndarray  # It is shrunk towards a sphere, and is the inverse of the whitening.
    whitener: np.ndarray  # It gives a centred embedding a length of about 1.
    # The photos, if any, and the site's pictures. Each is centred, and scaled so that whitening
    # treats it as it would a picture that had no part in the covariance.
    groups: tuple[np.ndarray, ...]
    inflation: float  # This is the mean of those scales.
    directions: np.ndarray  # These are the site's pictures, whitened and at length 1.

    @classmethod
    def of(cls, photos: np.ndarray | None, recent: np.ndarray) -> "Background":
        weights = 1 / _neighbours(recent)
        if photos is None:
            pictures, centre = recent, weights @ recent / (weights.sum() + ORIGIN_WORTH)
        else:
            total = weights @ recent + PHOTOS_WORTH * photos.mean(axis=0, dtype=np.float32)
            centre = total / (weights.sum() + PHOTOS_WORTH)
            pictures = np.concatenate([photos, recent], dtype=np.float32)
            weights = np.pad(weights, (len(photos), 0), constant_values=1)
        centred, shares = pictures - centre, weights / weights.sum()
        variance = max(float(shares @ np.square(centred).sum(axis=1)), MIN_VARIANCE)
        weights *= WHITENING / (weights.sum() + SPHERE_WORTH)
        covariance = ((centred.T * weights) @ centred) + variance * np.eye(len(centre))
        factor = cholesky(covariance, lower=True, check_finite=False).astype(np.float32)
        whitener = solve_triangular(factor, np.eye(len(centre), dtype=np.float32), lower=True).T
        whitened = centred @ whitener
        squares = np.square(whitened).sum(axis=1)
        spread = max(float(shares @ squares), MIN_VARIANCE)
        inflations = 1 / (1 - weights * squares)
        left_out = centred * inflations[:, None]
        groups = np.split(left_out, [] if photos is None else [len(photos)])
        return cls(
            centre,
            variance,
            covariance * spread,
            whitener / spread**0.5,
            tuple(groups),
            float(shares @ inflations),
            unit(whitened[-len(recent) :]),
        )


class Pictures:
    """Keeps the recent pictures, and says when they have changed enough for a new background."""

    def __init__(self, photos: np.ndarray | None) -> None:
        self.seen = 0
        self._photos, self._due = photos, 1.0
        self._waiting: list[np.ndarray] = []
        self._recent = deque[np.ndarray](maxlen=RECENT_PICTURES)
        self._chosen: tuple[np.ndarray, ...] = ()
        self._background: Background | None = None

    def add(self, embeddings: np.ndarray) -> bool:
        """Take a row for each picture. Returns whether `background` has changed."""
        self._waiting.extend(embeddings)
        if len(self._waiting) < min(BLOCK_PICTURES, self.seen * (GROWTH - 1) / 2):
            return False
        for start in range(0, len(self._waiting), BLOCK_PICTURES):
            self._keep_distinct(self._waiting[start : start + BLOCK_PICTURES])
        self._waiting = []
        if self.seen < self._due:
            return False
        self._due = min(self.seen * GROWTH, self.seen + MAX_GROWTH_PICTURES)
        self._chosen, self._background = tuple(self._recent), None
        return True

    @property
    def background(self) -> Background:
        """It is made when it is first needed, so a run with no lessons never pays for it."""
        if self._background is None:
            self._background = Background.of(self._photos, np.array(self._chosen))
        return self._background

    def _keep_distinct(self, embeddings: list[np.ndarray]) -> None:
        latest = self._recent[-1] if self._recent else np.zeros_like(embeddings[0])
        block = unit(np.array([latest, *embeddings]))
        kept = [0]
        is_alike = np.einsum("id,jd->ij", block, block) >= SAME_PICTURE
        for row in range(1, len(block)):
            if not is_alike[row, kept[-1]]:
                kept.append(row)
        self._recent.extend(block[kept[1:]])
        self.seen += len(kept) - 1


def _neighbours(pictures: np.ndarray) -> np.ndarray:
    """How many pictures are much like each, itself included.

    They share one picture's weight. Otherwise a site's commonest sight would become its centre,
    and could not be taught.
    """
    apart = np.maximum(1 - pictures @ pictures.T, 0)
    np.fill_diagonal(apart, 0)
    return (apart <= NEAR * np.quantile(apart, 1 - UNLIKE_PAIRS)).sum(axis=1, dtype=np.float32)
