"""What a person at the terminal sees: decisions, a status line, and a summary at the end."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import numpy as np
from tabulate import tabulate

from edge.core.records import CameraStatus, Event, RunStatus

TERMINAL_REFRESH_S = 0.25
LOG_REFRESH_S = 60.0  # a service's journal is read over months
FIRST_LOG_S = 5.0
TOP_CLASSES = 5
MAX_CAMERAS_IN_DETAIL = 4  # More are added up on the status line, and get a row each at the end.
CLEAR_LINE = "\r\x1b[K"
UNWRAPPED = "\x1b[?7l{}\x1b[?7h"  # only the terminal knows how wide each letter is


class Console:
    """Prints each event of the `listed` cameras, and keeps a status line on stderr.

    The line is redrawn if `in_place`.
    """

    name = "console"
    lost = 0

    def __init__(
        self,
        status: Callable[[], RunStatus],
        listed: Collection[str],
        in_place: bool,
    ) -> None:
        self._status, self._listed = status, listed
        self._several = len(status().cameras) > 1
        self._latest: dict[str, Event] = {}
        self._clear = CLEAR_LINE if in_place else ""
        self._writing = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._refresh, name="console", daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        self._latest[event.camera] = event
        if event.camera in self._listed:
            camera = f"{event.camera}  " if self._several else ""
            with self._writing:  # or the status line could come between the two
                _note(self._clear)
                print(f"{camera}{_moment(event)}  {_decision(event)}", flush=True)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)
        _note(self._clear)

    def _refresh(self) -> None:
        wait_s = TERMINAL_REFRESH_S if self._clear else FIRST_LOG_S
        while not self._closed.wait(wait_s):
            cameras = self._status().cameras
            is_survey = len(cameras) > MAX_CAMERAS_IN_DETAIL
            line = _totals(cameras) if is_survey else " | ".join(map(self._camera_line, cameras))
            with self._writing:
                _note(self._clear + UNWRAPPED.format(line) if self._clear else f"{line}\n")
            wait_s = TERMINAL_REFRESH_S if self._clear else LOG_REFRESH_S

    def _camera_line(self, camera: CameraStatus) -> str:
        parts = [
            _progress(camera.frames, camera.total),
            f"{camera.frames_per_s:.1f}/s" if camera.connected else "no picture",
            f"{camera.dropped:,} dropped" if camera.dropped else "",
            "view unusable" if camera.view_fault else "",
            f"{camera.events:,} events",
            camera.tracker.state,
            _decision(self._latest[camera.name]) if camera.name in self._latest else "",
        ]
        return (f"{camera.name}: " if self._several else "") + ", ".join(filter(None, parts))


def _totals(cameras: Sequence[CameraStatus]) -> str:
    total = (
        sum(x.total or 0 for x in cameras) if all(x.total is not None for x in cameras) else None
    )
    parts = [
        f"{len(cameras)} cameras",
        _progress(sum(camera.frames for camera in cameras), total),
        f"{sum(camera.frames_per_s for camera in cameras):.1f}/s",
        f"{sum(camera.events for camera in cameras):,} events",
        *(f"no picture from {camera.name}" for camera in cameras if not camera.connected),
    ]
    return ", ".join(parts)


def _progress(frames: int, total: int | None) -> str:
    return f"{frames:,} of {total:,} frames" if total else f"{frames:,} frames"


def summary(status: RunStatus, elapsed_s: float) -> str:
    """The run in a few lines a camera, or in one if there are many."""
    lines = [f"Ran for {elapsed_s:,.1f} s on {status.backend}."]
    if len(status.cameras) > MAX_CAMERAS_IN_DETAIL:
        counts = "frames", "dropped", "skipped", "events", "changed", "rejected", "ignored"
        rows = [[x.name, *(getattr(x, count) for count in counts)] for x in status.cameras]
        lines.append(tabulate(rows, ["Camera", *map(str.title, counts)], disable_numparse=[0]))
    else:
        for camera in status.cameras:
            lines += [f"{camera.name}:"] if len(status.cameras) > 1 else []
            lines += [f"  {name:<9}{text}" for name, text in _facts(camera, elapsed_s).items()]
    lines += [f"Lost by {name}: {count:,}." for name, count in status.lost.items() if count]
    lines += [f"The {name} is not being stored: {fault}." for name, fault in status.faults.items()]
    if status.fleet_ignored:
        lines.append(f"Fleet messages ignored: {status.fleet_ignored:,}.")
    return "\n".join(lines)


def _facts(camera: CameraStatus, elapsed_s: float) -> dict[str, str]:
    def share(count: int) -> str:
        return f"{count:,} ({count / max(camera.events, 1):.1%})"

    tracker = camera.tracker
    frames = (
        f"{camera.frames:,} at {camera.frames / max(elapsed_s, 1e-3):,.1f} a second, "
        f"{camera.dropped:,} dropped, {camera.skipped:,} skipped"
    )
    facts = {
        "Frames": frames + (f", {camera.reconnects:,} reconnects" if camera.reconnects else ""),
        "Events": f"{camera.events:,}, of which the prior changed {share(camera.changed)} "
        f"and {share(camera.rejected)} were rejected",
        "Tracker": tracker.state,
    }
    if camera.ignored:
        facts["Ignored"] = f"{camera.ignored:,} as nothing of interest"
    if tracker.state != "off":
        facts["Tracker"] += f", memory {tracker.memory:,.0f} decisions, trust {tracker.trust:.0%}"
        facts["Tracker"] += f", leading estimate: {tracker.estimate}"
    if tracker.failed_solves:
        facts["Tracker"] += f", {tracker.failed_solves:,} failed solves"
    shares = (f"{label} {share:.1%}" for _, label, share in camera.likeliest(TOP_CLASSES))
    facts["Prior"] = "flat" if np.allclose(camera.prior, camera.prior[:1]) else "; ".join(shares)
    return facts


def _moment(event: Event) -> str:
    frame = event.frame
    if frame.file is not None:
        name = repr(frame.file)[1:-1]  # A file's name may hold control characters.
        return name if frame.is_photo else f"{name} at {frame.timestamp:.1f} s"
    if frame.timestamp == frame.time_s:
        return f"{frame.time_s:8.1f} s"
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(frame.timestamp))


def _decision(event: Event) -> str:
    if event.is_unknown:
        return f"unknown (nearest: {event.top[0].label})" if event.top else "unknown"
    best = event.top[0]
    text = f"{best.label} {event.confidence:.0%}"
    if event.index is None:
        return f"{event.reason} ({text})"
    return text if best.index == event.raw_index else f"{text} (raw: {event.raw_label})"


def _note(text: str) -> None:
    with suppress(OSError):  # there is nowhere left to say so
        print(text, end="", file=sys.stderr, flush=True)
