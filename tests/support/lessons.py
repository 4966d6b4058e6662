"""Embeddings in clusters, with a model that knows only some of them."""

import numpy as np

KNOWN = ["apple", "pear", "plum"]
FEATURES = 24
CENTRES = np.random.default_rng(0).normal(size=(6, FEATURES))


def picture(kind, rng, looks_like=None):
    """Logits and an embedding. The model takes a kind that it lacks for `looks_like`."""
    lead = kind if looks_like is None else looks_like
    logits = 4 * np.eye(len(KNOWN))[lead] + rng.normal(size=len(KNOWN))
    return logits, CENTRES[kind] + 0.4 * rng.normal(size=FEATURES)
