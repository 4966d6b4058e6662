"""Stated limits, well above real use. Input past one is refused before any work is done."""

MAX_CLASSES = 100_000
MAX_WINDOW_DECISIONS = 10_000_000
MAX_WINDOW_S = 10 * 365 * 86_400
MAX_MODEL_SIDE_PX = 2_048
MAX_PICTURE_PIXELS = 120_000_000
MAX_TEXT_FILE_BYTES = 64 * 2**20
MAX_CONFIG_BYTES = 2**20
MAX_CAMERAS = 64
MIN_OBJECT_AREA = 0.0002  # of the region
MAX_POLYGONS = 64
MAX_POLYGON_CORNERS = 256
MAX_FEATURES = 4_096  # of an embedding
MAX_LESSON_CLASSES = 500  # classes that have lessons, whether the model knows them or not
MAX_LESSONS = 20_000  # past this the oldest of the commonest class is no longer used
MAX_LESSON_SCORES = 2**26  # lessons × the model's classes, which lowers that limit for a large one
MAX_LABEL_LETTERS = 200
MAX_CAMERA_FOLDERS = 1_000
MAX_REQUEST_BYTES = 16 * 2**20  # This bounds a picture that is sent to be classified.
MAX_WAITING_REQUESTS = 16
MAX_KEY_LETTERS = 200
