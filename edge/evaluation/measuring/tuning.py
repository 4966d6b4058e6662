"""Chooses a method, a window and a schedule on a recording's earlier part, and tests the choice
on the later part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from edge.core.errors import InputError
from edge.core.progress import track
from edge.core.span import Span
from edge.evaluation.measuring.replay import NEED_CALIBRATION, Setting, check_spans, replay
from edge.evaluation.measuring.statistics import SIGNIFICANCE, Comparison, compare, row_weights
from edge.evaluation.reading.sample import Sample
from edge.priors.scaling import softmax

DEFAULT, CONTROL = Setting(), Setting("none")
METHODS = ("auto", "qp", "naive", "em", "inverse")  # a tie goes to the earlier
WINDOWS = (20, 50, 100, 300, 1_000, 3_000, 10_000, 30_000)
QUICK_SCHEDULE, CHEAP_SCHEDULE = 5, 100
MIN_PART = 10  # visits or photos; fewer would not fill half of the shortest window


@dataclass(frozen=True)
class Grid:
    """What to try. Where it is empty, the usual values that fit the recording are."""

    methods: Sequence[str] = ()
    windows: Sequence[int | str] = ()
    schedules: Sequence[int | str] = ()


@dataclass(frozen=True)
class Tuning:
    """Scores are accuracies or, with no truth, log-likelihoods in nats a decision."""

    has_truth: bool
    sizes: tuple[int, int]  # of the earlier and the later part, in visits or photos
    earlier: dict[Setting, float]  # every setting that was tried
    later: dict[Setting, float]  # each method's best, the default and the control
    chosen: Setting
    against: dict[Setting, Comparison]  # the chosen one less each of these, on the later part


def tune(sample: Sample, grid: Grid) -> Tuning:
    has_truth = bool(sample.labelled.any())
    scored = np.flatnonzero(sample.labelled) if has_truth else np.arange(len(sample.labels))
    # With no truth, nothing says where one visit ends and the next begins.
    units, noun = (sample.units, sample.noun) if has_truth else (scored, "decisions")
    early, late = _halves(scored, units, noun)
    candidates = _candidates(sample, grid, rows=early[-1] + 1)

    def mean(setting: Setting, rows: np.ndarray) -> float:
        found = outcomes[setting][rows]
        merits = found == sample.labels[rows] if has_truth else found
        return float(np.average(merits, weights=row_weights(units[rows])))

    tried = track(dict.fromkeys([CONTROL, *candidates, DEFAULT]), "Choosing")
    outcomes = {setting: _outcomes(sample, setting, early[-1] + 1, has_truth) for setting in tried}
    earlier = {setting: mean(setting, early) for setting in outcomes}
    # A tie goes to the default, and then to the longer window, which is the steadier.
    ranked = sorted(
        candidates, key=lambda s: (-round(earlier[s], 9), s != DEFAULT, -window_size(s.window))
    )
    chosen, leaders = ranked[0], {setting.method: setting for setting in reversed(ranked)}
    # The best of dozens often leads by luck, so it must beat the default by more than chance.
    if DEFAULT in candidates:
        pair = outcomes[chosen], outcomes[DEFAULT]
        leads = (
            _compare(sample, *pair, early).is_significant if has_truth else _predicts_more(*pair)
        )
        chosen = chosen if leads else DEFAULT

    finalists = dict.fromkeys([CONTROL, *(s for s in ranked if s in leaders.values()), DEFAULT])
    outcomes = {
        s: _outcomes(sample, s, late[-1] + 1, has_truth) for s in track(finalists, "Testing")
    }
    rivals = [s for s in (CONTROL, DEFAULT) if has_truth and s != chosen]
    return Tuning(
        has_truth,
        (len(set(units[early])), len(set(units[late]))),
        earlier,
        {setting: mean(setting, late) for setting in finalists},
        chosen,
        {s: _compare(sample, outcomes[chosen], outcomes[s], late) for s in rivals},
    )


def _outcomes(sample: Sample, setting: Setting, count: int, has_truth: bool) -> np.ndarray:
    """For each of the first rows: the decided class, or how well the prior predicted it."""
    calibration, training_prior = sample.calibration, sample.training_prior
    answers = replay(sample, range(count), setting, calibration)
    if has_truth:
        return np.fromiter((answer.top[0] for answer in answers), int)
    temperature, bias = (calibration.temperature, calibration.bias) if calibration else (1, 0)
    likelihoods = (
        softmax(logits / temperature + bias) @ (answer.prior / training_prior)
        for logits, answer in zip(sample.scores.logits, answers, strict=False)
    )
    return np.log(np.fromiter(likelihoods, float))


def _compare(sample: Sample, ours: np.ndarray, theirs: np.ndarray, rows: np.ndarray) -> Comparison:
    """Two settings' decisions on some labelled rows, allowing for the unnamed events among them."""
    labels, span = sample.labels[rows], np.arange(rows[0], rows[-1] + 1)
    unnamed = span[~sample.labelled[span]] if sample.unnamed else span[:0]
    differing = int(np.count_nonzero(ours[unnamed] != theirs[unnamed]))
    right = ours[rows] == labels, theirs[rows] == labels
    return compare(*right, sample.units[rows], len(unnamed) - differing, differing)


