"""How far back is the mix the same as now? Each block's start is one guess at its last change.

The run from there to now, with some pseudo-counts of the training prior, is a candidate prior.
Candidates are weighed by Bayes' rule, with a fixed share handed back to all of them at each step
(Herbster and Warmuth 1998), so that one that has been wrong for months can win in a moment.
"""

import math

import numpy as np

from edge.priors.auto.blocks import Blocks, block_sizes
from edge.priors.checks import Arrays, SavedTracker
from edge.priors.rules import START_DECISIONS, Site
from edge.priors.window import Window

# From a site of one class to a long tail. The last outweighs any window: "nothing has shifted".
PSEUDO_COUNTS = np.array([1.0, 8.0, 64.0, 1e12])
SHARE = 0.01  # A mix may last as little as 100 decisions.
# A mix that has held for long is quick to return (Bousquet and Warmuth 2002). The longest run gets
# up to this share too: after a picture that is no evidence of change, and after one that is.
RETURN_SHARES = (0.9, 0.1)
# A mix has held for long after some hundred decisions. A few dozen clear pictures can end that.
SETTLING_RATE, UNSETTLING_RATE = 0.005, 0.02

# A block's row: its candidates' weights, sums of the signs that `Shrinkage` reads, and counts.
WEIGHTS, SIGNS, COUNTS = slice(0, 4), slice(4, 6), slice(6, None)


