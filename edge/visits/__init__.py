"""Turns a camera's frames into one sighting for each thing that visits.

frame ─► find/ ─► detections ─► follow.py ─► tracks ─► choose.py ─► sightings

`gate.py` joins the three steps. Nothing here reads a clock, so a recording always gives the same
sightings.
"""
