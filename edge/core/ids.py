"""Events' ids. Those of recorded input come from its content, so a second reading adds nothing."""

import hashlib
import uuid


def content_id(camera: str, mark: str, content: bytes) -> str:
    """Histories hold these ids, so the same arguments must give the same one in every release."""
    digest = hashlib.sha256(repr((camera, mark)).encode())
    digest.update(content)
    return str(uuid.UUID(bytes=digest.digest()[:16], version=5))


def derived_id(parent: str | None, number: int) -> str:
    """The id of the `number`th thing in `parent`, or a random id if the parent has none.

    >>> video = derived_id(None, 0)
    >>> derived_id(video, 7) == derived_id(video, 7) != derived_id(video, 8)
    True
    """
    return str(uuid.uuid4() if parent is None else uuid.uuid5(uuid.UUID(parent), str(number)))
