"""From a learner's lessons to the correction that the engine adds. docs/teaching.md has more."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from edge.core.classes import Classes
from edge.core.limits import MAX_LESSON_CLASSES
from edge.core.records import NEVER, Correction, Fusion
from edge.decide import likeness
from edge.decide.background import Background
from edge.decide.ridge import ClassSums, Gram, Targets
from edge.decide.stacking import BARE_PRIOR, PRIOR, Stack, Terms, fit_weights
from edge.priors.scaling import softmax

PENALTY = 0.15  # The ridge's penalty is this multiple of the background's covariance.
# A model is often sure of a stranger, but less so than of its own classes, and that difference is
# lost in probabilities close to 1. So its logits are normalised at a higher temperature, and scaled
# back afterwards. That moves its classes together against the taught ones.
MAX_TEMPERATURE = 4.0
OWN_LESSONS = 10  # Lessons on its own classes show how sure it usually is. So many give half.
FREQUENCY_DECAY = 0.97  # So the mix of about 30 lessons counts.
FLOOR = 0.25  # A class may lose this much of its gain, times its largest guess that was refuted.
GUESSED_CLASSES = 100  # So many with no lesson are corrected too: those most often guessed wrongly.
# A taught class's boundary leaves STRAY_SHARE of the background on its side. The background may
# hold the class itself, so it goes only OF_EXPECTED of the way to the score that a new picture of
# the class should get. The model's photos are known to be of other classes, so it goes further if
# more than MOST_PHOTOS of them would stray, but only OF_FITTED of the way to the lessons' score.
STRAY_SHARE, OF_EXPECTED = 0.02, 0.7
MOST_PHOTOS, OF_FITTED = 0.03, 0.75
FEW_PICTURES = 10  # With a background of so few, most other things look like the class too.
HELD_OUT_SHARE = 0.5  # A new picture of a class scores about this share of what its lessons do.
CONTRASTING_LESSONS = 5  # So many lessons on other classes have half the say in that boundary.
NEGLIGIBLE_SAY = 0.02


@dataclass(frozen=True, eq=False)
class HeldLesson:
    """A lesson as the learner holds it."""

    index: int
    embedding: np.ndarray  # It has length 1.
    scores: np.ndarray  # These are calibrated log-probabilities.
    shift: np.ndarray
    guesses: Targets  # These are the model's probabilities under the prior.
    decided: str | None
    serial: int  # A later picture has a higher number.


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that the lessons add. The arrays cover the model's classes and then the taught ones."""

    correction: Correction
    offsets: np.ndarray
    frequencies: np.ndarray  # They are kept apart, or the tracker would count the mix twice.
    # A bare backbone has no scores to stand for all that was not taught. With these added, a
    # class's corrected score is its log odds against something else.
    against_others: np.ndarray | None
    temperature: float  # The model's logits are normalised at this.

    def fusion(self, log_prior: np.ndarray, inverse_temperature: float) -> Fusion:
        return Fusion(log_prior, inverse_temperature / self.temperature, self.correction)


class Totals:
    """Sums over all the lessons, to which one can be added and from which it can be taken."""

    def __init__(self, features: int) -> None:
        self.gram = Gram(features)
        self.labels, self.guesses = ClassSums(features), ClassSums(features)

    def add(self, lesson: HeldLesson, sign: int) -> None:
        self.gram.add(lesson.embedding, sign)
        self.labels.add(lesson.embedding, {lesson.index: 1.0}, sign)
        self.guesses.add(lesson.embedding, lesson.guesses, sign)


def usual_shift(shift: np.ndarray) -> np.ndarray:
    """What the prior adds to the class of a typical picture, along the last axis.

    A taught class gets this, since it is here although the tracker may have yet to count it.
    """
    if not shift.shape[-1]:
        return np.zeros(shift.shape[:-1])
    return (softmax(shift) * shift).sum(axis=-1)


