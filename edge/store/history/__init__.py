"""The history: each event with its crop and its scores, the log of namings, and the totals.

`History` stores events. `namings`, `classes` and `importing` hold what a person changes, and
`queries`, `counts` and `lessons` read it all back. schema.sql describes the tables.
"""

from edge.store.history.database import HistoryUnavailableError
from edge.store.history.filters import Filter
from edge.store.history.history import History, UnknownEventError
from edge.store.history.layout import is_history
from edge.store.history.models import Model

__all__ = [
    "Filter",
    "History",
    "HistoryUnavailableError",
    "Model",
    "UnknownEventError",
    "is_history",
]
