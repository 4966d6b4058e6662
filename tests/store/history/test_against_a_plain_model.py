"""Whatever is done to a history, it agrees with a list of events that is counted one by one."""

import csv
import shutil
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from edge.config.project import Project
from edge.decide.learner import Learner
from edge.recorder.teacher import give
from edge.review.camtrap import write_package
from edge.store.history import Filter, classes, counts, exports, namings, queries, second_looks
from edge.store.history.lessons import Follower
from tests.support.history import START, add, ids, lessons_of, new_history, totals

NAMES = ("ash", "beech", "red oak", "élan", "fir")
CAMERAS = ("a", "b")
SPELLINGS = (str, str.upper, lambda name: name.replace(" ", "_").replace("é", "e\u0301"))
PROJECT = Project(
    title="t",
    contact="c",
    sampling_design="targeted",
    time_zone="+00:00",
    licenses={"data": "CC0-1.0", "media": "CC0-1.0"},
    cameras={camera: {"latitude": 0, "longitude": 0} for camera in CAMERAS},
    labels=dict.fromkeys(NAMES, "animal"),
)
any_name, any_spelling, any_place = (
    st.sampled_from(NAMES),
    st.sampled_from(SPELLINGS),
    st.integers(0, 99),
)


@dataclass
class Plain:
    id: str
    camera: str
    hours: int
    direction: str | None
    label: str | None
    is_doubtful: bool
    suggested: str | None = None
    taught: str | None = None
    is_pruned: bool = False

    @property
    def best(self):
        return self.taught or self.suggested or self.label

    @property
    def moment(self):
        return START + timedelta(hours=self.hours)


