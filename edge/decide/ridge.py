"""Ridge regression from running sums, so that a lesson can be added or taken out exactly."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

Targets = dict[int, float]  # by class. The rest are 0

MAX_WAITING = 512  # embeddings: enough for a fast matrix product, and few enough to keep


class ClassSums:
    """Σ t·x and Σ t for each class, where t is an embedding's target for that class."""

    def __init__(self, features: int) -> None:
        self.totals: Counter[int] = Counter()
        self._features = features
        self._sums = defaultdict[int, np.ndarray](lambda: np.zeros(features))

    def add(self, embedding: np.ndarray, targets: Targets, sign: int) -> None:
        for index, target in targets.items():
            self._sums[index] += sign * target * embedding
            self.totals[index] += sign * target  # type: ignore[assignment]
            if self.totals[index] < 1e-6:
                del self._sums[index], self.totals[index]

    def centred(self, classes: Sequence[int], centre: np.ndarray) -> np.ndarray:
        """Σ t·(x − centre), with a row for each of `classes`."""
        sums = np.zeros((len(classes), self._features))
        for row, index in enumerate(classes):
            if index in self._sums:
                sums[row] = self._sums[index] - self.totals[index] * centre
        return sums


class Gram:
    """Σ x·xᵀ. Embeddings wait to be added together, which is far quicker than one by one."""

    def __init__(self, features: int) -> None:
        self._products, self._sum = np.zeros((features, features)), np.zeros(features)
        self._count = 0
        self._waiting: list[tuple[np.ndarray, int]] = []

    def add(self, embedding: np.ndarray, sign: int) -> None:
        self._waiting.append((embedding, sign))
        if len(self._waiting) == MAX_WAITING:
            self._add_waiting()

    def ridge(self, centre: np.ndarray, penalty: np.ndarray) -> "Ridge":
        self._add_waiting()
        cross = np.outer(self._sum - self._count * centre / 2, centre)
        return Ridge(self._products - cross - cross.T + penalty, centre)

    def _add_waiting(self) -> None:
        if self._waiting:
            rows, signs = (np.array(part, float) for part in zip(*self._waiting, strict=True))
            self._products += (rows.T * signs) @ rows
            self._sum, self._count = self._sum + signs @ rows, self._count + int(signs.sum())
            self._waiting = []


class Ridge:
    """The factorised problem, which then serves any targets."""

    def __init__(self, scatter: np.ndarray, centre: np.ndarray) -> None:
        self._centre = centre.astype(np.float32)
        self._factor = cholesky(scatter, lower=True, check_finite=False).astype(np.float32)

    def weights(self, centred_sums: np.ndarray) -> np.ndarray:
        """A row for each class."""
        right = centred_sums.T.astype(np.float32)
        return cho_solve((self._factor, True), right, check_finite=False).T

    def forecasts(
        self, embeddings: np.ndarray, weights: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """For the newest lessons, in order: what each was predicted to be from those before it.

        One factorisation of I − H, where H is the hat matrix, stands for a refit without each
        lesson and all later ones.
        """
        centred = embeddings - self._centre
        whitened = solve_triangular(self._factor, centred.T, lower=True, check_finite=False)
        remainder = (1 + 1e-4) * np.eye(len(centred)) - whitened.T @ whitened
        upper = cholesky(remainder[::-1, ::-1], lower=True, check_finite=False)[::-1, ::-1]
        errors = solve_triangular(upper, targets - centred @ weights.T, check_finite=False)
        return targets - errors / upper.diagonal()[:, None]
