"""Bias-corrected temperature scaling (Alexandari et al. 2020), made safe for few, uneven photos."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

BLOCK_SCORES = 2**18  # worked on at a time, so that no temporary grows to photos × classes
# Most networks need a temperature within a factor of 2 or 3 of 1. Photos that are all decided
# rightly would otherwise drive it to 0.
LOG_TEMPERATURE_SD = 0.5
MAX_LOG_TEMPERATURE = 10.0  # keeps the search from overflowing
BIAS_VARIANCE_RANGE = (1e-4, 2.0)  # from no bias to speak of, to what a few odd photos may claim


def softmax(scores: np.ndarray) -> np.ndarray:
    """Along the last axis. SciPy's takes several times as long on a single row."""
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


def row_blocks(logits: np.ndarray, count: int | None = None) -> Iterator[slice]:
    """Slices over the rows of `logits`, or over a list of `count` of them."""
    step = max(1, BLOCK_SCORES // logits.shape[1])
    return (slice(row, row + step) for row in range(0, count or len(logits), step))


def fit_scaling(
    logits: np.ndarray, chosen: np.ndarray, labels: np.ndarray, training_prior: np.ndarray
) -> tuple[float, np.ndarray]:
    """The temperature and the biases, from the `chosen` rows. A class with no photo gets 0."""
    photos = _BalancedPhotos(logits, chosen, labels, training_prior)
    size = len(photos.classes)
    fitted = photos.fit(np.zeros(size + 1), np.full(size, 1 / BIAS_VARIANCE_RANGE[0]))
    for _ in range(2):  # large biases show their full size only once they are roughly fitted
        fitted = photos.fit(fitted, photos.bias_penalties(fitted))
    bias = np.zeros(logits.shape[1])
    bias[photos.classes] = fitted[:-1]
    return float(np.exp(fitted[-1])), bias


class _BalancedPhotos:
    """The likelihood over the photographed classes alone, with each class weighing the same.

    A point is the biases of those classes, followed by the log of the temperature.
    """

    def __init__(
        self, logits: np.ndarray, chosen: np.ndarray, labels: np.ndarray, training_prior: np.ndarray
    ) -> None:
        self._chosen = chosen
        self.classes, self._labels, self._counts = np.unique(
            labels, return_inverse=True, return_counts=True
        )
        self._logits, self._log_prior = logits, np.log(training_prior[self.classes])
        weights = 1 / self._counts[self._labels]
        self._weights = weights * weights.sum() / (weights @ weights)  # sums to what they are worth

    def fit(self, start: np.ndarray, bias_penalties: np.ndarray) -> np.ndarray:
        """The most probable point."""
        penalties = np.append(bias_penalties, LOG_TEMPERATURE_SD**-2)
        # The search runs in units of the rough curvature, which saves most of its rounds.
        worth = self._weights.sum()
        unit = (penalties + np.append(0 * bias_penalties + worth / len(start), worth) / 2) ** -0.5

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            point = scaled * unit
            loss, gradient = penalties @ point**2 / 2, penalties * point
            for weights, scores, _, errors, losses in self._blocks(point):
                loss += weights @ losses
                gradient[:-1] += weights @ errors
                gradient[-1] -= weights @ np.einsum("nk,nk->n", errors, scores)
            return loss, gradient * unit

        bound = MAX_LOG_TEMPERATURE / unit[-1]
        bounds = [(None, None)] * len(bias_penalties) + [(-bound, bound)]
        options = {"gtol": 0.01, "maxiter": 200}  # a hundredth of a standard error
        found = minimize(objective, start / unit, jac=True, bounds=bounds, options=options)
        return found.x * unit

    def bias_penalties(self, point: np.ndarray) -> np.ndarray:
        """Shrink the biases by as much as chance explains them (empirical Bayes).

        A class's pull away from 0 has the mean square noise + (curvature × its true bias)².
        """
        slope, curvature, noise, own = np.full((4, len(self.classes)), 1e-9)
        for weights, _, probabilities, errors, _ in self._blocks(point):
            slope += weights @ errors
            curvature += weights @ (probabilities * (1 - probabilities))
            noise += weights**2 @ errors**2
            own += weights @ np.minimum(errors, 0)
        # The number of photos of a class is not left to chance, so their mean error is no noise.
        noise -= own**2 / (self._counts + 1)
        pull = curvature * point[:-1] - slope
        variance = np.clip((pull**2 - noise).sum() / (curvature**2).sum(), *BIAS_VARIANCE_RANGE)
        return (noise / curvature).clip(min=0.1) / variance

    def _blocks(self, point: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """A few photos at a time: weights, logits / T, probabilities, their errors, and losses."""
        for rows in row_blocks(self._logits, len(self._chosen)):
            logits = self._logits[self._chosen[rows]].take(self.classes, axis=1)
            scores = logits.astype(float) / np.exp(point[-1])
            fused = scores + (point[:-1] - self._log_prior)
            probabilities = softmax(fused)
            truth = np.arange(len(fused)), self._labels[rows]
            losses = fused.max(axis=1) - fused[truth] - np.log(probabilities.max(axis=1))
            errors = probabilities.copy()
            errors[truth] -= 1
            yield self._weights[rows], scores, probabilities, errors, losses
