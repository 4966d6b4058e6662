"""One timed pass over the start of a source."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from edge.core.protocols import Source
from edge.core.records import Frame


@dataclass
class Timing:
    frames: int = 0
    elapsed_s: float = 0.0
    latencies_s: list[float] = field(default_factory=list)  # from capture to result, each result


class Excerpt:
    """The first frames of a source, with a clock that starts at the first of them.

    With `realtime`, a video is played at its own pace, and is live to whoever reads it.
    """

    def __init__(self, source: Source, frames: int, realtime: bool) -> None:
        self.live, self.photos = source.live or realtime, source.photos
        self.connected, self.dropped, self.skipped, self.reconnects = True, 0, 0, 0
        self.total, self.fault = source.total, source.fault
        self.close = source.close
        self._source, self._limit = source, frames
        self._paced = realtime and not source.live
        self._count, self._started_s = 0, 0.0

    def frames(self) -> Iterator[Frame]:
        for frame in islice(self._source.frames(), self._limit):
            if not self._started_s:
                self._started_s = time.perf_counter()
            if self._paced:
                late_s = time.perf_counter() - self._started_s - frame.time_s
                if frame.index and late_s > frame.time_s / frame.index:
                    continue  # a camera would have replaced it by now
                time.sleep(max(-late_s, 0))
                frame = replace(frame, time_s=time.monotonic(), captured_s=time.perf_counter())
            self._count += 1
            yield frame

    def timing(self, latencies_s: list[float], dropped: int = 0) -> Timing:
        return Timing(self._count - dropped, time.perf_counter() - self._started_s, latencies_s)


class Stopwatch:
    """Adds up the time spent in other objects' methods, by the name of a stage."""

    def __init__(self) -> None:
        self.totals_s: dict[str, float] = defaultdict(float)

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            started_s = time.perf_counter()
            try:
                return function(*arguments, **options)
            finally:
                self.totals_s[stage] += time.perf_counter() - started_s

        return call

    def watch(self, stage: str, holder: object, *methods: str) -> None:
        for method in methods:
            setattr(holder, method, self.timed(stage, getattr(holder, method)))

    def watch_frames(self, stage: str, source: Source) -> None:
        read = self.timed(stage, source.frames().__next__)
        setattr(source, "frames", lambda: iter(read, None))  # noqa: B010
