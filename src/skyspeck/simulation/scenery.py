"""What moves or shines in a view and does not fly: snow, rain, stars, lamps, a web and cloud."""

import math
from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from skyspeck.core.frames import Array
from skyspeck.simulation.camera import Camera
from skyspeck.simulation.landscape import blend, texture
from skyspeck.simulation.strokes import stroke

Scenery: TypeAlias = Callable[[Array, float], None]
"""A function that paints scenery, as it is at a time in seconds, onto a picture of floats."""

EARTH_RADIANS_A_SECOND = 7.3e-5


def snow(
    camera: Camera, rng: Generator, count: int = 60, wind: float = 0.0, level: float = 235
) -> Scenery:
    """Snow with `count` flakes in view. The wind blows to the right, in metres a second.

    `level` is a flake's own, before blur. In a camera's lamp it is far above 255.
    """
    return _falling(camera, rng, count, (wind, 1.0), width=0.012, flutter=0.04, level=level)


def rain(
    camera: Camera, rng: Generator, count: int = 150, wind: float = 1.0, level: float = 235
) -> Scenery:
    return _falling(camera, rng, count, (wind, 7.0), width=0.009, flutter=0, level=level)


def stars(camera: Camera, rng: Generator, sky: Array, count: int = 40) -> Scenery:
    """Stars that twinkle, and turn with the earth."""
    places = rng.uniform(0, camera.size_wh, (count, 2))
    places = places[sky[places[:, 1].astype(int), places[:, 0].astype(int)] > 0.5]
    brightness = np.exp(rng.uniform(-2.5, 0, len(places)))
    rates, starts = rng.uniform(3, 25, (2, 3, len(places)))
    drift_xy = camera.focal_px * EARTH_RADIANS_A_SECOND * np.array([0.8, -0.5])

    def paint(levels: Array, time: float) -> None:
        xy, twinkle = places + drift_xy * time, np.sin(rates * time + starts).sum(0)
        stroke(levels, xy, xy, camera.optics.blur + 0.3, brightness * (1 + 0.12 * twinkle), 255)

    return paint


def lamp(xy: ArrayLike, colour: ArrayLike, size: float = 1.5, period: float = 0.0) -> Scenery:
    """A fixed light in its glare. With a period it is a beacon, lit for a third of the time."""

    twice = np.tile(xy, (2, 1))

    def paint(levels: Array, time: float) -> None:
        if not period or time % period < period / 3:
            stroke(levels, twice, twice, (3 * size, size), (0.15, 1.5), colour)

    return paint


def web(camera: Camera, rng: Generator, swing: float = 10.0) -> Scenery:
    """Threads across the top corners, with drops and a spider, lit by the camera's own lamp."""
    width, height = camera.size_wh
    threads = 3
    tops = np.column_stack([rng.uniform(0.1, 0.9, threads) * width, np.zeros(threads)])
    sides = np.column_stack([tops[:, 0] > width / 2, rng.uniform(0.3, 0.8, threads)])
    shares = np.hstack([np.tile(np.linspace(0, 1, 16), (threads, 1)), rng.random((threads, 2))])
    slack = tops[:, None] + shares[..., None] * (sides * (width, height) - tops)[:, None]
    rates, starts = rng.uniform(3, 11, (2, threads, 2))
    beads = np.full(2 * threads, 1.5)
    beads[0] = 4.5

    def paint(levels: Array, time: float) -> None:
        sway = swing * (np.sin(rates * time + starts) * (1, 0.5)).sum(1, keepdims=True)
        xy = slack + (sway * np.sin(math.pi * shares))[..., None]
        stroke(levels, xy[:, :15], xy[:, 1:16], 0.8, 0.15, 255)
        stroke(levels, xy[:, 16:], xy[:, 16:], beads, 1.2, 225)

    return paint


def cloud(camera: Camera, rng: Generator, sky: Array, level: float, speed: float = 3.0) -> Scenery:
    """Broken cloud with scraps at its edges. It drifts by `speed` pixels a second, and changes."""
    layers = [texture(rng, camera.size_wh, *grains) for grains in ((110, 45, 18), (20, 9, 5))]

    def paint(levels: Array, time: float) -> None:
        thickness = np.full(sky.shape, -0.2, np.float32)
        for layer, weight, pace in zip(layers, (0.45, 0.12), (1, 1.3), strict=True):
            shift = np.array([[1, 0, pace * speed * time], [0, 1, 0.1 * speed * time]])
            moved = cv2.warpAffine(layer, shift, camera.size_wh, borderMode=cv2.BORDER_REFLECT)
            thickness += weight * moved
        levels[...] = blend(levels, level, thickness.clip(0, 0.9) * sky)

    return paint


def _falling(
    camera: Camera,
    rng: Generator,
    count: int,
    velocity_xy: tuple[float, float],
    *,
    width: float,
    flutter: float,
    level: float,
) -> Scenery:
    """Falling flakes or drops, measured in metres.

    Nearer ones are fewer, larger and more blurred.
    """
    ranges = 1.5 + 8 * np.sqrt(rng.random(count))
    px_a_metre = camera.focal_px / ranges
    velocities = np.outer(px_a_metre, velocity_xy) * rng.normal(1, 0.15, (count, 2))
    radii = width / 2 * px_a_metre * rng.uniform(0.6, 1.5, count)
    spreads = np.hypot(radii / 2, [camera.optics_at(metres).blur for metres in ranges])
    smears = velocities * camera.exposure
    # Blur and movement spread a flake's light without adding to it.
    opacities = radii**2 / (2 * spreads**2 + 0.8 * spreads * np.hypot(*smears.T))
    field_wh = np.add(camera.size_wh, 40)
    origins, rates = rng.uniform(0, field_wh, (count, 2)), rng.uniform(2, 6, (count, 2))

    def paint(levels: Array, time: float) -> None:
        sway = flutter * px_a_metre[:, None] * np.sin(rates * time + origins)
        laps, xy = np.divmod(origins + velocities * time + sway, field_wh)
        # One that leaves comes back elsewhere, so that no path repeats.
        xy = (xy + laps[:, ::-1] * origins) % field_wh - 20
        stroke(levels, xy - smears, xy, spreads, opacities, level)

    return paint
