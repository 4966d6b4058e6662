"""What every other folder shares: plain data, protocols, errors, limits and file access."""
