"""The loop, its threads and its wiring."""
