"""The loop for use in a program of your own. docs/architecture.md has an example."""

from edge.run.assembly import open_pipeline

__all__ = ["open_pipeline"]
