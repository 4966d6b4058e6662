"""The history: each event with its crop, its scores and any label that it was given."""

from edge.store.history.database import HistoryUnavailableError, is_history
from edge.store.history.history import History, Model, UnknownEventError
from edge.store.history.queries import Filter

__all__ = [
    "Filter",
    "History",
    "HistoryUnavailableError",
    "Model",
    "UnknownEventError",
    "is_history",
]
