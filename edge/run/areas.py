"""The region and the areas to ignore, as they are drawn on the page."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import Any

import cv2
import numpy as np
from pydantic import ValidationError

from edge.config.watching import Watching
from edge.core.errors import InputError
from edge.core.pictures import Region
from edge.run.camera import Camera
from edge.store.history import History, HistoryUnavailableError

log = logging.getLogger(__name__)

MIN_DRAWN_AREA = 0.0001  # This share of the picture is 10 by 10 pixels of a megapixel.


class Regions(Mapping[str, Region]):
    """Each camera's present region, which can be drawn anew during a run."""

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._cameras = {camera.name: camera for camera in cameras}

    def __getitem__(self, name: str) -> Region:
        return self._cameras[name].settings.region

    def __iter__(self) -> Iterator[str]:
        return iter(self._cameras)

    def __len__(self) -> int:
        return len(self._cameras)


class DrawnAreas:
    """A drawing is kept in the history. It stands until the config's own areas are edited."""

    def __init__(
        self, history: History, cameras: Sequence[Camera], configs: Mapping[str, Watching]
    ) -> None:
        self._history, self._configs = history, configs
        self._cameras = {camera.name: camera for camera in cameras}
        self._drawn = {name: _areas(config) for name, config in configs.items()}
        self._restore()

    def _restore(self) -> None:
        for name, config in self._configs.items():
            with suppress(HistoryUnavailableError):
                stored = self._history.setting(f"areas/{name}")
                if stored and stored["drawn"] != stored["configured"] == _areas(config):
                    self._apply(name, self._checked(name, stored["drawn"]))
                    log.info("%s watches the region that was drawn on the page.", name)

    def get(self, camera: str) -> dict[str, Any]:
        return self._drawn[camera]

    def set(self, camera: str, areas: Mapping[str, Any]) -> None:
        """Safe from any thread. A key that is left out keeps its value."""
        config = self._checked(camera, areas)
        _check_sizes(config, before=self._cameras[camera].settings)
        stored = {"drawn": _areas(config), "configured": _areas(self._configs[camera])}
        self._history.store_setting(f"areas/{camera}", stored)
        self._apply(camera, config)

    def _checked(self, camera: str, areas: Mapping[str, Any]) -> Watching:
        if not areas or areas.keys() - {"region", "ignore"}:
            raise InputError('Give "region", "ignore" or both.')
        try:
            drawn = Watching.model_validate(self._drawn[camera] | dict(areas))
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{fault['loc'][0]}: {fault['ctx']['error']}.") from None
        changes = {"region": drawn.region, "ignore": drawn.ignore}
        return self._configs[camera].model_copy(update=changes)

    def _apply(self, camera: str, config: Watching) -> None:
        self._drawn[camera] = _areas(config)
        self._cameras[camera].settings = config


def _check_sizes(drawn: Watching, before: Watching) -> None:
    left, top, right, bottom = astuple(drawn.region)
    outlines = set(drawn.ignore) - set(before.ignore)
    if drawn.region != before.region:
        outlines.add(((left, top), (right, top), (right, bottom), (left, bottom)))
    for corners in outlines:
        if cv2.contourArea(cv2.convexHull(np.array(corners, np.float32))) < MIN_DRAWN_AREA:
            raise InputError("That area has almost no size. Set its corners further apart.")


def _areas(config: Watching) -> dict[str, Any]:
    polygons = [[list(corner) for corner in polygon] for polygon in config.ignore]
    return {"region": list(astuple(config.region)), "ignore": polygons}
