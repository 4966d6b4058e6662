"""Gives the history each event, with its crop as a small JPEG."""

from edge.core.records import Event
from edge.outputs.pictures import average_down, to_jpeg
from edge.store.history import History

CROP_PX = 288  # on the short side, which is enough for a later model of 224 to 288 px
QUALITY = 85


class HistorySink:
    name = "history"

    def __init__(self, history: History) -> None:
        self._history = history

    @property
    def lost(self) -> int:
        return self._history.losses.count

    def send(self, event: Event) -> None:
        crop = average_down(event.frame.cut(event.crop, CROP_PX), CROP_PX)
        self._history.add(event, to_jpeg(crop, QUALITY))

    def tick(self) -> None:
        self._history.commit()
        self._history.on_teaching()  # another process may have named an event

    def close(self) -> None:
        self._history.commit()
