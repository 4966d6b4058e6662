"""Is the apparent shift just the uneven mix that the model was trained on?

Such a model already favours the common classes, and to favour them again would cost accuracy.
Each class here gives the shift that is left to apply, and the share that it holds back in doubt.
"""

import numpy as np

from edge.priors.auto.shrinkage import RARE_BOOST
from edge.priors.calibration import Calibration
from edge.priors.checks import Arrays, SavedTracker
from edge.priors.rules import Site

# The training mix's weight stays in this range, so that either side can return. It is slow to come
# back, since a run of unknown things fits any broad mix better than it fits the site's.
LEAST_WEIGHT, MOST_WEIGHT = 1e-12, 1 - 1e-4
FIRST_WEIGHT = 0.1  # Small biases prove little, and would otherwise hold a real shift back.
EXPLAINED = 0.85  # Explaining this much of the shift wins, since fitted biases are not exact.

BATCH = 400  # One estimate takes this many pictures. With fewer, lookalikes pass for a bias.
SAMPLED_CLASSES = 200  # Half of them are the commonest, and half come from all the rest.
MIN_CLASSES = 20  # Fewer make too rough a slope.
CHOOSE_AFTER = 20  # After this many decisions, the commonest classes have begun to show.
RIDGE = 0.01  # This is a share of the mean variance.
FAKED, WHOLE = 0.15, 0.4  # Real shifts gave slopes up to the first, and uneven training the second.


class CalibratedMix:
    """A calibration's biases undo the training mix, so they reveal it: it is about π·exp(−bias).

    That mix competes with the estimate. Where it wins, the biases are undone in turn.
    """

    def __init__(self, site: Site, calibration: Calibration) -> None:
        self._shift = -calibration.bias
        self._mix = site.allowed(site.training_prior * np.exp(self._shift - self._shift.max()))
        self._weight = 0.0  # A cold start decides as the calibration does.

    def learn(
        self, logs: np.ndarray, likelihoods: np.ndarray, estimate: np.ndarray, evidence: np.ndarray
    ) -> None:
        trained, estimated = np.einsum("sk,nk->sn", [self._mix, estimate], likelihoods)
        for ratio in ((trained / estimated**EXPLAINED) ** evidence).tolist():
            weight = self._weight or FIRST_WEIGHT
            odds = weight / (1 - weight) * ratio
            self._weight = min(max(odds / (1 + odds), LEAST_WEIGHT), MOST_WEIGHT)

    def discount(self, shift: np.ndarray) -> tuple[np.ndarray, float]:
        return shift + self._weight * (self._shift - shift), 0.0

    def to_arrays(self) -> Arrays:
        return {"training_mix_weight": np.array(self._weight)}

    def restore(self, saved: SavedTracker) -> None:
        if "training_mix_weight" in saved:
            self._weight = saved.number("training_mix_weight", high=MOST_WEIGHT)


class LogitBias:
    """With no calibration, the training mix shows as a bias in every picture's logits.

    A common class also lifts the logits of its lookalikes, but only in the ways in which logits
    vary from picture to picture. Generalised least squares discounts those ways. What it leaves
    is the slope of the mean logit on the apparent shift.
    """

    def __init__(self, site: Site) -> None:
        self._site, self._held, self._seen = site, 0.0, 0
        self._possible = np.flatnonzero(site.neutral)
        self._classes = self._possible[:0]
        self._rows: list[np.ndarray] = []

    def learn(
        self, logs: np.ndarray, likelihoods: np.ndarray, estimate: np.ndarray, evidence: np.ndarray
    ) -> None:
        self._seen += len(logs)
        if self._seen < CHOOSE_AFTER or len(self._possible) < MIN_CLASSES:
            return
        if not self._rows:
            self._classes = self._sample(estimate)
        self._rows.extend(logs[:, self._classes].astype(np.float16))
        if len(self._rows) >= BATCH:
            logits = np.array(self._rows, float) - np.log(self._site.training_prior[self._classes])
            boosts = (estimate * self._site.per_neutral)[self._classes]
            slope = _slope(logits, np.log(boosts + RARE_BOOST))
            self._held, self._rows = float(np.interp(slope, (FAKED, WHOLE), (0, 1))), []

    def discount(self, shift: np.ndarray) -> tuple[np.ndarray, float]:
        return (1 - self._held) * shift if self._held else shift, self._held

    def to_arrays(self) -> Arrays:
        rows = np.array(self._rows, np.float16).reshape(len(self._rows), len(self._classes))
        return {
            "bias_held": np.array(self._held),
            "bias_seen": np.array(self._seen),
            "bias_classes": self._classes.copy(),
            "bias_rows": rows,
        }

    def restore(self, saved: SavedTracker) -> None:
        if "bias_rows" in saved:
            self._held, self._seen = saved.number("bias_held", high=1), saved.count("bias_seen")
            classes = saved.classes("bias_classes", None)
            rows = saved.array("bias_rows", None, len(classes), low=-1e3)
            self._classes, self._rows = classes[classes >= 0], list(rows[:, classes >= 0])

    def _sample(self, estimate: np.ndarray) -> np.ndarray:
        ranked = self._possible[np.argsort(-estimate[self._possible], kind="stable")]
        common, rest = np.split(ranked, [SAMPLED_CLASSES // 2])
        places = np.linspace(0, len(rest) - 1, min(len(rest), SAMPLED_CLASSES // 2)).astype(int)
        return np.concatenate([common, rest[places]])


def _slope(logits: np.ndarray, shift: np.ndarray) -> float:
    logits, shift = logits - logits.mean(axis=1, keepdims=True), shift - shift.mean()
    covariance = np.cov(logits.T)
    # A class's own pictures lift it by right, so they are left out.
    others = logits < logits.max(axis=1, keepdims=True)
    means = (logits * others).sum(axis=0) / np.maximum(others.sum(axis=0), 1)
    ridge = RIDGE * covariance.diagonal().mean() + 1e-9
    weights = np.linalg.solve(covariance + ridge * np.eye(len(shift)), shift)
    return float(weights @ means / (weights @ shift + 1e-9))
