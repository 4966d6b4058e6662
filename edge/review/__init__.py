"""Working on a history with no camera: listing it, exporting it and serving its page."""
