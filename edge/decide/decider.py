"""The one class through which the live loop, replay and users' own loops decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from edge.core.records import Fusion, Scores
from edge.priors.calibration import Calibration
from edge.priors.tracker import Decision, PriorTracker


@dataclass(frozen=True)
class LabelledDecision(Decision):
    """A decision with its classes' names. `label` is None if it was rejected."""

    label: str | None
    raw_label: str


class Decider:
    """Holds one camera's prior and rules. It does no I/O and reads no clock.

    `step` ranks in NumPy. Where an engine ranks, call `fusion`, `decide` and `learn` in turn.
    `options` are those of `PriorTracker`.
    """

    def __init__(
        self, labels: Sequence[str], calibration: Calibration | None = None, **options: Any
    ) -> None:
        self.labels = tuple(labels)
        self.tracker = PriorTracker(len(self.labels), calibration, **options)

    def step(self, logits: ArrayLike, *, time_s: float | None = None) -> LabelledDecision:
        """Decide under the present prior, then learn from the scores."""
        return self._labelled(self.tracker.step(logits, time_s))

    def fusion(self, time_s: float | None = None) -> Fusion:
        """What the engine needs in order to rank a picture that was taken at `time_s`."""
        self.tracker.advance(time_s)
        return Fusion(self.tracker.log_prior, self.tracker.inverse_temperature)

    def decide(self, scores: Scores) -> LabelledDecision:
        """Apply the rules to the engine's own ranking. Nothing is learnt."""
        top = zip(scores.top_indices.tolist(), scores.top_probabilities.tolist(), strict=True)
        return self._labelled(self.tracker.judge(tuple(top), scores.logits))

    def learn(self, scores: Scores, time_s: float | None = None) -> None:
        """Count one sighting towards the prior."""
        self.tracker.observe(scores.logits, time_s)

    def _labelled(self, decision: Decision) -> LabelledDecision:
        label = None if decision.index is None else self.labels[decision.index]
        return LabelledDecision(
            **vars(decision), label=label, raw_label=self.labels[decision.raw_index]
        )
