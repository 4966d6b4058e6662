"""Keeps the best labels of unsettled events, and old crops' scores, up to date in the background.

It has a decider of its own, so that the loop never waits for it.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.core.progress import track
from edge.decide.decider import Decider
from edge.decide.learner import Learner
from edge.outputs.threaded import FINISH_S
from edge.priors.rules import ClassRules
from edge.recorder.rescoring import rescore, spare_backend
from edge.recorder.teacher import give
from edge.recorder.worker import IDLE_S, Worker
from edge.runtime.driver import Backend
from edge.store.history import History, HistoryUnavailableError, Model, queries, second_looks
from edge.store.history.lessons import Follower
from edge.store.history.second_looks import State, Suggestion, Unsettled

EVENTS_A_TURN = 500
CROPS_A_TURN, POSITIONS_A_TURN = 8, 2_000
LIVE_REST = 4.0  # Beside a live camera, it rests this many times as long as it has worked.
LIVE_PAUSE_S = 10.0  # For each turn of a sweep, the next waits this long, which spares an SD card.
NEWEST_S = 3.0  # A reader waits this long for the newest events to follow a change.
EXIT_S = 5.0  # What can be done later holds up an exit for this long.
SMALLEST_CHANGE = 0.01  # A confidence that moves less is not written again, to spare the disk.
SWEPT, RESCORED = "reconsidered", "rescored"  # These settings say how far the work has come.


@dataclass
class _Sweep:
    state: State  # Every event has been reconsidered in this state, or a later one, at its end.
    below: int  # The events under this position are yet to be done.
    turns: int = 0


class Reconsiderer:
    """After each change to the log it does the newest events, and then sweeps through the rest.

    A sweep that has begun is finished first, so that a busy till does not starve the old events.
    """

    def __init__(self, history: History, classifier: Classifier | None, is_live: bool) -> None:
        self._history, self._given_classifier, self._is_live = history, classifier, is_live
        self._follower = Follower(history)
        self._revision = 0  # The decider has had the log up to here.
        self._newest_done: State | None = None
        self._sweep: _Sweep | None = None
        self._next_sweep: _Sweep | None = None
        self._next_sweep_s = 0.0
        self._is_awaited = False  # A reader waits, so the turn ends after the newest events.
        self._backend: Backend | None = None
        self._worker = Worker("suggestions", self._turn)

    def wake(self) -> None:
        if not self._is_live:  # A till's lessons are taken together, once it has rested.
            self._worker.wake()

    def wait_for_newest(self) -> None:
        if second_looks.state(self._history) != self._newest_done:
            self._is_awaited = True
            self._worker.wake(NEWEST_S)

    def close(self) -> bool:
        """Unless a camera is live, every suggestion is finished, since an export may follow."""
        if not self._worker.close(EXIT_S if self._is_live else FINISH_S):
            return False
        end_s = time.monotonic() + EXIT_S
        with suppress(HistoryUnavailableError):
            while not self._is_live and time.monotonic() < end_s and self._rescore_some():
                pass
            self._reconsider_newest()
            for _ in track(iter(self._sweep_some, False), "Updating suggestions"):
                if self._is_live and time.monotonic() > end_s:
                    break
        self._close_backend()
        return True

    def _turn(self) -> float:
        started_s = time.monotonic()
        is_awaited, self._is_awaited = self._is_awaited, False
        self._reconsider_newest()
        has_more = is_awaited or self._is_awaited
        if not has_more:
            has_more = self._rescore_some()
            if self._sweep or started_s >= self._next_sweep_s:
                has_more |= self._sweep_some()
        rest_s = LIVE_REST * (time.monotonic() - started_s) if self._is_live else 0.0
        return rest_s if has_more else max(rest_s, IDLE_S)

    def _reconsider_newest(self) -> None:
        state = second_looks.state(self._history)
        if state == self._newest_done:
            return
        if state != second_looks.UNTOUCHED and self._history.setting(SWEPT) != list(state):
            self._next_sweep = _Sweep(state, self._reconsider_below(second_looks.END))
        self._newest_done = state

    def _sweep_some(self) -> bool:
        """Go on with the older events, and say whether there may be more to do."""
        if self._sweep is None:
            self._sweep, self._next_sweep = self._next_sweep, None
        if (sweep := self._sweep) is None:
            return False
        if sweep.below:
            sweep.below, sweep.turns = self._reconsider_below(sweep.below), sweep.turns + 1
        if not sweep.below:
            self._history.store_setting(SWEPT, sweep.state, durable=False)
            self._sweep = None
            if self._is_live:
                self._next_sweep_s = time.monotonic() + LIVE_PAUSE_S * sweep.turns
        return True

    def _reconsider_below(self, position: int) -> int:
        """Returns the position to go on from, which is 0 at the end."""
        events = second_looks.unsettled(self._history, position, EVENTS_A_TURN)
        self._reconsider(events)
        return events[-1].seq if len(events) == EVENTS_A_TURN else 0

    def _reconsider(self, events: Sequence[Unsettled]) -> None:
        if not any(event.observation for event in events):
            return
        decider, changed = self._taught_decider(), dict[int, Suggestion]()
        knows_more = len(decider.learner) or second_looks.state(self._history).model_position > 1
        for seq, before, seen in events:
            if seen is None or (decision := decider.reconsider(seen)).reason == "retired":
                continue  # Retiring a class leaves past totals alone.
            now = Suggestion(decision.label, round(decision.confidence, 4))
            if now.label is None or not knows_more:
                now = Suggestion()
            moved = abs((now.confidence or 0) - (before.confidence or 0))
            if now.label != before.label or moved >= SMALLEST_CHANGE:
                changed[seq] = now
        if changed:
            second_looks.store_suggestions(self._history, changed, self._revision)

    def _taught_decider(self) -> Decider:
        learner = self._decider.learner
        while batch := self._follower.next_batch():
            give(batch, learner)
            self._revision = batch.revision
        if (embeddings := self._follower.new_embeddings()) is not None:
            learner.see(embeddings)
        return self._decider

    def _rescore_some(self) -> bool:
        """Show a new model some old crops, newest first, and say whether more may wait."""
        model_position = second_looks.state(self._history).model_position
        done_for, below = self._history.setting(RESCORED) or (1, 0)
        if done_for != model_position:
            below = queries.position(self._history) + 1
        if not below or self._classifier is None or not self._classifier.folder.has_embedding:
            self._close_backend()
            return False
        lowest = max(below - POSITIONS_A_TURN, 0)
        if unscored := second_looks.unscored(self._history, lowest, below, CROPS_A_TURN):
            self._backend = self._backend or spare_backend(self._classifier)
            rescore(self._history, self._classifier, self._backend, unscored.values())
            lowest = min(unscored)
            self._reconsider(second_looks.unsettled(self._history, below, POSITIONS_A_TURN, lowest))
        self._history.store_setting(RESCORED, (model_position, lowest), durable=False)
        return True

    def _close_backend(self) -> None:
        if self._backend:
            self._backend.close()
            self._backend = None

    @cached_property
    def _decider(self) -> Decider:
        """It holds a second copy of the lessons, so it is made only when an event needs it."""
        return _decider_of(self._history.model)

    @cached_property
    def _classifier(self) -> Classifier | None:
        """A review uses the last run's model folder, if that model still lies there."""
        model = self._history.model
        if self._given_classifier or model.folder is None:
            return self._given_classifier
        with suppress(InputError, OSError):
            if (found := Classifier.open(model.folder)).folder.manifest.identity == model.identity:
                return found
        return None


def _decider_of(model: Model) -> Decider:
    """It decides by the last run's rules, so that a run and a review suggest the same."""
    learner, rules = Learner.from_arrays(model.labels, model.calibration), dict(model.rules)
    by_class = ClassRules(**rules.pop("classes", {}))
    return Decider(
        model.labels, learner.calibration, learner=learner, method="none", rules=by_class, **rules
    )
