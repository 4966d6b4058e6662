"""Replays a sample as the device would decide it, and turns the decisions into figures."""
