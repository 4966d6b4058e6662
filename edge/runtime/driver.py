"""The one way through the engine: pictures go in ahead of time, and each is ranked last of all.

A picture's logits and embedding do not depend on what has been learnt, so they can be computed
early and in batches. Its ranking does, so that waits until its ticket is redeemed.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from edge.core.records import Fusion, Scores

T = TypeVar("T")

Ticket = Callable[[Fusion], Scores]  # It waits for one picture, and ranks it under a fusion.


class Backend(Protocol):
    """Runs a model folder's graph, for one thread at a time."""

    name: str
    batch: int  # The most pictures that one `submit` takes.
    ahead: int  # How many pictures are worth taking before the first of them is ranked.

    def submit(self, pictures: Sequence[np.ndarray]) -> list[Ticket]:
        """Start on uint8 BGR pictures of the model's size, which the caller may then reuse."""

    def close(self) -> None: ...


class Driver(Generic[T]):
    """Keeps a backend fed with the pictures of the items that `take(timeout_s)` gives."""

    def __init__(
        self,
        backend: Backend,
        take: Callable[[float], T | None],
        pictures_of: Callable[[T], Sequence[np.ndarray]],
    ) -> None:
        self._backend, self._take, self._pictures_of = backend, take, pictures_of
        self._items = deque[tuple[T, int]]()  # Each has its number of pictures.
        self._tickets = deque[Ticket]()  # These are for the oldest pictures of those items.
        self._unsent = list[np.ndarray]()  # These are the rest, which are short of a batch.

    @property
    def busy(self) -> bool:
        """Whether `next` has yet to return an item that was taken."""
        return bool(self._items)

    def next(self, timeout_s: float) -> tuple[T, list[Ticket]] | None:
        """The oldest item and its pictures' tickets. It waits for `take` only if it has none."""
        while len(self._tickets) + len(self._unsent) < self._backend.ahead:
            if (item := self._take(0 if self._items else timeout_s)) is None:
                break
            pictures = self._pictures_of(item)
            self._items.append((item, len(pictures)))
            self._unsent.extend(pictures)
            while len(self._unsent) >= self._backend.batch:
                self._submit()
        if not self._items:
            return None
        item, count = self._items.popleft()
        if len(self._tickets) < count:
            self._submit()
        return item, [self._tickets.popleft() for _ in range(count)]

    def _submit(self) -> None:
        self._tickets.extend(self._backend.submit(self._unsent[: self._backend.batch]))
        del self._unsent[: self._backend.batch]


def score_all(
    backend: Backend, pictures: Iterable[tuple[T, np.ndarray]], fusion: Fusion
) -> Iterator[tuple[T, Scores]]:
    """Each picture's scores under one fusion, with the key that the picture came with."""
    pairs = iter(pictures)
    driver = Driver[tuple[T, np.ndarray]](backend, lambda _: next(pairs, None), lambda x: [x[1]])
    while ready := driver.next(0):
        (key, _), [ticket] = ready
        yield key, ticket(fusion)


def infer(backend: Backend, picture: np.ndarray, fusion: Fusion) -> Scores:
    """One picture's scores, with nothing overlapped."""
    return backend.submit([picture])[0](fusion)
