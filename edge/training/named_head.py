"""How photos are weighed against names, for an image-and-text model.

The constants were chosen with SigLIP on shop and trail-camera photos, so that a class gains from
its photos while the classes that have none keep nearly all of their recall.
"""

import numpy as np

from edge.core.records import unit
from edge.model.new_head import Linear

WEIGHT_PER_PHOTO = (
    30  # One photo a class is worth this many logits for a difference of 1 in cosine.
)
MAX_WEIGHT = 400  # Beyond this, the names would hardly count.
RELATED_COSINE = 0.8  # A picture that is less like a class's photos than this gains nothing.
RELATED_SLOPE = 25  # Above that it gains this many logits for 1 in cosine, so at most 5.
LONE_PHOTO_COSINE = 0.9  # This stands in for the likeness within a class that has one photo.
OVERRULING_SLOPE = 100  # This is about as steep as the names' own logits.


def with_names(discriminant: Linear, text: np.ndarray, truth: np.ndarray) -> Linear:
    """The names' logits, plus a discriminant that weighs more as the classes have more photos."""
    photos_per_class = np.median(np.unique(truth, return_counts=True)[1])
    photos = discriminant.scaled(min(WEIGHT_PER_PHOTO * photos_per_class, MAX_WEIGHT))
    return Linear(text + photos.weights, photos.bias)


def fit_levels(
    text: np.ndarray, has_photos: np.ndarray, embeddings: np.ndarray, truth: np.ndarray
) -> Linear:
    """The ways in which a class with photos can outscore the classes that have only names.

    Its name can do so alone, as it would with no photos. Its name can do so with help, where a
    picture is like its photos. And where other names would still take most of its photos, as
    happens to a product code, likeness alone can overrule those names.
    """
    rows = [(weights, 0.0) for weights in text[has_photos]]
    classes = np.unique(truth)
    if len(classes):
        means = unit(np.array([embeddings[truth == k].sum(axis=0) for k in classes]))
        # Photos from one camera are all alike, so the bar rises to the likeness between classes.
        to_others = np.where(truth[:, None] == classes, -1, embeddings @ means.T).max(axis=1)
        bar = max(RELATED_COSINE, float(np.median(to_others)))
        for k, mean in zip(classes, means, strict=True):
            rows.append((text[k] + RELATED_SLOPE * mean, -RELATED_SLOPE * bar))
            members = embeddings[truth == k]
            by_names, likeness = members @ text.T, _own_likeness(members)
            helped = by_names[:, k] + RELATED_SLOPE * np.maximum(likeness - bar, 0)
            level = np.maximum(helped, by_names[:, has_photos].max(axis=1))
            if np.mean(level < by_names.max(axis=1)) > 0.5:
                weights = text[by_names.argmax(axis=1)].mean(axis=0) + OVERRULING_SLOPE * mean
                midway = max(bar, (bar + float(np.median(likeness))) / 2)
                rows.append((weights, -OVERRULING_SLOPE * midway))
    return Linear(*map(np.array, zip(*rows, strict=True)))


def _own_likeness(members: np.ndarray) -> np.ndarray:
    """Each photo's cosine to the mean of the others in its class."""
    if len(members) == 1:
        return np.array([LONE_PHOTO_COSINE])
    return (members * unit(members.sum(axis=0) - members)).sum(axis=1)
