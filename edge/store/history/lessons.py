"""What a learner needs from a history: first its present state, and then each change in the log."""

import json
import sqlite3
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.classes import Naming
from edge.core.lessons import RECENT_PICTURES, Lesson, lessons_in_use
from edge.store.history import classes, rows
from edge.store.history.history import History
from edge.store.history.log import latest_revision

LESSONS_A_BATCH = 200
END_OF_STEP = 2**62  # No event has a higher `seq`.
SCORES = "LEFT JOIN scores ON scores.seq = events.seq AND model = ?"


class Batch(NamedTuple):
    """Changes for a learner, to be applied in this order."""

    revision: int  # The classes have the names of this revision afterwards.
    naming: Naming | None = None
    embeddings: np.ndarray | None = None  # These are of recent events, named or not.
    lessons: Sequence[Lesson] = ()


class Follower:
    """Follows the log for one learner, a batch at a time, so that memory stays bounded.

    A call that fails with `HistoryUnavailableError` can be made again, and then misses nothing.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._place: tuple[int, int] | None = None  # This is a revision and a `seq`.
        self._stored = deque[tuple[int, int, str, str]]()  # These lessons are yet to be read.
        self._seen_seq = 0

    def next_batch(self) -> Batch | None:
        """None if the learner has had everything."""
        identity = self._history.model.identity
        if self._place is None:
            return self._start()
        with self._history.database.reading() as connection:
            if self._stored:
                return Batch(self._place[0], lessons=self._stored_lessons(connection, identity))
            return self._logged(connection, identity, *self._place)

    def new_embeddings(self) -> np.ndarray | None:
        """Those of the recent events that no earlier call gave, oldest first."""
        identity = self._history.model.identity
        with self._history.database.reading() as connection:
            found = connection.execute(
                """SELECT seq, embedding FROM scores WHERE model = ? AND length(embedding)
                AND seq > max(?, (SELECT max(seq) FROM events) - ?) ORDER BY seq""",
                (identity, self._seen_seq, RECENT_PICTURES),
            ).fetchall()
        if not found:
            return None
        self._seen_seq = found[-1][0]
        return np.array([rows.unpack(embedding) for _, embedding in found])

    def _start(self) -> Batch:
        """Only the lessons that the learner would keep are read, however many there are."""
        model, stored = self._history.model, list[tuple[int, int, str, str]]()
        with self._history.database.reading() as connection:
            revision = latest_revision(connection)
            naming = classes.present_naming(connection, model)
            counts = classes.lesson_counts(connection)
            if counts.total() < connection.execute("SELECT total(named) FROM days").fetchone()[0]:
                raise sqlite3.DatabaseError("its index of lessons is damaged")
            for label, count in lessons_in_use(counts, len(model.labels)).items():
                stored += connection.execute(
                    """SELECT revision, seq, id, taught_label FROM events WHERE taught_label = ?
                    ORDER BY revision DESC, seq DESC LIMIT ?""",
                    (label, count),
                )
        embeddings = self.new_embeddings()
        self._place, self._stored = (revision, END_OF_STEP), deque(sorted(stored))
        return Batch(revision, naming, embeddings)

    def _stored_lessons(self, connection: sqlite3.Connection, identity: str) -> list[Lesson]:
        query = f"SELECT label, embedding, logits, shift FROM events {SCORES} WHERE events.seq = ?"
        lessons = []
        count = min(LESSONS_A_BATCH, len(self._stored))
        for _, seq, event_id, label in (self._stored[n] for n in range(count)):
            if found := connection.execute(query, (identity, seq)).fetchone():
                lessons.append(Lesson(event_id, label, rows.observation(*found), seq))
        for _ in range(count):
            self._stored.popleft()
        return lessons

    def _logged(
        self, connection: sqlite3.Connection, identity: str, revision: int, seq: int
    ) -> Batch | None:
        query = "SELECT revision, renamed, retired FROM class_changes WHERE revision > ? ORDER BY 1"
        change = connection.execute(query, [revision]).fetchone()
        found = connection.execute(
            f"""SELECT namings.revision, namings.seq, namings.id, after,
                label, embedding, logits, shift
            FROM namings LEFT JOIN events USING (seq) {SCORES}
            WHERE (namings.revision, namings.seq) > (?, ?) AND namings.revision < ?
            ORDER BY 1, 2 LIMIT ?""",
            (identity, revision, seq, change[0] if change else END_OF_STEP, LESSONS_A_BATCH),
        ).fetchall()
        if found:
            self._place = found[-1][:2]
            lessons = [Lesson(row[2], row[3], rows.observation(*row[4:]), row[1]) for row in found]
            return Batch(found[-1][0], lessons=lessons)
        if change:
            self._place = change[0], END_OF_STEP
            return Batch(change[0], Naming(json.loads(change[1]), frozenset(json.loads(change[2]))))
        return None
