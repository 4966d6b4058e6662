"""Shows stored crops to a model that did not decide them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import cv2
import numpy as np

from edge.classifier import Classifier
from edge.core.lessons import Observation
from edge.core.records import Fusion
from edge.runtime.cpu import OnnxRuntimeBackend
from edge.runtime.driver import Backend, score_all
from edge.store.history import History, HistoryUnavailableError, UnknownEventError, queries
from edge.store.history.second_looks import store_scores
from edge.video.preprocess import prepare


def spare_backend(classifier: Classifier) -> Backend:
    """One thread of the CPU, since the engine is the loop's."""
    return OnnxRuntimeBackend(classifier.folder.graph_path, threads=1)


def rescore(
    history: History, classifier: Classifier, backend: Backend, ids: Iterable[str]
) -> dict[str, Observation]:
    """What the model makes of each event that still has a crop. That is also stored."""
    no_prior = np.zeros(len(classifier.folder.labels), np.float32)
    seen = {
        event_id: Observation(scores.embedding, scores.logits, no_prior)
        for event_id, scores in score_all(
            backend, _crops(history, classifier, ids), Fusion(no_prior)
        )
        if scores.are_finite and scores.embedding is not None
    }
    with suppress(HistoryUnavailableError):  # Then they are scored again when they are needed.
        store_scores(history, seen.items())
    return seen


def _crops(
    history: History, classifier: Classifier, ids: Iterable[str]
) -> Iterator[tuple[str, np.ndarray]]:
    for event_id in ids:
        with suppress(UnknownEventError):  # It has just been pruned or deleted.
            jpeg = queries.picture(history, event_id)
            crop = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None
            if crop is not None:
                yield event_id, prepare(crop, classifier.folder.preprocessing)
