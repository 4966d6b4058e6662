"""Who is in view: the visits, kept up to date from one picture to the next."""

import numpy as np

from edge.visits import illusions
from edge.visits.background import Background
from edge.visits.blobs import Blob, find_blobs, grown
from edge.visits.matching import match
from edge.visits.parking import Parking
from edge.visits.visit import CRUMB_SHARE, Visit


class Scene:
    def __init__(self, cells: np.ndarray) -> None:
        self.background = Background(cells)
        self.visits: list[Visit] = []
        self.shifted = False  # the last update found the whole view moved
        self._parking = Parking(self.background)

    def update(self, cells: np.ndarray, step_s: float) -> list[Visit]:
        """Returns the visits that have left."""
        self._park()
        previous = self.background.view
        self.background.update(cells, step_s)
        self.visits += [Visit(blob, look) for blob, look in self._parking.wake()]
        blobs = find_blobs(self.background.foreground)
        if traces := [blob for blob in blobs if self._is_trace(blob, previous)]:
            blobs = [blob for blob in blobs if blob not in traces]
            self._absorb(traces, sparing=blobs)
        left = self._follow(blobs, step_s)
        self.shifted = False
        if any(visit.just_settled for visit in self.visits):
            self._absorb_illusions()
        return left

    def restart(self) -> None:
        """The whole of the present view is background."""
        everywhere = np.ones_like(self.background.foreground)
        self.background.absorb(everywhere)
        self._parking.forget(everywhere)
        self.visits = []

    def is_illusion(self, blob: Blob, view: np.ndarray) -> bool:
        pictures = view, self.background.cells
        return (
            illusions.is_departure(blob, *pictures)
            or illusions.is_relit(blob, *pictures)
            or illusions.is_shifted(blob, *pictures, self._parking.scenery)
        )

    def _park(self) -> None:
        for visit in list(self.visits):
            if visit.rest is not None and visit.rest.parked:
                self._parking.park(visit.rest.blob, visit.rest.view)
                self.visits.remove(visit)

    def _is_trace(self, blob: Blob, previous: np.ndarray) -> bool:
        """The gap where a part of the background has left, or a speck that a visitor leaves."""
        background = self.background
        if (blob.mask & background.differs(previous)).any():
            return False
        return illusions.is_departure(blob, background.view, background.cells) or any(
            visit.known is not None
            and visit.still_s == 0
            and visit.blob.box.overlap(blob.box)
            and blob.size < CRUMB_SHARE * visit.largest_size
            for visit in self.visits
        )

    def _follow(self, blobs: list[Blob], step_s: float) -> list[Visit]:
        found, new = match(self.visits, blobs)
        found |= {Visit(blob, self._parking.look_under(blob)): [blob] for blob in new}
        self.visits = [visit for visit, own in found.items() if own]
        for visit in self.visits:
            visit.follow(Blob.joined(found[visit]), self.background, step_s)
        return [visit for visit, own in found.items() if not own and not self._merge(visit)]

    def _merge(self, lost: Visit) -> bool:
        """A visit with no blob of its own may have run into another, as a hand does an item."""
        for host in self.visits:
            if host.blob.box.overlap(lost.blob.box):
                if host.known is None and lost.known is not None:
                    host.mark_known(lost.known)
                host.rest = host.rest or lost.rest
                return True
        return False

    def _absorb_illusions(self) -> None:
        pictures = self.background.view, self.background.cells
        changed = Blob.joined([visit.blob for visit in self.visits])
        if illusions.is_shifted(changed, *pictures, self._parking.scenery):
            self.shifted = True
            self.restart()
        elif relit := [
            v for v in self.visits if v.settled and illusions.is_relit(v.blob, *pictures)
        ]:
            self.visits = [visit for visit in self.visits if visit not in relit]
            self._absorb([v.blob for v in relit], sparing=[v.blob for v in self.visits])

    def _absorb(self, blobs: list[Blob], sparing: list[Blob]) -> None:
        """Takes in the blobs' surroundings too, or a passing shadow would leave a seam."""
        where = np.ones_like(self.background.foreground)
        for blob in sparing:
            where[blob.box.cells] = False
        absorbed = Blob.joined(blobs).mask
        self.background.absorb(where | absorbed)
        self._parking.forget(grown(absorbed))
