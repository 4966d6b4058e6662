"""A source yields frames, a backend turns a picture into scores, and a sink takes events."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from edge.core.records import Event, Frame, Fusion, Scores


class Source(Protocol):
    """A camera, a video file or photos."""

    live: bool  # the newest frame wins, and `frames` outlasts faults until `close`
    photos: bool  # separate pictures, which are never gated
    connected: bool
    dropped: int
    skipped: int
    reconnects: int
    total: int | None  # how many frames to expect, for a progress bar
    fault: str | None  # why it is not connected

    def frames(self) -> Iterator[Frame]: ...

    def close(self) -> None:
        """End `frames` promptly. Safe from any thread, and more than once."""


class Backend(Protocol):
    """Runs the fused graph, for one thread at a time.

    Each picture takes `load`, `launch` and `collect`, in that order, and pictures are launched in
    the order of their loading. Loading ahead is what overlaps one picture's work with another's.
    """

    name: str
    loads_ahead: int  # how many more pictures may be loaded while one is running

    def load(self, picture: np.ndarray) -> None:
        """Copy in a uint8 BGR picture of the model's size."""

    def launch(self, fusion: Fusion) -> None:
        """Start on the oldest loaded picture."""

    def collect(self) -> Scores:
        """Wait for the launched picture's scores."""

    def close(self) -> None: ...


class Output(Protocol):
    """Writes or sends something. A failure to deliver is counted and logged, never raised."""

    name: str

    @property
    def lost(self) -> int: ...


class Sink(Output, Protocol):
    """Takes events, on the loop's thread. One that may block goes in a `ThreadedSink`."""

    def send(self, event: Event) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class Viewer(Protocol):
    """A sink that also wants the frames that the gate holds back."""

    def show(self, camera: str, frame: Frame) -> None:
        """Called on the camera's own thread, before any event of that frame."""


@runtime_checkable
class Periodic(Protocol):
    """A sink in a `ThreadedSink` that has work to do while no event comes."""

    def tick(self) -> None:
        """Called about once a second, on the sink's thread."""


class Areas(Protocol):
    """Each camera's `region` and `ignore`, as a config gives them. Safe from any thread."""

    def get(self, camera: str) -> dict[str, Any]: ...

    def set(self, camera: str, areas: Mapping[str, Any]) -> None: ...


def infer(backend: Backend, picture: np.ndarray, fusion: Fusion) -> Scores:
    """One picture's scores, with nothing overlapped."""
    backend.load(picture)
    backend.launch(fusion)
    return backend.collect()
