"""The gate with another finder, and what it costs and holds."""

import uuid
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.core.ids import derived_id
from edge.core.pictures import Region
from edge.core.records import Frame
from edge.video.sources import open_source
from edge.visits.boxes import Box
from edge.visits.detection import Detection
from edge.visits.find.thumbnail import sample
from edge.visits.finder import Findings
from edge.visits.gate import HELD_BYTES, HELD_BYTES_FOR_FRAMES, Gate, GateSettings
from edge.visits.grid import Grid
from tests.support.runs import encode

GRID = Grid(Region(), 160, 90)
BLACK = np.zeros((90, 160, 3), np.uint8)


class ScriptedFinder:
    """A test double for a detector. `boxes` gives the boxes in the frame at a time."""

    def __init__(self, boxes):
        self.boxes, self.looks = boxes, 0

    def find(self, frame, search, step_s):
        self.looks += 1
        detections = []
        for box in self.boxes(frame.time_s):
            shape = int(box.height), int(box.width)
            pixels = np.full((*shape, 3), 100, np.float32)
            detections.append(Detection(GRID, box, np.ones(shape, bool), pixels))
        return Findings(GRID, detections)


def square(left, top=30, side=20):
    return Box(0, 0, side, side).moved(complex(round(left), top))


def watch(finder, frames, **settings):
    gate = Gate(GateSettings(objects=True, **settings), finder)
    return [sighting for frame in frames for sighting in gate.update(frame)] + gate.flush()


def film(count, fps, picture=BLACK):
    return [Frame(index, picture, index / fps, index / fps, 0) for index in range(count)]


def test_another_finder_can_take_the_place_of_the_background():
    [sighting] = watch(ScriptedFinder(lambda time_s: [square(100 - 50 * time_s)]), film(10, 10))
    assert sighting.direction == "left"
    assert sighting.views[0].box.top == pytest.approx(30 / 90)


def test_a_recording_gives_the_same_ids_at_each_reading():
    video = str(uuid.uuid4())
    frames = [replace(frame, id=derived_id(video, frame.index)) for frame in film(10, 10)]

    def ids(frames):
        return {x.id for x in watch(ScriptedFinder(lambda _: [square(10), square(90)]), frames)}

    assert len(ids(frames)) == 2
    assert ids(frames) == ids(frames[:6])
    assert not ids(film(10, 10)) & ids(film(10, 10))


@pytest.mark.parametrize(("cells_per_s", "looks"), [(20, range(7, 10)), (240, [30])])
def test_only_a_fast_thing_is_looked_for_in_every_frame(cells_per_s, looks):
    finder = ScriptedFinder(lambda time_s: [square(5 + cells_per_s * time_s)])
    assert len(watch(finder, film(30, 60))) == 1
    assert finder.looks in looks


@pytest.mark.parametrize(
    ("keeps_frames", "limit"), [(False, HELD_BYTES), (True, HELD_BYTES_FOR_FRAMES)]
)
def test_the_views_of_many_things_in_4k_take_bounded_memory(keeps_frames, limit):
    def boxes(time_s):  # One more thing comes in each frame, and the crops overlap widely.
        return [Box(5 + 12 * n, 20, 9 + 12 * n, 60) for n in range(min(round(5 * time_s) + 1, 12))]

    picture = np.zeros((2160, 3840, 3), np.uint8)
    gate = Gate(GateSettings(objects=True, keeps_frames=keeps_frames), ScriptedFinder(boxes))
    early = [sighting for frame in film(11, 5, picture) for sighting in gate.update(frame)]
    held = gate.flush()
    views = [view for sighting in held for view in sighting.views]
    frames = {view.frame.index: view.frame.nbytes for view in views}
    assert len(early + held) == 10
    assert sum(frames.values()) + sum(view.patch.nbytes for view in views if view.patch) <= limit
    assert all(min(view.pixels().shape) > 500 for view in views)


@pytest.mark.parametrize(
    "options", [{}, {"colorspace": "bt709"}, {"color_range": "pc"}], ids=["601", "709", "full"]
)
def test_a_thumbnail_from_the_planes_is_the_average_of_the_converted_picture(tmp_path, options):
    patches = np.random.default_rng(0).integers(60, 200, (6, 8, 3), np.uint8)
    video = encode(tmp_path / "a.mp4", [cv2.resize(patches, (1280, 720))], **options)
    [frame] = open_source(str(video)).frames()
    quick = sample(frame, Grid(Region(0.1, 0.2, 0.9, 1), 80, 45))
    assert frame.pixels._full is None
    slow = cv2.resize(frame.picture[144:, 128:1152], (80, 45), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(quick, slow).mean() < 2
