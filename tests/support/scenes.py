"""Films scripted scenes, and keeps the truth about who was in each frame."""

import os
from collections import Counter
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edge.core.records import Frame
from edge.visits.boxes import Box
from edge.visits.find import BackgroundFinder
from edge.visits.gate import Gate, GateSettings

SEEDS = range(int(os.environ.get("GATE_SEEDS", 3)))
cv2.setNumThreads(1)  # As in `edge run`. On small pictures, further threads only spin.


def make_gate(**settings):
    return Gate(GateSettings(**settings), BackgroundFinder())


def texture(rng, height, width, level=110, spread=30):
    """A surface with detail at several scales, in muted colours."""
    layers = [
        cv2.resize(
            rng.normal(0, 1, (rows, rows * 4 // 3, 1))
            + rng.normal(0, 0.3, (rows, rows * 4 // 3, 3)),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        )
        for rows in (3, 9, 27)
    ]
    return np.clip(level + spread * sum(layers) / 2, 5, 250).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Thing:
    """An ellipse with a pattern."""

    name: str
    pixels: np.ndarray

    @cached_property
    def shape(self):
        rows, columns = self.pixels.shape[:2]
        ellipse = (columns / 2, rows / 2), (columns - 1, rows * 0.8), 0
        return cv2.ellipse(np.zeros((rows, columns), np.float32), ellipse, 1, -1)


class Film:
    """Positions are the centres of things, in fractions of the picture's width and height."""

    def __init__(self, seed=0, width=160, height=120, fps=15, noise=3, **settings):
        self.rng = np.random.default_rng(seed)
        self.width, self.height, self.fps = width, height, fps
        self.world = texture(self.rng, height, width)
        self.light = lambda time_s: 1.0
        self.standing = {}  # things that stay where they are put
        self.time_s = 0.0
        self.truth = []  # the name of the moving thing in each frame, or None
        self.events = []  # the chosen frame, and the time at which it was chosen
        self.sightings = []
        self.boxes = []  # in each frame, the box of each thing by its name
        self.overlay = lambda picture: picture  # weather, posts and shake
        self.gate = make_gate(**settings)
        self.set_noise(noise)

    def set_noise(self, deviation):
        self._noise = self.rng.normal(0, deviation, (2 * self.height, self.width, 3))
        self._noise = self._noise.astype(np.float32)

    def change(self, **settings):
        self.gate.settings = replace(self.gate.settings, **settings)

    def thing(self, name, size=0.4, colour=None):
        side = max(round(size * self.height), 2)
        if colour is None:
            colour = self.rng.permutation([30, self.rng.integers(30, 220), 220])
        return Thing(name, texture(self.rng, side, side, level=np.array(colour)))

    def shoot(self, thing=None, at=(0.5, 0.5), blur=0):
        picture = self.world.copy()
        for other, place in self.standing.items():
            self._draw(picture, other, place)
        seen = thing is not None and self._draw(picture, thing, at)
        picture = self.overlay(picture)
        if blur:
            picture = cv2.blur(picture, (blur, blur))
        top = self.rng.integers(self.height)
        picture *= self.light(self.time_s)
        picture = cv2.add(picture, self._noise[top : top + self.height], dtype=cv2.CV_8U)
        frame = Frame(len(self.truth), picture, self.time_s, self.time_s, 0.0)
        self.truth.append(thing.name if seen else None)
        places = self.standing | ({thing: at} if thing else {})
        self.boxes.append({each.name: self._box(each, place) for each, place in places.items()})
        self._note(self.gate.update(frame))
        self.time_s += 1 / self.fps

    def steps(self, seconds):
        """From just above 0 to 1, a frame at a time."""
        return np.linspace(0, 1, max(round(seconds * self.fps), 1) + 1)[1:]

    def hold(self, seconds, thing=None, at=(0.5, 0.5), blur=0):
        for _ in self.steps(seconds):
            self.shoot(thing, at, blur)

    def move(self, thing, start, stop, seconds, y=0.5):
        for share in self.steps(seconds):
            self.shoot(thing, (start + share * (stop - start), y))

    def enter(self, thing, seconds=0.6, y=0.5):
        self.move(thing, -self._radius(thing), 0.5, seconds, y)

    def leave(self, thing, seconds=0.6, y=0.5):
        self.move(thing, 0.5, 1 + self._radius(thing), seconds, y)

    def visit(self, thing, seconds=1.0, y=0.5):
        self.enter(thing, y=y)
        self.hold(seconds, thing, (0.5, y))
        self.leave(thing, y=y)

    def votes(self):
        """Events by the name of the thing in their frame; those of an empty scene under None."""
        self._note(self.gate.flush())
        return dict(Counter(self.truth[frame.index] for frame, _ in self.events))

    def objects(self):
        """Events by the name of the thing in their box; those of no thing under None."""
        self._note(self.gate.flush())
        return dict(Counter(self.owner(sighting.views[0]) for sighting in self.sightings))

    def owner(self, view):
        box, things = Box(*astuple(view.box)), self.boxes[view.frame.index]
        name = max(things, key=lambda name: box.iou(things[name]), default=None)
        return name if name and box.iou(things[name]) > 0.3 else None

    def _note(self, sightings):
        self.sightings += sightings
        self.events += [(sighting.views[0].frame, self.time_s) for sighting in sightings]

    def _box(self, thing, at):
        across, down = self._radius(thing), 0.4 * len(thing.pixels) / self.height
        return Box(-across, -down, across, down).moved(complex(*at))

    def _radius(self, thing):
        return len(thing.pixels) / self.width / 2

    def _draw(self, picture, thing, at):
        rows, columns = thing.pixels.shape[:2]
        x, y = at[0] * self.width - columns / 2, at[1] * self.height - rows / 2
        left, top = max(int(x) - 1, 0), max(int(y) - 1, 0)
        part = picture[top : max(int(y) + rows + 2, 0), left : max(int(x) + columns + 2, 0)]
        if not part.size:
            return False
        shift, size = np.array([[1, 0, x - left], [0, 1, y - top]]), part.shape[1::-1]
        cover = cv2.warpAffine(thing.shape, shift, size)
        pixels = cv2.warpAffine(thing.pixels, shift, size, borderMode=cv2.BORDER_REPLICATE)
        part += cv2.cvtColor(cover, cv2.COLOR_GRAY2BGR) * (pixels - part)
        return cover.any()