class RunLengths:
    """A candidate is never built: its likelihood and the blend are both linear in the blocks.

    The products use einsum, because BLAS would wake threads that compete with the model's.
    """

    def __init__(self, window: Window, site: Site) -> None:
        self._window, self._site = window, site
        self._blocks = self._no_blocks()
        self._reach = 0.0  # This is 1 if there is a shift, and it has held for half of the window.
        self.settled = 0.0  # This is the recent mean of that.
        self._returning = 0.0  # This share goes to the longest run.
        if site.start is not None:
            row = self._blocks.append(START_DECISIONS)
            row[WEIGHTS][0], row[COUNTS] = 1, START_DECISIONS * site.start

    def blend(self) -> tuple[np.ndarray, float, np.ndarray]:
        """The weighted mean of the candidates, of their lengths, and of their decisions' signs."""
        rows, sizes = self._blocks.rows, np.array(self._blocks.sizes, float)
        if not len(rows):
            return self._site.neutral, 0.0, np.zeros(2)
        weights = self._weights(self._returning)
        per_count = weights / (_since(sizes)[:, None] + PSEUDO_COUNTS)
        # A block is part of every run that starts at or before it.
        mix = np.einsum("b,bk->k", per_count.sum(axis=1).cumsum(), rows[:, COUNTS])
        mix += (per_count @ PSEUDO_COUNTS).sum() * self._site.neutral
        memory = float(rows[:, WEIGHTS].sum(axis=1).cumsum() @ sizes)
        presence = weights.sum(axis=1).cumsum()
        shifted = float(rows[:, WEIGHTS][:, :-1].sum())
        self._reach = min(2 * memory / sizes.sum(), 1.0) * shifted**0.5
        return mix / mix.sum(), memory, presence @ rows[:, SIGNS] / (presence @ sizes)

    def learn(
        self,
        likelihoods: np.ndarray,
        posteriors: np.ndarray,
        signs: np.ndarray,
        evidence: np.ndarray,
    ) -> None:
        """Judge the candidates by some pictures in turn, and count those as one new block.

        Each argument has a row for each picture. Likelihoods are 1 under the training prior.
        """
        row = self._blocks.append(len(evidence))
        row[SIGNS] = signs.sum(axis=0)
        fits = self._count(likelihoods, posteriors)
        weights = self._blocks.rows[:, WEIGHTS]
        weights[:] = self._weights(self._returning)
        # The shares that fall between the pictures are handed out before them and after them.
        *earlier, last = evidence.tolist()
        staying = math.prod(1 - self._settle(weight) for weight in earlier)
        _share_out(weights, SHARE * sum(earlier) / 2)
        log_fits = np.log(fits) @ evidence
        weights[:] = self._weights(1 - staying) * np.exp(log_fits - log_fits.max())
        _share_out(weights, SHARE * (sum(earlier) / 2 + last))
        self._returning = self._settle(last)
        for index in self._blocks.crowded(len(self._window)):
            # The start that is lost lay between two others, which share its weight.
            weights[index + 1] /= 2
            weights[index + 2] += weights[index + 1]
            self._blocks.merge(index)
        self.trim()

    def fits_window(self, waiting: int) -> bool:
        """Whether the blocks lie inside the window, if `waiting` decisions came after them."""
        room = len(self._window) + (START_DECISIONS if self._window.first == 0 else 0)
        return sum(self._blocks.sizes) + waiting <= room

    def trim(self) -> None:
        """Drop every block that reaches back past the window. A starting prior goes first."""
        while not self.fits_window(0):
            weights = self._blocks.rows[:, WEIGHTS]
            weights[1:2] += weights[0]
            self._blocks.remove(0)

    def recount(self, signs: tuple[float, float]) -> None:
        """Start from the window's bare decisions, which are all that another method leaves."""
        classes, sizes = self._window.classes(), block_sizes(len(self._window))
        if self._window.end:
            self._blocks = self._no_blocks()
        for size, end in zip(sizes, np.cumsum(sizes), strict=True):
            row = self._blocks.append(size)
            row[WEIGHTS], row[SIGNS] = 1 / len(PSEUDO_COUNTS) / len(sizes), np.multiply(signs, size)
            row[COUNTS] = np.bincount(classes[end - size : end], minlength=len(self._site.neutral))
        self._blocks.rows[:, COUNTS][:, self._site.impossible] = 0

    def to_arrays(self) -> Arrays:
        rows = self._blocks.rows
        return {
            "block_sizes": np.array(self._blocks.sizes, np.int64),
            "block_weights": rows[:, WEIGHTS].copy(),
            "block_signs": rows[:, SIGNS].copy(),
            "block_counts": rows[:, COUNTS].copy(),
            "settled": np.array([self.settled, self._returning]),
        }

    @staticmethod
    def is_in(saved: SavedTracker) -> bool:
        """Whether `auto` saved this state, and not another method."""
        return "block_sizes" in saved

    def restore(self, saved: SavedTracker) -> None:
        sizes = saved.array("block_sizes", None, low=1)
        weights = saved.array("block_weights", len(sizes), len(PSEUDO_COUNTS), high=1.001)
        signs = saved.array("block_signs", len(sizes), 2, low=-1e18)
        counts = saved.by_class("block_counts", len(sizes))
        saved.require(not len(sizes) or np.isclose(weights.sum(), 1), "block_weights")
        counts[:, self._site.impossible] = 0
        if "settled" in saved:
            self.settled, self._returning = saved.array("settled", 2, high=1).tolist()
        if self._window.end:  # Otherwise only a starting prior was saved, and today's holds.
            self._blocks = self._no_blocks()
            for size, row in zip(sizes, np.hstack([weights, signs, counts]), strict=True):
                self._blocks.append(int(size))[:] = row

    def _count(self, likelihoods: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
        """Fill the newest block. Returns each candidate's likelihood for each of its pictures."""
        counts = self._blocks.rows[:, COUNTS]
        # A picture is predicted from the older blocks, and from the new pictures before it.
        predictive = _since(np.einsum("bk,nk->bn", counts, likelihoods))
        running = np.cumsum(posteriors, axis=0)
        predictive[:, 1:] += np.einsum("nk,nk->n", running[:-1], likelihoods[1:])
        counts[-1] = running[-1]
        lengths = _since(np.array(self._blocks.sizes))[:, None] + np.arange(-len(running), 0)
        pseudo_counts = PSEUDO_COUNTS[:, None]
        return (predictive[:, None] + pseudo_counts) / (lengths[:, None] + pseudo_counts)

    def _settle(self, evidence: float) -> float:
        """Follow how long the mix has held. Returns the share that goes to the longest run."""
        rate = SETTLING_RATE if self._reach > self.settled else UNSETTLING_RATE * evidence
        self.settled += rate * (self._reach - self.settled)
        most, least = RETURN_SHARES
        return (most + evidence * (least - most)) * self.settled**4

    def _weights(self, returning: float) -> np.ndarray:
        """The candidates' weights, with this share returned to the longest run."""
        weights = self._blocks.rows[:, WEIGHTS] * (1 - returning)
        weights[:1, :2] += returning / 2
        return weights

    def _no_blocks(self) -> Blocks:
        return Blocks(COUNTS.start + len(self._site.neutral))


def _since(per_block: np.ndarray) -> np.ndarray:
    """The sum over each run."""
    return per_block[::-1].cumsum(axis=0)[::-1]


def _share_out(weights: np.ndarray, share: float) -> None:
    """Scale `weights` to sum to 1, with `share` of that spread evenly."""
    if total := weights.sum():
        weights *= (1 - share) / total
    weights += (share if total else 1) / weights.size
