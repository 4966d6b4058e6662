"""Finds the things in each frame by comparing a thumbnail of it with a learnt background."""

from edge.core.records import Frame
from edge.visits.find.health import ViewHealth
from edge.visits.find.scene import Scene
from edge.visits.find.thumbnail import grid_for, shrink
from edge.visits.finder import Findings, Search


class BackgroundFinder:
    """A `Finder` for a fixed camera. It starts its background again when the view is lost."""

    def __init__(self) -> None:
        self._scene: Scene | None = None
        self._health = ViewHealth()

    def find(self, frame: Frame, search: Search, step_s: float) -> Findings:
        grid, scene, health = grid_for(frame.shape, search), self._scene, self._health
        thumbnail = shrink(frame, grid)
        if scene and scene.search != search:
            scene = self._scene = scene.continued(thumbnail, grid, search)
        if scene and scene.grid == grid:
            detections = scene.update(thumbnail, step_s)
            if not health.is_lost(detections, scene.changed_share, scene.shift_share, step_s):
                return Findings(grid, detections, fault=health.fault)
        self._scene = Scene(thumbnail, grid, search)
        return Findings(grid, is_new_view=True, fault=health.fault)
