"""How far back is the mix the same as now? Each block's start is one guess at its last change.

The run from there to now, with some pseudo-counts of the training prior, is a candidate prior.
Candidates are weighed by Bayes' rule, with a fixed share handed back to all of them at each step
(Herbster and Warmuth 1998), so that one that has been wrong for months can win in a moment.
"""

import numpy as np

from edge.priors.auto.blocks import Blocks, block_sizes
from edge.priors.checks import Arrays, Saved
from edge.priors.rules import START_DECISIONS, Site
from edge.priors.window import Window

# From a site of one class to a long tail. The last outweighs any window: "nothing has shifted".
PSEUDO_COUNTS = np.array([1.0, 8.0, 64.0, 1e12])
SHARE = 0.01  # a mix may last as little as 100 decisions
# A mix that has held for long is quick to return (Bousquet and Warmuth 2002). The longest run gets
# up to this share too: after a picture that is no evidence of change, and after one that is.
RETURN_SHARES = (0.8, 0.1)
# A mix has held for long after some hundred decisions. A few dozen clear pictures can end that.
SETTLING_RATE, UNSETTLING_RATE = 0.005, 0.03

# A block's row: its candidates' weights, sums of the signs that `Shrinkage` reads, and counts.
WEIGHTS, SIGNS, COUNTS = slice(0, 4), slice(4, 6), slice(6, None)


class RunLengths:
    """A candidate is never built: its likelihood and the blend are both linear in the blocks.

    The products use einsum, because BLAS would wake threads that compete with the model's.
    """

    def __init__(self, window: Window, site: Site) -> None:
        self._window, self._site = window, site
        self._blocks = self._no_blocks()
        self._totals = PSEUDO_COUNTS  # each candidate's counts in all, as of the last `blend`
        self._reach = 0.0  # 1 if the memory reaches back over half of the window
        self._settled = 0.0  # the recent mean of that
        self._returning = 0.0  # the share for the longest run
        if site.start is not None:
            row = self._blocks.append(START_DECISIONS)
            row[WEIGHTS][0], row[COUNTS] = 1, START_DECISIONS * site.start

    def blend(self) -> tuple[np.ndarray, float, np.ndarray]:
        """The weighted mean of the candidates, of their lengths, and of their decisions' signs."""
        rows, sizes = self._blocks.rows, np.array(self._blocks.sizes, float)
        self._totals = _since(sizes) + PSEUDO_COUNTS
        if not len(rows):
            return self._site.neutral, 0.0, np.zeros(2)
        weights = self._weights()
        per_count = weights / self._totals
        # A block is part of every run that starts at or before it.
        mix = np.einsum("b,bk->k", per_count.sum(axis=1).cumsum(), rows[:, COUNTS])
        mix += (per_count @ PSEUDO_COUNTS).sum() * self._site.neutral
        memory = float(rows[:, WEIGHTS].sum(axis=1).cumsum() @ sizes)
        presence = weights.sum(axis=1).cumsum()
        self._reach = min(2 * memory / sizes.sum(), 1.0)
        return mix / mix.sum(), memory, presence @ rows[:, SIGNS] / (presence @ sizes)

    def score(self, likelihoods: np.ndarray, evidence: float) -> None:
        """Judge the last `blend` by a picture's likelihoods, scaled to 1 for the training prior."""
        rows = self._blocks.rows
        predictive = np.einsum("bk,k->b", rows[:, COUNTS], likelihoods)
        fits = (_since(predictive) + PSEUDO_COUNTS) / self._totals
        rows[:, WEIGHTS] = self._weights() * fits**evidence

    def add(self, posterior: np.ndarray, signs: tuple[float, float], evidence: float) -> None:
        """Count the window's newest decision, in shares, and start a run at it."""
        row = self._blocks.append(1)
        row[SIGNS], row[COUNTS] = signs, posterior
        weights = self._blocks.rows[:, WEIGHTS]
        total = weights.sum()
        share = SHARE * evidence if total else 1
        weights *= (1 - share) / (total or 1)
        weights += share / weights.size
        self._returning = 0.0
        if evidence:
            rate = SETTLING_RATE if self._reach > self._settled else UNSETTLING_RATE * evidence
            self._settled += rate * (self._reach - self._settled)
            self._returning = float(np.interp(evidence, (0, 1), RETURN_SHARES)) * self._settled**4
        for index in self._blocks.crowded(len(self._window)):
            # The start that is lost lay between two others, which share its weight.
            weights[index + 1] /= 2
            weights[index + 2] += weights[index + 1]
            self._blocks.merge(index)
        self.trim()

    def trim(self) -> None:
        """Drop every block that reaches back past the window. A starting prior goes first."""
        room = len(self._window) + (START_DECISIONS if self._window.first == 0 else 0)
        while sum(self._blocks.sizes) > room:
            weights = self._blocks.rows[:, WEIGHTS]
            weights[1:2] += weights[0]
            self._blocks.remove(0)

    def recount(self, signs: tuple[float, float]) -> None:
        """Start from the window's bare decisions, which are all that another method leaves."""
        classes, sizes = self._window.classes(), block_sizes(len(self._window))
        if self._window.end:
            self._blocks = self._no_blocks()
        classes = classes[len(classes) - sum(sizes) :]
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
            "settled": np.array([self._settled, self._returning]),
        }

    def restore(self, saved: Saved) -> None:
        sizes = saved.array("block_sizes", None, low=1)
        weights = saved.array("block_weights", len(sizes), len(PSEUDO_COUNTS), high=1.001)
        signs = saved.array("block_signs", len(sizes), 2, low=-1e18)
        counts = saved.array("block_counts", len(sizes), len(self._site.neutral))
        saved.require(not len(sizes) or np.isclose(weights.sum(), 1), "block_weights")
        counts[:, self._site.impossible] = 0
        if "settled" in saved:
            self._settled, self._returning = saved.array("settled", 2, high=1).tolist()
        if self._window.end:  # or else there is only a starting prior, and today's is the one
            self._blocks = self._no_blocks()
            for size, row in zip(sizes, np.hstack([weights, signs, counts]), strict=True):
                self._blocks.append(int(size))[:] = row
        self.trim()

    def _weights(self) -> np.ndarray:
        """With the share that returns to the longest run, as far as there is a shift at all."""
        weights = self._blocks.rows[:, WEIGHTS]
        returning = self._returning * (1 - weights[:, -1].sum()) ** 2
        weights = weights * (1 - returning)
        weights[:1, :2] += returning / 2
        return weights

    def _no_blocks(self) -> Blocks:
        return Blocks(COUNTS.start + len(self._site.neutral))


def _since(per_block: np.ndarray) -> np.ndarray:
    """The sum over each run, as a column."""
    return per_block[::-1].cumsum()[::-1, None]
