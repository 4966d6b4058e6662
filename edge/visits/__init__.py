"""One sighting for each thing that visits: arrays in, sightings out.

picture ─► find/ ─► detections ─► follow.py ─► tracks ─► choose.py ─► sightings

`gate.py` joins the three. Nothing here reads a clock, so a recording always gives the same.
"""
