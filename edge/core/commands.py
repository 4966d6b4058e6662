"""The one way in which other threads change what the loop owns."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

T = TypeVar("T")


class Commands:
    """Any thread may `submit` a function. The loop runs them in order, between two decisions.

    >>> commands = Commands()
    >>> answer = commands.submit(lambda: 6 * 7)
    >>> commands.run_waiting()
    >>> answer.result()
    42
    """

    def __init__(self) -> None:
        self._waiting = deque[Callable[[], None]]()

    def submit(self, command: Callable[[], T]) -> Future[T]:
        """The command runs before the next decision, or within a moment if there is none."""
        answer = Future[T]()
        self._waiting.append(partial(_run, command, answer))
        return answer

    def run_waiting(self) -> None:
        while self._waiting:
            self._waiting.popleft()()


def _run(command: Callable[[], T], answer: Future[T]) -> None:
    """Nobody need wait for the answer, so a fault is also raised here, where it ends the run."""
    try:
        answer.set_result(command())
    except Exception as fault:
        answer.set_exception(fault)
        raise
