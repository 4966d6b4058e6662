"""Which blob of this frame belongs to which visit of the last."""

from edge.visits.blobs import Blob
from edge.visits.visit import Visit

# Of the region's length. Further, and it is one thing leaving as another enters opposite.
MAX_JUMP_SHARE = 0.4


def match(visits: list[Visit], blobs: list[Blob]) -> tuple[dict[Visit, list[Blob]], list[Blob]]:
    """Each visit's blobs, and the blobs that are new."""
    found: dict[Visit, list[Blob]] = {visit: [] for visit in visits}
    strays = []
    for blob in blobs:
        overlaps = {visit: blob.box.overlap(visit.blob.box) for visit in visits}
        if any(overlaps.values()):
            found[max(overlaps, key=overlaps.__getitem__)].append(blob)
        else:
            strays.append(blob)
    # A small, quick thing moves more than its own length from one frame to the next.
    for visit in visits:
        if strays and not found[visit]:
            nearest = min(strays, key=lambda blob: blob.box.distance(visit.blob.box))
            if nearest.box.distance(visit.blob.box) < MAX_JUMP_SHARE * max(nearest.mask.shape):
                found[visit].append(nearest)
                strays.remove(nearest)
    return found, strays
