"""How photos are weighed against names, for an image-and-text model.

The constants were chosen with SigLIP on shop and trail-camera photos, so that a class gains from
its photos while the classes that have none keep nearly all of their recall.
"""

import numpy as np

from edge.core.records import unit
from edge.model.new_head import Linear

WEIGHT_PER_PHOTO = 30  # One photo a class is worth this many logits for 1 in cosine.
MAX_WEIGHT = 400  # Beyond this, the names would hardly count.
CHANCE_SHORTFALL = 2.0  # A good name too may trail another by this many logits on a few photos.
LIKENESS_SLOPE = 60  # Against names alone, a class gains this many logits for 1 in cosine.
STRAY_SHARE = 0.1  # At most this share of other classes' photos is taken to be like a class's own.
UNRELATED_COSINE = 0.8  # Unrelated pictures are this alike, if no other photos show more.
LONE_PHOTO_COSINE = 0.9  # This stands in for the likeness within a class that has one photo.


def with_names(
    discriminants: list[Linear], text: np.ndarray, embeddings: np.ndarray, truth: np.ndarray
) -> list[Linear]:
    """The names' logits, plus each discriminant, which weighs more as the classes have more photos.

    A name that loses its own photos to other names, as a product code does, is raised to match.
    """
    classes, counts = np.unique(truth, return_counts=True)
    weight = min(WEIGHT_PER_PHOTO * np.median(counts), MAX_WEIGHT)
    shortfalls = np.zeros(len(text))
    shortfalls[classes] = [_shortfall(text, k, embeddings[truth == k]) for k in classes]
    raises = np.maximum(shortfalls - CHANCE_SHORTFALL, 0)
    return [Linear(text + weight * x.weights, raises + weight * x.bias) for x in discriminants]


def fit_levels(
    text: np.ndarray, has_photos: np.ndarray, embeddings: np.ndarray, truth: np.ndarray
) -> Linear:
    """The two ways in which a class with photos can outscore the classes that have only names.

    Its name can do so alone, as it would with no photos. And its name can do so with help, which
    makes up its shortfall once a picture is halfway from the other classes' photos to its own.
    """
    rows = [(weights, 0.0) for weights in text[has_photos]]
    classes = np.unique(truth)
    if len(classes):
        means = unit(np.array([embeddings[truth == k].sum(axis=0) for k in classes]))
        # Photos from one camera are all alike, so the bar rises to the likeness between classes.
        to_others = np.where(truth[:, None] == classes, -1, embeddings @ means.T).max(axis=1)
        bar = max(UNRELATED_COSINE, float(np.quantile(to_others, 1 - STRAY_SHARE)))
        for k, mean in zip(classes, means, strict=True):
            members = embeddings[truth == k]
            halfway = max(bar, (bar + _own_likeness(members)) / 2)
            bias = _shortfall(text, k, members) - LIKENESS_SLOPE * halfway
            rows.append((text[k] + LIKENESS_SLOPE * mean, bias))
    return Linear(*map(np.array, zip(*rows, strict=True)))


def _shortfall(text: np.ndarray, index: int, members: np.ndarray) -> float:
    """How far a class's name trails the best name, on a typical one of its photos."""
    logits = members @ text.T
    return float(np.median(logits.max(axis=1) - logits[:, index]))


def _own_likeness(members: np.ndarray) -> float:
    """A typical photo's cosine to the mean of the others in its class."""
    if len(members) == 1:
        return LONE_PHOTO_COSINE
    return float(np.median((members * unit(members.sum(axis=0) - members)).sum(axis=1)))
