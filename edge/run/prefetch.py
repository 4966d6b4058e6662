"""Loads the next pictures into the backend while it runs the present one."""

from collections import deque
from collections.abc import Callable

import numpy as np

from edge.core.protocols import Backend
from edge.core.records import Fusion, Scores
from edge.run.feed import Job


class Prefetcher:
    """Call `next_job`, and then `score` once for each of that job's pictures."""

    def __init__(self, backend: Backend, take: Callable[[float], Job | None]) -> None:
        self.jobs = deque[Job]()  # taken, and not yet begun
        self._backend, self._take = backend, take
        self._unloaded = deque[np.ndarray]()
        self._loaded = 0

    def next_job(self, timeout_s: float) -> Job | None:
        return self.jobs.popleft() if self.jobs or self._take_job(timeout_s) else None

    def score(self, fusion: Fusion) -> Scores:
        self._load(1)
        self._backend.launch(fusion)
        self._loaded -= 1
        self._load(self._backend.loads_ahead)
        return self._backend.collect()

    def _load(self, wanted: int) -> None:
        while self._loaded < wanted and (self._unloaded or self._take_job(0)):
            self._backend.load(self._unloaded.popleft())
            self._loaded += 1

    def _take_job(self, timeout_s: float) -> bool:
        if job := self._take(timeout_s):
            self.jobs.append(job)
            self._unloaded.extend(job.pictures)
        return job is not None
