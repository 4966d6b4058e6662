"""Places in the log of namings and class changes, and what became of the names in it."""

import json
import sqlite3
import time
from dataclasses import dataclass


def latest_revision(connection: sqlite3.Connection) -> int:
    query = """SELECT max(
        coalesce((SELECT max(revision) FROM namings), 0),
        coalesce((SELECT max(revision) FROM class_changes), 0))"""
    return connection.execute(query).fetchone()[0]


def next_revision(connection: sqlite3.Connection) -> int:
    """It follows the clock, so that it does not go back when a backup has been restored."""
    return max(latest_revision(connection) + 1, time.time_ns() // 1000)


def retired_classes(connection: sqlite3.Connection) -> dict[str, str]:
    """Each retired class, with who retired it: "person" or "model"."""
    query = "SELECT retired FROM class_changes ORDER BY revision DESC LIMIT 1"
    found = connection.execute(query).fetchone()
    return json.loads(found[0]) if found else {}


@dataclass(frozen=True)
class Renames:
    """Every renaming so far, oldest first, each with its revision."""

    steps: list[tuple[int, dict[str, str]]]

    @classmethod
    def read(cls, connection: sqlite3.Connection) -> "Renames":
        query = "SELECT revision, renamed FROM class_changes WHERE renamed != '{}' ORDER BY 1"
        return cls([(revision, json.loads(text)) for revision, text in connection.execute(query)])

    def present(self, name: str | None, revision: int) -> str | None:
        """What the class that had this name at `revision` is called now."""
        for step, renamed in self.steps:
            if name and step > revision:
                name = renamed.get(name, name)
        return name

    def former_names(self) -> dict[str, str]:
        """Each name that was given up, with the present name of the last class that had it."""
        former: dict[str, str] = {}
        for _, renamed in self.steps:
            former = {old: renamed.get(new, new) for old, new in former.items()} | renamed
        return former