class _Linear(NamedTuple):
    """A linear function of the centred embedding for each corrected class."""

    rows: np.ndarray  # Each class has a row.
    forecasts: np.ndarray  # Each judged lesson has a row, from only the lessons before it.


class Fitting:
    """One fit. `judged` are the lessons on the newest pictures, in order. They choose the weights.

    Arrays have a column for each corrected class: those with lessons, and those often mistaken.
    """

    def __init__(
        self,
        totals: Totals,
        judged: Sequence[HeldLesson],
        classes: Classes,
        background: Background,
        bias: np.ndarray,
    ) -> None:
        """`bias` is the calibration's, which the prior adds in full whatever the model's weight."""
        self._bias = bias
        self._judged, self._classes, self._background = judged, classes, background
        counts = totals.labels.totals
        guessed = (k for k, _ in totals.guesses.totals.most_common() if k not in counts)
        indices = sorted([*counts, *islice(guessed, GUESSED_CLASSES)][:MAX_LESSON_CLASSES])
        self._indices, self._lessons = np.array(indices), np.array([counts[k] for k in indices])
        self._is_taught = self._indices >= classes.known
        self._labels = np.searchsorted(indices, [lesson.index for lesson in judged])
        self._is_label = np.eye(len(indices), dtype=np.float32)[self._labels]
        earlier = (self._lessons - self._is_label[::-1].cumsum(axis=0)[::-1]).astype(np.float32)
        self._was_named = earlier > 0
        self._frequencies = np.log1p(_running_counts(self._is_label))
        self._guesses = _table([lesson.guesses for lesson in judged], indices)
        self._sums = totals.labels.centred(indices, background.centre).astype(np.float32)
        self._temperature, self._level, scores = self._normalised()
        self._model, self._offsets = self._model_scores(scores)

        embeddings = np.array([lesson.embedding for lesson in judged])
        ridge = totals.gram.ridge(background.centre.astype(float), PENALTY * background.covariance)
        centred, whitener = embeddings - background.centre, background.whitener
        rows = ridge.weights(self._sums - totals.guesses.centred(indices, background.centre))
        errors = self._is_label - self._guesses
        self._residual = _Linear(rows, ridge.forecasts(embeddings, rows, errors))
        lent = likeness.lent(centred, (earlier * self._is_label).sum(axis=1), background)
        sums = self._sums + self._is_label.T @ lent
        plain, scale = self._likeness(centred, centred + lent, sums), background.variance**-0.5
        self._plain = _Linear(scale * plain.rows, scale * plain.forecasts)
        whitened = self._likeness(*(rows @ whitener for rows in (centred, centred + lent, sums)))
        self._whitened = _Linear(whitened.rows @ whitener.T, whitened.forecasts)
        if classes.known:
            # So far the regression mends the model alone. In a round of boosting, half of it
            # turns to the mistakes that all the terms together would have made.
            missed = self._is_label - self._stack().shares[:, :-1]
            rows, errors = (rows + ridge.weights(missed.T @ centred)) / 2, (errors + missed) / 2
            self._residual = _Linear(rows, ridge.forecasts(embeddings, rows, errors))

    def fitted(self) -> Fitted:
        known, size = self._classes.known, len(self._classes.labels)
        weights, is_taught = self._stack().weights, self._is_taught
        gains = np.array(
            [
                weights.residual + weights.taught_residual * is_taught,
                np.where(is_taught, weights.taught_likeness, weights.likeness),
                np.where(is_taught, weights.taught_whitened, weights.whitened),
            ],
            np.float32,
        )
        parts = [*zip(gains, (self._residual, self._plain, self._whitened), strict=True)]
        linear = _Linear(
            np.sum([gain[:, None] * part.rows for gain, part in parts], axis=0),
            np.sum([gain * part.forecasts for gain, part in parts], axis=0),
        )
        constants = weights.taught * is_taught
        frequencies = weights.frequency * self._frequencies[-1]
        frequencies += weights.named * ((self._lessons > 0) & ~is_taught)
        say, boundaries = self._boundaries(linear)
        lifts, against_others = say * (-boundaries - constants), None
        if known:
            constants, frequencies = constants + lifts, (1 - say) * frequencies
        else:
            against_others = self._spread(lifts + (1 - say) * frequencies)

        at_centre = linear.rows @ self._background.centre
        offsets = np.full(size, NEVER)
        offsets[:known] = weights.model * (self._bias + self._level) - self._bias
        offsets[self._indices[is_taught]] = 0
        offsets += self._spread(constants - at_centre)
        limits = self._limits(gains.sum(axis=0))
        correction = Correction(
            np.pad(linear.rows, ((1, 0), (0, 0))).astype(np.float32, "C"),
            self._spread(np.arange(1, len(self._indices) + 1)).astype(np.int32),
            float(weights.model * self._temperature),
            np.array([self._spread(limit + at_centre) for limit in limits], np.float32),
        )
        frequencies = self._spread(frequencies)
        return Fitted(correction, offsets, frequencies, against_others, self._temperature)

    def _likeness(self, centred: np.ndarray, added: np.ndarray, sums: np.ndarray) -> _Linear:
        forecasts = likeness.forecasts(centred, added, self._is_label, sums)
        return _Linear(likeness.directions(sums), self._was_named * forecasts)

    def _stack(self) -> Stack:
        """The terms have one more column, for all the classes that are not corrected."""
        is_taught = np.broadcast_to(self._is_taught, self._is_label.shape)
        residual, plain = self._residual.forecasts, self._plain.forecasts
        whitened = self._whitened.forecasts
        terms = Terms(
            model=self._model,
            residual=residual,
            likeness=plain * ~is_taught,
            whitened=whitened * ~is_taught,
            named=self._was_named & ~is_taught,
            taught=is_taught,
            taught_residual=residual * is_taught,
            taught_likeness=plain * is_taught,
            taught_whitened=whitened * is_taught,
            frequency=self._frequencies[:-1],
            decided=self._was_decided(),
        )
        terms = Terms(terms.model, *(np.pad(term, ((0, 0), (0, 1))) for term in terms[1:]))
        if self._classes.known:
            return fit_weights(terms, self._offsets, self._labels, PRIOR)
        # A bare backbone's last column is "something else", as each class's first lesson was.
        was_class = self._was_named[np.arange(len(self._labels)), self._labels]
        labels = np.where(was_class, self._labels, len(self._indices))
        return fit_weights(terms, self._offsets, labels, BARE_PRIOR)

    def _normalised(self) -> tuple[float, float, np.ndarray]:
        """The temperature, the normaliser's usual level, and the lessons' scores under both."""
        scores = np.array([lesson.scores for lesson in self._judged], np.float32)
        is_own = ~self._is_taught[self._labels]
        if not (own := int(is_own.sum())):
            return 1.0, 0.0, scores
        temperature = 1 + (MAX_TEMPERATURE - 1) * own / (own + OWN_LESSONS)
        levels = temperature * logsumexp((scores - self._bias) / temperature, axis=1, keepdims=True)
        level = float(levels.mean() + levels.std())  # Only unusual doubt favours a taught class.
        return temperature, level, scores + (level - levels)

    def _model_scores(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's scores and the prior's shifts, with a last column for all other classes."""
        own, known = self._indices[~self._is_taught], self._classes.known
        shifts = np.array([lesson.shift for lesson in self._judged], np.float32)
        model, offsets = np.zeros((2, len(scores), len(self._indices) + 1), np.float32)
        model[:, : len(own)], offsets[:, : len(own)] = scores[:, own], shifts[:, own]
        offsets[:, len(own) :] = usual_shift(shifts)[:, None]
        offsets[:, :-1][self._is_taught & ~self._was_named] = NEVER  # It was no class yet.
        if len(own) < known:
            scores[:, own] = NEVER
            model[:, -1] = scores.max(axis=1)
            offsets[:, -1] = logsumexp(scores + shifts, axis=1) - model[:, -1]
        elif known:
            offsets[:, -1] = NEVER
        return model, offsets

    def _was_decided(self) -> np.ndarray:
        classes, names = self._classes, [lesson.decided or "" for lesson in self._judged]
        indices = {name: classes.follow(name) for name in {*names} if name}
        decided = np.array([indices.get(name) for name in names], float)
        return decided[:, None] == [classes.merged.get(k, k) for k in self._indices.tolist()]

    def _boundaries(self, linear: _Linear) -> tuple[np.ndarray, np.ndarray]:
        """The background's say in each taught class's boundary, and where it would put that.

        Lessons on one class cannot show where it ends. Until there are lessons on others, the
        class must leave most of the background alone.
        """
        contrasting = self._lessons.sum() - self._lessons
        say = self._is_taught / (1 + np.square(contrasting / CONTRASTING_LESSONS))
        say[say < NEGLIGIBLE_SAY] = 0
        boundaries, chosen = np.zeros(len(say)), np.flatnonzero(say)
        if len(chosen):
            rows = linear.rows[chosen]
            *of_photos, of_site = (group @ rows.T for group in self._background.groups)
            usual, utmost = (limit[chosen] for limit in self._farthest_boundaries(linear))
            bounds = [np.minimum(_top(x, STRAY_SHARE), usual) for x in (*of_photos, of_site)]
            bounds += [_top(scores, MOST_PHOTOS) for scores in of_photos]
            # The class has to beat the model's best, which is well below 0 where that is unsure.
            rival = self._model[:, np.append(~self._is_taught, True)].max(axis=1).mean()
            boundaries[chosen] = np.minimum(np.max(bounds, axis=0), utmost) - rival
        return say, boundaries

    def _farthest_boundaries(self, linear: _Linear) -> tuple[np.ndarray, np.ndarray]:
        """Limits within which a class is found in new pictures, and at least in its lessons."""
        is_held_out = self._is_label * self._was_named
        fitted = (linear.rows * self._sums).sum(axis=1) / np.maximum(self._lessons, 1)
        total = (linear.forecasts * is_held_out).sum(axis=0) + HELD_OUT_SHARE * fitted
        # The lessons' pictures are in the background too, where whitening has shrunk them.
        expected = total / (is_held_out.sum(axis=0) + 1) * self._background.inflation
        pictures = sum(map(len, self._background.groups))
        doubt = FEW_PICTURES / (FEW_PICTURES + pictures)
        return (1 + doubt) * OF_EXPECTED * expected, OF_FITTED * fitted

    def _limits(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most to add to each class.

        A linear rule gives what is opposite to a lesson the opposite correction. So a class that
        no lesson names is never raised, and one that none refutes is hardly lowered.
        """
        refuted = (self._guesses * (1 - self._is_label)).max(axis=0)
        least = np.where(self._is_taught, NEVER, -FLOOR * gains * refuted)
        return least, np.where(self._lessons > 0, -NEVER, 0)

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each corrected class to one for every class, with 0 for the rest."""
        spread = np.zeros(len(self._classes.labels))
        spread[self._indices] = values
        return spread


def _top(scores: np.ndarray, share: float) -> np.ndarray:
    """For each column, the score that only this share of the rows exceed."""
    return np.quantile(scores, 1 - share, axis=0, method="higher")


def _table(targets: list[Targets], indices: list[int]) -> np.ndarray:
    columns = {index: column for column, index in enumerate(indices)}
    table = np.zeros((len(targets), len(indices)), np.float32)
    for row, shares in zip(table, targets, strict=True):
        for index in shares.keys() & columns.keys():
            row[columns[index]] = shares[index]
    return table


def _running_counts(is_label: np.ndarray) -> np.ndarray:
    """Each class's fading count before each lesson, and after the last."""
    growth = FREQUENCY_DECAY ** -np.arange(len(is_label), dtype=np.float32)[:, None]
    return np.pad((is_label * growth).cumsum(axis=0) / growth, ((1, 0), (0, 0)))
