"""A simulated fleet: real trackers and real MQTT outputs on a real broker, fed recorded scores."""

from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from edge import Calibration, ClassRules, PriorTracker
from edge.mqtt import group_prior
from tests.support.broker import retained
from tests.support.device import Device
from tests.support.servers import wait_for

GROUP_CLASSES = 0.1  # the share of the model's classes that a group's sites see
SITE_LIKENESS = 20  # a Dirichlet concentration: a group's sites are alike, but not the same
VISITORS = 0.03  # the share of a site's visits that are of any class
VETERAN_DECISIONS = 400
FIRST = 50
LATER = slice(200, 400)
STARTS = ("cold", "own group", "wrong group")


@dataclass(frozen=True)
class Photos:
    logits: np.ndarray
    labels: np.ndarray

    def visits(self, mix, count, rng):
        """A stream with these classes in these shares."""
        weights = mix[self.labels] / np.bincount(self.labels)[self.labels]
        rows = rng.choice(len(weights), count, p=weights / weights.sum())
        return Photos(self.logits[rows], self.labels[rows])


class Fleet:
    """Calibration, the devices that publish and the newcomers each get their own photos."""

    def __init__(self, broker, logits, labels, classes, *, groups, calibrated=True, seed=0):
        self._broker, self._classes, self._rng = broker, classes, np.random.default_rng(seed)
        thirds = np.array_split(self._rng.permutation(len(labels)), 3)
        fitting, self._old, self._new = (Photos(logits[rows], labels[rows]) for rows in thirds)
        self._calibration = Calibration.fit(fitting.logits, fitting.labels) if calibrated else None
        self._photographed = np.intersect1d(self._old.labels, self._new.labels)
        size = max(2, round(GROUP_CLASSES * len(self._photographed)))
        shuffled = self._rng.permutation(self._photographed)
        # Neighbouring groups share no class, which makes the next group a thoroughly wrong one.
        self._members = np.resize(shuffled, (groups, size))

    def publish(self, devices):
        """Connect that many devices at once. The first of each group is stuck on one class."""
        with ExitStack() as running:
            for device in range(devices):
                place, group = divmod(device, len(self._members))
                mix = self._site(group) if place else self._mix(self._members[group - 1][:1], 1)
                tracker = self._tracker()
                for logits in self._old.visits(mix, VETERAN_DECISIONS, self._rng).logits:
                    tracker.observe(logits)
                config = self._config(group, device)
                running.enter_context(
                    closing(
                        Device(config, self._classes, tracker=tracker.status, prior=tracker.prior)
                    )
                )
            wait_for(lambda: self._online() == devices)
        return len(retained(self._broker, "edge/fleet/#"))

    def newcomers(self, per_group):
        """For each start, whether each newcomer's decisions were right: newcomers × decisions."""
        groups = range(len(self._members))
        priors = [group_prior(self._config(group, "new"), self._classes) for group in groups]
        right = {start: [] for start in STARTS}
        for group in np.repeat(groups, per_group):
            visits = self._new.visits(self._site(group), LATER.stop, self._rng)
            for start, prior in zip(STARTS, (None, priors[group], priors[group - 1]), strict=True):
                tracker = self._tracker(prior)
                decided = [tracker.step(logits).index for logits in visits.logits]
                right[start].append(decided == visits.labels)
        return {start: np.array(rows) for start, rows in right.items()}

    def _site(self, group):
        zipf = 1 / np.arange(1, self._members.shape[1] + 1)
        shares = self._rng.dirichlet(SITE_LIKENESS * zipf / zipf.sum())
        anything = self._mix(self._photographed, 1 / len(self._photographed))
        return (1 - VISITORS) * self._mix(self._members[group], shares) + VISITORS * anything

    def _mix(self, classes, shares):
        mix = np.zeros(len(self._classes))
        mix[classes] = shares
        return mix

    def _tracker(self, start=None):
        return PriorTracker(len(self._classes), self._calibration, rules=ClassRules(start=start))

    def _config(self, group, device):
        return self._broker.config(device=f"device-{device}", fleet=f"group-{group}")

    def _online(self):
        return list(retained(self._broker, "edge/+/availability").values()).count("online")
