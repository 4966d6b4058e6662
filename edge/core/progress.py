"""Progress on anything slow: a bar on a terminal, and an occasional update in a log."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield `items`, showing progress on stderr once the work has taken a second."""
    interval_s = 0.1 if sys.stderr.isatty() else 10.0
    return tqdm(items, description, total, leave=False, delay=1.0, mininterval=interval_s)
