"""A white-hot view of sky over hills, with a sensor's noise and a camera that may pan."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from skyspeck.core.detections import Result
from skyspeck.core.frames import Array, Frame
from skyspeck.simulation.landscape import ground_share, texture
from skyspeck.simulation.targets import Point, Target, true_boxes, weaving

TWO_DRONES = (
    Target(weaving((30, 70), (42, 3)), size=4, contrast=60),
    Target(weaving((295, 215), (-36, -9), swing=6), size=2, contrast=55),
)
WIDTHS_PER_SIGMA = 2.355
"""A target's size is its full width at half its peak."""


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
    width, height = size_wh
    world = _world(random, size_wh)
    column_offsets = random.standard_normal(width, "f") * noise / 3
    for index in range(frames):
        time = index / fps
        camera_xy = pan_xy[0] * time, pan_xy[1] * time
        shift = np.array([[1, 0, -camera_xy[0]], [0, 1, -camera_xy[1]]], np.float32)
        levels = cv2.warpAffine(world, shift, size_wh, borderMode=cv2.BORDER_REFLECT)
        truth = true_boxes(targets, time, size_wh, camera_xy=camera_xy)
        for centre, number in zip(truth.centre_xy, truth.track, strict=True):
            _add_spot(levels, centre, targets[number - 1])
        levels += column_offsets + random.standard_normal((height, width), "f") * noise
        pixels = np.clip(levels + 0.5, 0, 255).astype(np.uint8)
        yield Result(Frame(pixels, index, time, "simulated thermal scene"), truth)


def _world(random: np.random.Generator, size_wh: tuple[int, int]) -> Array:
    towards_horizon = np.linspace(0, 1, size_wh[1], dtype=np.float32)[:, None]
    clouds = np.logaddexp(0, 2 * texture(random, size_wh, 70, 32, 14))
    sky = 40 + 50 * towards_horizon**2 + 5 * clouds
    ground = 135 + 14 * texture(random, size_wh, 40, 16, 8, 4)
    share = ground_share(random, size_wh, 0.68, 90, 30, 8, 4)
    world: Array = cv2.GaussianBlur(sky + share * (ground - sky), (0, 0), 0.7)
    return world


def _add_spot(levels: Array, centre_xy: Array, target: Target) -> None:
    sigma = target.size / WIDTHS_PER_SIGMA
    left, top = np.maximum(centre_xy - 4 * sigma, 0).astype(int)
    right, bottom = (centre_xy + 4 * sigma + 1).astype(int)
    part = levels[top:bottom, left:right]
    y, x = np.indices(part.shape) + 0.5
    distances = np.hypot(x + left - centre_xy[0], y + top - centre_xy[1])
    part += target.contrast * np.exp(-0.5 * (distances / sigma) ** 2)
