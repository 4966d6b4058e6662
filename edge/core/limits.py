"""Stated limits, well above real use. Input past one is refused before any work is done."""

MAX_CLASSES = 100_000
MAX_WINDOW_DECISIONS = 10_000_000
MAX_WINDOW_S = 10 * 365 * 86_400
MAX_MODEL_SIDE_PX = 2_048
MAX_PICTURE_PIXELS = 120_000_000
MAX_TEXT_FILE_BYTES = 64 * 2**20
MAX_CONFIG_BYTES = 2**20
MAX_CAMERAS = 64
