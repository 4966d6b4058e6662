"""What outlives a run: saved state, recorded scores and prior files."""
