"""What is worked out again for stored events: scores under a new model, and suggested labels."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from edge.core.lessons import Observation
from edge.store.history import rows
from edge.store.history.history import History
from edge.store.history.log import latest_revision, retired_classes

END = 2**62  # This position is past every event.


class Suggestion(NamedTuple):
    label: str | None = None
    confidence: float | None = None


class State(NamedTuple):
    """All that a suggestion depends on."""

    revision: int
    model_position: int  # It is 1 until the model is first changed.


UNTOUCHED = State(0, 1)  # The device would decide every event as it first did.


class Unsettled(NamedTuple):
    """An event that has no label or awaits review, and that nobody has named."""

    seq: int
    suggestion: Suggestion
    observation: Observation | None  # It is None if the event is to be left as it is.


def state(history: History) -> State:
    identity = history.model.identity
    with history.database.reading() as connection:
        query = "SELECT coalesce(max(position), 1) FROM models WHERE identity = ?"
        return State(latest_revision(connection), *connection.execute(query, [identity]).fetchone())


def unsettled(history: History, below: int, limit: int, lowest: int = 0) -> list[Unsettled]:
    """The newest ones under a position. Those of a retired class keep their place in the totals."""
    identity = history.model.identity
    with history.database.reading() as connection:
        retired = retired_classes(connection)
        found = connection.execute(
            """SELECT events.seq, name, suggested_label, suggested_confidence,
                label, embedding, logits, shift
            FROM events INDEXED BY unsettled
                LEFT JOIN scores ON scores.seq = events.seq AND model = ?
            WHERE doubtful AND taught_label IS NULL AND events.seq >= ? AND events.seq < ?
            ORDER BY events.seq DESC LIMIT ?""",
            (identity, lowest, below, limit),
        ).fetchall()
    return [
        Unsettled(
            seq, Suggestion(label, share), None if name in retired else rows.observation(*scores)
        )
        for seq, name, label, share, *scores in found
    ]


def store_suggestions(
    history: History, suggestions: Mapping[int, Suggestion], revision: int
) -> None:
    """They are dropped if a class has changed since `revision`, since their names may be old."""
    with history.database.writing() as connection:
        query = "SELECT 1 FROM class_changes WHERE revision > ?"
        if not connection.execute(query, [revision]).fetchone():
            connection.executemany(
                """UPDATE events SET suggested_label = ?, suggested_confidence = ?
                WHERE seq = ? AND taught_label IS NULL""",
                [(*suggestion, seq) for seq, suggestion in suggestions.items()],
            )


def unscored(history: History, lowest: int, below: int, limit: int) -> dict[int, str]:
    """By position, the ids of the newest events in a range whose crops the model has not seen."""
    identity = history.model.identity
    with history.database.reading() as connection:
        found = connection.execute(
            """SELECT seq, id FROM events WHERE seq >= ? AND seq < ?
            AND NOT EXISTS (SELECT 1 FROM scores WHERE scores.seq = events.seq AND model = ?)
            AND EXISTS (SELECT 1 FROM pictures WHERE pictures.seq = events.seq)
            ORDER BY seq DESC LIMIT ?""",
            (lowest, below, identity, limit),
        )
        return dict(found)


def store_scores(history: History, observations: Iterable[tuple[str, Observation]]) -> None:
    """Store what the present model makes of earlier events' crops, by their ids."""
    identity = history.model.identity
    with history.database.writing() as connection:
        connection.executemany(
            "REPLACE INTO scores SELECT seq, ?, 1, ?, ?, ? FROM events WHERE id = ?",
            [(identity, *rows.scores_row(seen), event_id) for event_id, seen in observations],
        )
