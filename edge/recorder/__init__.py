"""Keeps a history during a run or a review: the writer, and the way back for lessons."""

from edge.recorder.recorder import Recorder

__all__ = ["Recorder"]
