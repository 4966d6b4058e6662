"""From the config's `tracker` section to each camera's decider."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge.classifier import Classifier
from edge.config.schema import TrackerConfig
from edge.core.errors import InputError
from edge.decide.decider import Decider
from edge.decide.learner import Learner
from edge.priors.rules import ClassRules
from edge.store.prior_file import distribution, read_prior


def make_decider(
    config: TrackerConfig,
    classifier: Classifier,
    executor: Executor | None = None,
    fallback_start: np.ndarray | None = None,
    learner: Learner | None = None,
) -> Decider:
    """Its rules may name taught classes, so call `check_rules` once it has the stored lessons."""
    labels = classifier.folder.labels
    with blame("tracker.start_prior: "):
        start = fallback_start if config.start_prior is None else _read(config.start_prior, labels)
    thresholds = dict[int | str, float](config.thresholds.items())
    rules = ClassRules(start, config.impossible, config.protected, thresholds, config.goal)
    training = training_prior(config, classifier)
    with blame("tracker."):
        return Decider(
            labels,
            classifier.calibration,
            learner=classifier.new_learner() if learner is None else learner,
            reject_unknown=config.reject_unknown,
            method=config.method,
            window=config.window,
            solve_every=config.solve_every,
            capacity=config.capacity,
            floor=config.floor,
            training_prior=training,
            rules=rules,
            reject_below=config.reject_below,
            executor=executor,
        )


def check_rules(decider: Decider) -> None:
    with blame("tracker."):
        decider.check_rules()


def training_prior(config: TrackerConfig, classifier: Classifier) -> np.ndarray | None:
    if config.training_prior is None:
        return classifier.training_prior
    with blame("tracker.training_prior: "):
        shares = _read(config.training_prior, labels := classifier.folder.labels)
        if not shares.all():
            raise InputError(
                f"Every class needs a count, and {labels[shares.argmin()]!r} has none."
            )
    return shares


@contextmanager
def blame(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{error}") from error


def _read(given: Mapping[str, float] | Path, labels: Sequence[str]) -> np.ndarray:
    if isinstance(given, Path):
        return read_prior(given, labels)
    return distribution(given.items(), labels)