def _predicts_more(candidate: np.ndarray, control: np.ndarray) -> bool:
    """A paired t-test on blocks of the stream, since neighbouring decisions are alike."""
    leads = [block.mean() for block in np.array_split(candidate - control, MIN_PART)]
    return bool(np.mean(leads) > stats.t.isf(SIGNIFICANCE / 2, MIN_PART - 1) * stats.sem(leads))


def _halves(scored: np.ndarray, units: np.ndarray, noun: str) -> tuple[np.ndarray, np.ndarray]:
    """The scored rows before and after the middle visit. No visit is in both."""
    starts = np.sort(np.unique(units[scored], return_index=True)[1])
    if len(starts) < 2 * MIN_PART:
        raise InputError(
            f"Too few {noun} to choose on one half and test on the other: there are "
            f"{len(starts)}, and it takes {2 * MIN_PART}. Several hundred are better."
        )
    early, late = np.split(scored, [starts[len(starts) // 2]])
    return early, late[~np.isin(units[late], units[early])]


def _candidates(sample: Sample, grid: Grid, rows: int) -> list[Setting]:
    check_spans([*grid.windows, *grid.schedules], sample.scores.times is not None)
    usable = [method for method in METHODS if sample.calibration or method not in NEED_CALIBRATION]
    if unusable := [method for method in grid.methods if method not in usable]:
        raise InputError(
            f"The method {unusable[0]} needs a calibration, and the recording has none. "
            "Give a calibrated model with --model."
        )
    settings = [
        Setting(method, window, schedule)
        for method in grid.methods or usable
        for window in grid.windows or _usual_windows(rows)
        for schedule in grid.schedules or _usual_schedules(window)
    ]
    return settings if grid.methods else [*settings, CONTROL]


def _usual_schedules(window: int | str) -> tuple[int, int]:
    """The default, and a quicker one for a short window or a cheaper one for a long window."""
    is_short = (Span.parse(window).decisions or 0) < int(DEFAULT.window)
    return int(DEFAULT.solve_every), QUICK_SCHEDULE if is_short else CHEAP_SCHEDULE


def _usual_windows(rows: int) -> Sequence[int]:
    """All windows that outlast the earlier part act alike on it, so one stands for them."""
    fitting = [window for window in WINDOWS if window < rows]
    longer = [w for w in WINDOWS if w >= max(rows, int(DEFAULT.window))]
    return fitting + longer[:1]


def window_size(window: int | str) -> float:
    span = Span.parse(window)
    return span.decisions or span.duration_s or 0
