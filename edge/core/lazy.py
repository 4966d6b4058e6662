from edge.core.pictures import LazyPicture
from edge.core.records import Frame as frame_of  # noqa: N813

__all__ = ["LazyPicture", "frame_of"]
