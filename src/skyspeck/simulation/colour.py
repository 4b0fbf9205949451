"""A quadcopter against clouds, above a tree line."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from skyspeck.core.detections import Result
from skyspeck.core.frames import Array, Frame
from skyspeck.simulation.landscape import ground_share, texture
from skyspeck.simulation.targets import Target, true_boxes, weaving

ONE_DRONE = (Target(weaving((150, 130), (110, -8), swing=14, period=3), size=40),)
FLATNESS = 0.5
"""A quadcopter seen from the side is half as high as it is wide."""
ZENITH, HAZE, CLOUD = (88, 138, 204), (190, 210, 230), (242, 243, 246)
FAR_HILLS, TREES, DRONE = (118, 140, 156), (58, 84, 48), (34, 35, 40)


def colour_scene(
    targets: Sequence[Target] = ONE_DRONE,
    *,
    frames: int = 45,
    size_wh: tuple[int, int] = (640, 384),
    fps: float = 15.0,
    seed: int = 0,
) -> Iterator[Result]:
    """RGB frames with their true boxes."""
    random = np.random.default_rng(seed)
    world, quadcopter = _world(random, size_wh), _quadcopter()
    for index in range(frames):
        time = index / fps
        levels = world + random.standard_normal((*world.shape[:2], 1), "f") * 1.5
        truth = true_boxes(targets, time, size_wh, flatness=FLATNESS)
        for box in truth.xyxy:
            levels = _blend(levels, DRONE, _placed(quadcopter, box, size_wh))
        pixels = np.clip(levels + 0.5, 0, 255).astype(np.uint8)
        yield Result(Frame(pixels, index, time, "simulated colour scene"), truth)


def _world(random: np.random.Generator, size_wh: tuple[int, int]) -> Array:
    width, height = size_wh
    world = np.full((height, width, 3), ZENITH, np.float32)
    world = _blend(world, HAZE, np.linspace(0, 1.1, height, dtype=np.float32)[:, None])
    clouds = cv2.resize(texture(random, (width // 2, height), 70, 30, 14, 6), size_wh)
    world = _blend(world, CLOUD, np.clip(clouds * 0.5 - 0.15, 0, 0.9))
    world = _blend(world, FAR_HILLS, ground_share(random, size_wh, 0.76, 200, 70, 25))
    trees = np.multiply.outer(1 + 0.2 * texture(random, size_wh, 14, 7, 3), TREES)
    return _blend(world, trees, ground_share(random, size_wh, 0.85, 60, 18, 7, 3))


def _blend(under: Array, over: Array | tuple[int, int, int], share: Array) -> Array:
    blended: Array = under + share[..., None] * (np.asarray(over, np.float32) - under)
    return blended


def _quadcopter() -> Array:
    """How much of each pixel it covers, drawn large."""
    cover = np.zeros((100, 200), np.uint8)
    for side in (-1, 1):
        for reach, top in ((44, 8), (66, 20)):
            motor = 100 + side * reach
            cv2.ellipse(cover, (motor, top), (33, 5), 0, 0, 360, 120, cv2.FILLED)
            cv2.line(cover, (motor, top), (motor, top + 18), 255, 12)
            cv2.line(cover, (motor, top + 18), (100, 44), 255, 10)
        leg = np.array([(100 + side * 20, 52), (100 + side * 34, 72), (100 + side * 36, 96)])
        cv2.polylines(cover, [leg.astype(np.int32)], False, 255, 6)
    cv2.ellipse(cover, (100, 42), (34, 19), 0, 0, 360, 255, cv2.FILLED)
    cv2.circle(cover, (100, 71), 12, 255, cv2.FILLED)
    return cover.astype(np.float32) / 255


def _placed(shape: Array, xyxy: Array, size_wh: tuple[int, int]) -> Array:
    """The shape in its box, on an empty frame, as soft as a lens leaves it."""
    scale = float(xyxy[2] - xyxy[0]) / shape.shape[1]
    margin = round(2 / scale)
    soft = cv2.GaussianBlur(np.pad(shape, margin), (0, 0), 0.5 / scale)
    left, top = xyxy[:2] - margin * scale + (scale - 1) / 2
    return cv2.warpAffine(soft, np.array([[scale, 0, left], [0, scale, top]], np.float32), size_wh)
