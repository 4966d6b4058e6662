"""What the lessons so far make of stored events. A decision on record is never changed."""

import threading
from typing import Any

import numpy as np

from edge.decide.decider import Decider
from edge.priors.calibration import Calibration
from edge.priors.scaling import softmax
from edge.store.history import History, queries


class Suggestions:
    """Has a decider of its own, so that the loop's is never touched. Safe from any thread."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._decider: Decider | None = None
        self._revision = 0
        self._lock = threading.Lock()

    def add_to(self, events: list[dict[str, Any]]) -> None:
        """Give each event that has no name a `suggestion`, once there are lessons."""
        with self._lock:
            decider = self._up_to_date()
            if not len(decider.learner):
                return
            fusion, known = decider.fusion(), decider.learner.known
            for event in events:
                if event["taught_label"] is None and (
                    seen := queries.observation(self._history, event["id"])
                ):
                    taught = np.full(len(decider.labels) - known, seen.shift.max(initial=0))
                    prior = np.concatenate([seen.shift, taught])
                    shares = softmax(fusion.apply(seen.logits, seen.embedding) + prior)
                    event["suggestion"] = {
                        "label": decider.labels[shares.argmax()],
                        "confidence": round(float(shares.max()), 4),
                    }

    def _up_to_date(self) -> Decider:
        if self._decider is None:
            model = self._history.model
            calibration = Calibration.from_arrays(model.calibration) if model.calibration else None
            self._decider = Decider(model.labels, calibration, method="none")
        for revision, lesson in self._history.lessons(self._revision):
            self._decider.learner.apply(lesson)
            self._revision = revision
        return self._decider
