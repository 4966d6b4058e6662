"""TensorRT reports a failure by returning None or False, and gives the reason only to its log."""

import logging
from collections import deque
from functools import cache
from typing import Any, TypeVar

from edge.core.errors import RunError

log = logging.getLogger(__name__)
T = TypeVar("T")

KEPT_ERRORS = 4  # one fault is logged at a few levels of TensorRT; more is repetition


class TensorRtLog:
    """Keeps TensorRT's latest errors, to explain the call that then fails."""

    def __init__(self, trt: Any) -> None:
        self._errors = errors = deque[str](maxlen=KEPT_ERRORS)

        class Logger(trt.ILogger):
            def log(self, severity: Any, message: str) -> None:
                log.debug("TensorRT: %s", message)
                if int(severity) <= int(trt.ILogger.ERROR):
                    errors.append(" ".join(message.split()))

        self.logger = Logger()

    def take_errors(self) -> str:
        reasons = " ".join(dict.fromkeys(self._errors))
        self._errors.clear()
        return reasons or "It gave no reason."

    def check(self, result: T | None, action: str) -> T:
        """`result`, unless it is one of TensorRT's two ways of saying that `action` failed."""
        if result is None or result is False:
            raise RunError(f"TensorRT could not {action}. {self.take_errors()}")
        return result

    def create(self, factory: Any) -> Any:
        """A new `trt.Builder` or `trt.Runtime`."""
        self._errors.clear()
        try:
            return factory(self.logger)
        except TypeError as error:  # how the bindings report a null pointer from a constructor
            raise RunError(f"TensorRT could not start. {self.take_errors()}") from error


@cache
def log_of(trt: Any) -> TensorRtLog:
    """TensorRT holds on to the first logger that it is given, so there is one, kept for good."""
    return TensorRtLog(trt)
