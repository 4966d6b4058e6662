"""A source yields frames, and a sink takes events."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Protocol, runtime_checkable

from edge.core.records import Event, Frame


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


class Output(Protocol):
    """Writes or sends something. A failure to deliver is counted and logged, never raised.

    It may also have a `notice`, which is a fault that the health status should show.
    """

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
class Batching(Protocol):
    """A sink in a `ThreadedSink` that takes no frames, and many events at the cost of one."""

    def send_all(self, events: Sequence[Event]) -> None: ...


@runtime_checkable
class Periodic(Protocol):
    """A sink in a `ThreadedSink` that has work to do while no event comes."""

    def tick(self) -> None:
        """Called about once a second, on the sink's thread."""


class Areas(Protocol):
    """Each camera's `region` and `ignore`, as a config gives them. Safe from any thread."""

    def get(self, camera: str) -> dict[str, Any]: ...

    def set(self, camera: str, areas: Mapping[str, Any]) -> None: ...


class Classify(Protocol):
    def __call__(
        self, camera: str | None = None, picture: bytes | None = None, key: str | None = None
    ) -> Future[dict[str, Any]]:
        """The fields of a new event for a JPEG or PNG `picture`, or else for the next frame.

        A `key` that has been answered gets that first answer again. Safe from any thread, and it
        never blocks. It or its future raises InputError, NotFoundError, UnavailableError or
        BusyError.
        """
