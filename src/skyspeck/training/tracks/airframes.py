"""Airliners, helicopters and multirotors as rods in three dimensions, seen from the ground."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array
from skyspeck.training.sprites import OVERSAMPLING, log_uniform


class Rod(NamedTuple):
    """Its ends are forward, to the left and up, in units of about half the airframe's length."""

    start: tuple[float, float, float]
    end: tuple[float, float, float]
    radius: float
    heat: float


def airliner(rng: Generator) -> list[Rod]:
    girth, skin = rng.uniform(0.09, 0.16), rng.uniform(0.3, 1)
    span, sweep, rise = rng.uniform(0.85, 1.3), rng.uniform(0, 0.5), rng.uniform(0, 0.14)
    root, fin = girth * rng.choice([-0.6, 0.9]), girth + rng.uniform(0.2, 0.35)
    tail, engine = rng.choice([0.05, fin]), rng.uniform(0.05, 0.09)
    rods = [Rod((-0.55, 0, 0), (0.9, 0, 0), girth, skin)]
    rods.append(Rod((-0.5, 0, 0), (-1, 0, 0.05), girth / 2, skin))
    rods += [Rod((x, 0, 0.05), (-1, 0, fin), 0.035, 0.8 * skin) for x in (-0.65, -0.77, -0.9)]
    for side in -1, 1:
        tip = -sweep, side * span, root + rise
        rods += [Rod((x, 0, root), tip, 0.025, 0.8 * skin) for x in (-0.1, 0.05, 0.2)]
        rods.append(Rod((-0.88, 0, tail), (-1, 0.35 * side, tail), 0.025, 0.8 * skin))
        rods.append(Rod((0, side / 3, root - 0.07), (0.25, side / 3, root - 0.07), engine, 1))
    return rods


def helicopter(rng: Generator) -> list[Rod]:
    cabin, skin, boom = rng.uniform(0.17, 0.33), rng.uniform(0.3, 1), rng.uniform(-0.05, 0.15)
    rotor = cabin + rng.uniform(0.12, 0.22)
    return [
        Rod((0.1, 0, 0), (rng.uniform(0.4, 0.7), 0, -0.04), cabin, skin),
        Rod((0, 0, boom), (-0.9, 0, boom), rng.uniform(0.04, 0.1), skin * rng.uniform(0.6, 1)),
        Rod((-0.88, 0, boom), (-1, 0, boom + rng.uniform(0.15, 0.35)), 0.06, 0.7 * skin),
        Rod((0, 0, cabin), (0.35, 0, cabin), cabin * rng.uniform(0.3, 0.5), 1),
        Rod((0.25, 0, cabin), (0.25, 0, rotor), 0.05, skin),
        Rod((-0.6, 0, rotor), (1.1, 0, rotor), 0.02, skin * rng.uniform(0, 0.4)),
    ]


def multirotor(rng: Generator) -> list[Rod]:
    arms, skin, arm = rng.choice([4, 4, 6]), rng.uniform(0.3, 1), rng.uniform(0.04, 0.12)
    length, motor, leg = rng.uniform(0, 0.35), rng.uniform(0.07, 0.16), rng.uniform(0.2, 0.7)
    rods = [Rod((-length, 0, 0), (length, 0, 0), rng.uniform(0.15, 0.33), rng.uniform(skin, 1))]
    rods.append(Rod((0, 0, 0), (0.1, 0, -rng.uniform(0, 0.45)), rng.uniform(0.05, 0.18), skin))
    legs_at = rng.choice([0.35, 1])
    for angle in 2 * np.pi * (np.arange(arms) + 0.5) / arms:
        x, y = np.cos(angle), np.sin(angle)
        rods.append(Rod((0, 0, 0), (x, y, 0.05), arm, skin))
        rods.append(Rod((x, y, 0), (x, y, 0.17), motor, 1))
        foot = legs_at * x, legs_at * y
        rods.append(Rod((*foot, 0), (*foot, -leg / (1 + legs_at)), 0.035, 0.6 * skin))
    return rods


def draw_airframe(rng: Generator, rods: list[Rod], size: float, yaw: float) -> Array:
    """From somewhat below, `size` pixels across, from 0 to 1. A `yaw` of 0 shows its side."""
    elevation = min(abs(rng.normal(0, log_uniform(rng, 0.1, 0.6))), 1.2)
    across, away = np.array([[np.cos(yaw), np.sin(yaw), 0], [-np.sin(yaw), np.cos(yaw), 0]])
    down = away * np.sin(elevation) - (0, 0, np.cos(elevation))
    ends = np.array([rod[:2] for rod in rods]) @ np.transpose([across, down])
    least, most = ends.min((0, 1)), ends.max((0, 1))
    scale = OVERSAMPLING * size / ((most - least).max() + 0.2)
    side = 2 * int(size * 0.75 + 4) + 1
    canvas = np.zeros((side * OVERSAMPLING,) * 2, np.float32)
    places = np.rint((ends - (least + most) / 2) * scale + len(canvas) / 2).astype(int).tolist()
    for rod, (start, end) in sorted(zip(rods, places, strict=True), key=lambda pair: pair[0].heat):
        cv2.line(canvas, start, end, rod.heat, max(round(2 * rod.radius * scale), 1))
    blurred = cv2.GaussianBlur(canvas, (0, 0), OVERSAMPLING * rng.uniform(0.4, 1))
    sprite: Array = cv2.resize(blurred, (side, side), interpolation=cv2.INTER_AREA)
    sprite /= sprite.max()
    return sprite
