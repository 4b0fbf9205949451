"""Quick scenes in a drawn landscape, whose targets are placed in pixels and keep their size."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from skyspeck.core.detections import Detections, Result
from skyspeck.core.frames import Array, Frame
from skyspeck.simulation.drawing import Attitude, Daylight, Optics, draw
from skyspeck.simulation.landscape import colour_landscape, thermal_landscape
from skyspeck.simulation.solids import Shape, blob, grey, rod, table
from skyspeck.simulation.strokes import add_glow
from skyspeck.simulation.things import KINDS, Thing

WIDTHS_PER_SIGMA = 2.355
"""A thermal target's size is its full width at half its peak."""
FLATNESS = 0.5
"""The quadcopter, seen from the side, is half as high as it is wide."""
OVERCAST, LENS = Daylight((185, 190, 218), sun=0), Optics(blur=0.42)

Point: TypeAlias = tuple[float, float]
PicturePath: TypeAlias = Callable[[float], Point]
"""A function from seconds to the target's centre, in the pixels of the first frame."""


@dataclass(frozen=True, slots=True)
class Target:
    flight: PicturePath
    size: float = 3.0
    """Its width in pixels."""
    contrast: float = 45.0
    """In a thermal scene, its peak over the background in 8-bit levels; negative if cold."""


def straight(start_xy: Point, velocity_xy: Point = (0, 0)) -> PicturePath:
    """A path at a steady velocity in pixels a second. Without one, the target hovers."""
    return lambda time: (start_xy[0] + velocity_xy[0] * time, start_xy[1] + velocity_xy[1] * time)


def weaving(
    start_xy: Point, velocity_xy: Point, swing: float = 12, period: float = 5
) -> PicturePath:
    """Like `straight`, while rising and falling by `swing` pixels every `period` seconds."""

    def flight(time: float) -> Point:
        x, y = straight(start_xy, velocity_xy)(time)
        return x, y + swing * math.sin(math.tau * time / period)

    return flight


TWO_DRONES = (
    Target(weaving((30, 70), (42, 3)), size=4, contrast=60),
    Target(weaving((295, 215), (-36, -9), swing=6), size=2, contrast=55),
)
ONE_DRONE = (Target(weaving((150, 130), (110, -8), swing=14, period=3), size=40),)


def thermal_scene(
    targets: Sequence[Target] = TWO_DRONES,
    *,
    frames: int = 180,
    size_wh: tuple[int, int] = (320, 256),
    fps: float = 30.0,
    pan_xy: Point = (0, 0),
    noise: float = 1.2,
    seed: int = 0,
) -> Iterator[Result]:
    """8-bit grey frames with their true boxes. The camera turns by `pan_xy` pixels a second."""
    random = np.random.default_rng(seed)
    view = thermal_landscape(random, size_wh)
    column_offsets = random.standard_normal(size_wh[0], "f") * noise / 3
    for index in range(frames):
        time = index / fps
        camera_xy = pan_xy[0] * time, pan_xy[1] * time
        shift = np.array([[1, 0, -camera_xy[0]], [0, 1, -camera_xy[1]]], np.float32)
        levels: Array = cv2.warpAffine(view, shift, size_wh, borderMode=cv2.BORDER_REFLECT)
        truth = _true_boxes(targets, time, size_wh, camera_xy=camera_xy)
        for centre, number in zip(truth.centre_xy, truth.track, strict=True):
            target = targets[number - 1]
            add_glow(levels, centre, target.size / WIDTHS_PER_SIGMA, target.contrast)
        levels += column_offsets + random.standard_normal(levels.shape, "f") * noise
        yield Result(Frame(_rounded(levels), index, time, "simulated thermal scene"), truth)


def colour_scene(
    targets: Sequence[Target] = ONE_DRONE,
    *,
    frames: int = 45,
    size_wh: tuple[int, int] = (640, 384),
    fps: float = 15.0,
    seed: int = 0,
) -> Iterator[Result]:
    """RGB frames of a dark quadcopter, with their true boxes."""
    random = np.random.default_rng(seed)
    view, quadcopter = colour_landscape(random, size_wh), _quadcopter()
    for index in range(frames):
        time = index / fps
        levels = view + random.standard_normal((*view.shape[:2], 1), "f") * 1.5
        truth = _true_boxes(targets, time, size_wh, flatness=FLATNESS)
        for centre, (width, _) in zip(truth.centre_xy, truth.size_wh, strict=True):
            draw(quadcopter, centre, width, Attitude(), OVERCAST, optics=LENS).paste(levels)
        yield Result(Frame(_rounded(levels), index, time, "simulated colour scene"), truth)


def _quadcopter() -> Thing:
    """The quadcopter of every colour scene. Its rotors reach the sides of its box."""
    dark = grey(0.1)
    solids = [blob((0, 0, 0.08), (0.35, 0.2, 0.195), dark), blob((0, 0, -0.21), (0.125,) * 3, dark)]
    for side in -1, 1:
        for x, y, z in (0.44 * side, -0.5, 0.42), (0.66 * side, 0.4, 0.3):
            solids.append(blob((x, y, z), (0.34, 0.34, 0.055), grey(0.1, opacity=0.28)))
            solids.append(rod((x, y, z + 0.05), (x, y, z - 0.23), 0.065, dark))
            solids.append(rod((x, y, z - 0.18), (0, 0, 0.06), 0.055, dark))
        knee = 0.34 * side, 0, -0.22
        solids += [rod(knee, (x * side, 0, z), 0.035, dark) for x, z in ((0.2, 0), (0.36, -0.49))]
    return Thing(KINDS["phantom"], Shape(table(solids), lambda _: []), KINDS["phantom"].span)


def _rounded(levels: Array) -> Array:
    return np.clip(levels + 0.5, 0, 255).astype(np.uint8)


def _true_boxes(
    targets: Sequence[Target],
    time: float,
    size_wh: tuple[int, int],
    *,
    camera_xy: Point = (0, 0),
    flatness: float = 1.0,
) -> Detections:
    """The targets whose centres are in view. `track` is the place in `targets`, from 1."""
    centres = np.reshape([target.flight(time) for target in targets], (-1, 2)) - camera_xy
    halves = np.outer([target.size / 2 for target in targets], (1, flatness))
    corners = np.hstack([centres - halves, centres + halves])
    boxes = Detections.of(corners, np.ones(len(targets)), track=np.arange(len(targets)) + 1)
    return boxes[np.flatnonzero(((centres >= 0) & (centres < size_wh)).all(axis=1))]