def pick(items, place):
    return items[place % len(items)]


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(mkdtemp())
        self.events, self.stored_ids, self.steps = [], [], []
        self.identity, self.manifest, self.outputs = 0, list(NAMES[:3]), list(NAMES[:3])
        self.retired, self.scored = {}, set()
        self.open()

    def open(self, **limits):
        self.history = new_history(self.scratch / "h", self.manifest, str(self.identity), **limits)
        self.follower, self.learner = Follower(self.history), Learner(self.manifest)

    def teardown(self):
        self.history.close()
        shutil.rmtree(self.scratch)

    @property
    def kept(self):
        return [event for event in self.events if not event.is_pruned]

    @property
    def known(self):
        return sorted({*self.outputs, *self.retired, *(x.best for x in self.events)} - {None})

    def typed(self, name, spelling):
        """A new class keeps the spelling that it is first given."""
        return spelling(name) if name in self.known else name

    def renamed(self, old, new):
        for event in self.events:
            for field in ("label", "suggested", "taught"):
                if getattr(event, field) == old:
                    setattr(event, field, new)
        self.outputs = [new if name == old else name for name in self.outputs]
        for _, changes in self.steps:
            changes[:] = [
                (x, *(new if name == old else name for name in names)) for x, *names in changes
            ]

    @initialize()
    def begin(self):
        for index in (0, 1, None):
            self.see(index, "a", 0, None, False)

    @rule(
        index=st.sampled_from([0, 1, 2, None]),
        camera=st.sampled_from(CAMERAS),
        hours=st.sampled_from([0, 1, 18, 19, 200]),
        direction=st.sampled_from([None, "left", "up"]),
        is_doubtful=st.booleans(),
    )
    def see(self, index, camera, hours, direction, is_doubtful):
        event_id = str(uuid.uuid5(uuid.NAMESPACE_URL, str(len(self.stored_ids))))
        add(
            self.history,
            index,
            hours,
            camera,
            id=event_id,
            direction=direction,
            needs_review=is_doubtful,
        )
        label = None if index is None else self.outputs[index]
        self.events.append(
            Plain(event_id, camera, hours, direction, label, is_doubtful or not label)
        )
        self.stored_ids.append(event_id)
        self.scored.add(event_id)

    @rule(place=any_place)
    def read_a_file_again(self, place):
        add(self.history, id=pick(self.stored_ids, place))

    @precondition(lambda self: self.kept)
    @rule(
        places=st.sets(any_place, min_size=1, max_size=3),
        name=st.none() | any_name,
        spelling=any_spelling,
    )
    def give_or_withdraw_names(self, places, name, spelling):
        events = {(event := pick(self.kept, place)).id: event for place in sorted(places)}.values()
        label = name and self.typed(name, spelling)
        step = namings.name(self.history, [namings.Name(x.id, label, x.taught) for x in events])
        self.change(step, [(event, event.taught, name) for event in events if event.taught != name])

    def change(self, step, changes):
        assert step.changed == len(changes)
        for event, _, after in changes:
            event.taught, event.suggested = after, None
        if changes:
            self.steps.append((step.revision, changes))

    @precondition(lambda self: self.steps)
    @rule(place=any_place)
    def undo(self, place):
        revision, changes = pick(self.steps, place)
        if changes := [change for change in changes if change[0] in self.kept]:
            back = [
                (x, after, before) for x, before, after in changes if x.taught == after != before
            ]
            self.change(namings.undo(self.history, revision), back)

    @precondition(lambda self: self.kept)
    @rule(place=any_place, output=any_place)
    def suggest(self, place, output):
        if (event := pick(self.kept, place)).is_doubtful:
            label, revision = pick(self.outputs, output), second_looks.state(self.history).revision
            suggestions = {queries.position(self.history, event.id): (label, 0.9)}
            second_looks.store_suggestions(self.history, suggestions, revision)
            event.suggested = None if event.taught else label

    @precondition(lambda self: self.kept)
    @rule(place=any_place)
    def delete(self, place):
        self.events.remove(event := pick(self.kept, place))
        namings.delete(self.history, [event.id])

    @rule(place=any_place, new=any_name, spelling=any_spelling)
    def rename(self, place, new, spelling):
        old, merges = pick(self.known, place), new in self.known
        classes.rename(self.history, spelling(old), new)
        if old != new and (cause := self.retired.pop(old, None)) and not merges:
            self.retired[new] = cause
        self.renamed(old, new)

    @rule(place=any_place, is_retired=st.booleans(), spelling=any_spelling)
    def retire_or_restore(self, place, is_retired, spelling):
        classes.set_retired(self.history, spelling(name := pick(self.known, place)), is_retired)
        self.retired.pop(name, None)
        if is_retired:
            self.retired[name] = "person"

    @rule()
    def restart(self):
        self.history.close()
        self.open()

    @rule()
    def prune(self):
        self.history.close()
        with patch("time.time", lambda now=time.time(): now + 30):  # noqa: B008
            self.open(max_bytes=10e6, max_age_s=10)
        self.restart()
        for event in self.events:
            event.is_pruned |= event.taught is None

    @precondition(lambda self: len(self.known) >= 3)
    @rule(order=st.randoms(use_true_random=False))
    def change_the_model(self, order):
        self.identity, self.manifest = self.identity + 1, order.sample(self.known, 3)
        left_out = {x.taught for x in self.events} & set(self.outputs) - set(self.manifest)
        back = {name for name in self.manifest if self.retired.get(name) == "model"}
        self.retired = dict.fromkeys(left_out, "model") | self.retired
        self.retired = {name: cause for name, cause in self.retired.items() if name not in back}
        self.outputs, self.scored = list(self.manifest), set()
        self.restart()

    @invariant()
    def the_counts_agree(self):
        for by, key in [
            ("hour", lambda x: f"{x.moment:%Y-%m-%dT%H:%M}"),
            ("day", lambda x: f"{x.moment:%Y-%m-%d}"),
            ("camera", lambda x: x.camera),
        ]:
            rows = counts.counts(self.history, Filter(), by)["counts"]
            found = {(x.get("period") or x["camera"], x["label"]): x["count"] for x in rows}
            assert found == Counter((key(event), event.best) for event in self.events)
        found = counts.counts(self.history, Filter())
        assert found["named"] == sum(bool(x.taught) for x in self.events)
        assert found["agreed"] == sum(bool(x.taught) and x.taught == x.label for x in self.events)

    @invariant()
    def the_filters_agree(self):
        for typed, matches in [
            *(({"label": x.upper()}, lambda event, x=x: event.best == x) for x in self.known),
            ({"unlabelled": "1"}, lambda x: x.best is None),
            (
                {"camera": "b", "direction": "left"},
                lambda x: (x.camera, x.direction) == ("b", "left"),
            ),
            ({"since": "2026-05-03T06:00", "until": "2026-05-09"}, lambda x: 1 <= x.hours < 100),
            ({"queue": "1"}, lambda x: x.is_doubtful and not (x.taught or x.is_pruned)),
        ]:
            kept = sorted(filter(matches, self.kept), key=lambda event: event.hours)
            assert ids(self.history, **typed) == [event.id for event in kept]
            assert counts.total(self.history, Filter.typed(self.history, typed)).events == len(kept)
            assert totals(self.history, **typed) == Counter(
                x.best for x in filter(matches, self.events)
            )

    @invariant()
    def the_exports_agree(self):
        best = {event.id: event.best or "" for event in self.kept}
        rows = csv.DictReader(exports.events_csv(self.history, Filter()))
        assert {row["id"]: row["best_label"] for row in rows} == best
        rows = csv.DictReader(exports.counts_csv(self.history, Filter(), "week"))
        by_label = sum((Counter({row["label"]: int(row["count"])}) for row in rows), Counter())
        assert by_label == Counter(event.best or "" for event in self.events)
        if best:
            write_package(self.history, Filter(), PROJECT, self.scratch / "package", force=True)
            lines = (self.scratch / "package" / "observations.csv").read_text("utf-8").splitlines()
            found = {x["eventID"]: x["observationComments"] for x in csv.DictReader(lines)}
            assert found == {key: label and f"Label: {label}" for key, label in best.items()}

    @invariant()
    def the_lessons_and_the_classes_agree(self):
        taught = {x.id: x.taught for x in self.events if x.taught and x.id in self.scored}
        assert lessons_of(self.history) == taught
        for batch in iter(self.follower.next_batch, None):
            give(batch, self.learner)
        known = self.learner.classes
        assert (len(self.learner), list(known.labels[:3])) == (len(taught), self.outputs)
        live = {known.labels[index] for index in known.live}
        assert live == {*self.outputs, *taught.values()} - self.retired.keys()


Machine.TestCase.settings = settings(max_examples=10, stateful_step_count=30)
TestMachine = pytest.mark.slow(Machine.TestCase)
