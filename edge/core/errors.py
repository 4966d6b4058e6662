"""The faults that a user is told about. Each message names the cause and, if known, the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class EdgeError(Exception):
    """A fault that the command line reports as one message, with no traceback."""

    exit_status = 1


class InputError(EdgeError, ValueError):
    """An argument, config, model or data file cannot be used."""

    exit_status = 2


class RunError(EdgeError, RuntimeError):
    """Work that started well could not go on."""


class NotFoundError(InputError):
    """A request names something that does not exist."""


class StaleError(InputError):
    """What was to be replaced has changed since it was read. Nothing has been changed."""


class UnavailableError(RunError):
    """A request cannot be served now, and may be made again."""


class BusyError(UnavailableError):
    """Too many requests are waiting."""


def suggest(typed: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest known word, or "" if none is near."""
    spellings = {word.casefold(): word for word in known}
    nearest = get_close_matches(typed.casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
