"""The live page, and the status, health and metrics that are served beside it."""
