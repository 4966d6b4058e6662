"""Events' ids. Those of recorded input come from its content, so a second reading adds nothing."""

import uuid


def derived_id(parent: str | None, number: int) -> str:
    """The id of the `number`th thing in `parent`, or a random id if the parent has none.

    >>> video = derived_id(None, 0)
    >>> derived_id(video, 7) == derived_id(video, 7) != derived_id(video, 8)
    True
    """
    return str(uuid.uuid4() if parent is None else uuid.uuid5(uuid.UUID(parent), str(number)))
