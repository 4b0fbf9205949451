"""The shapes of simulated targets, from 0 to 1 and centred on their extent."""

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array

OVERSAMPLING = 4


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_glow(size: float) -> Array:
    """A target that is out of focus."""
    across = cv2.getGaussianKernel(2 * int(size * 1.2 + 4) + 1, 0.32 * size)
    glow: Array = np.outer(across, across) / across.max() ** 2
    return glow.astype(np.float32)


def draw_sprite(rng: Generator, size: float, limbs: int | None = None) -> Array:
    """A body with arms, rotors or wings, blurred as by a lens and centred on its extent."""
    side = 2 * int(size * 0.75 + 4) + 1
    canvas = np.zeros((side * OVERSAMPLING,) * 2, np.float32)
    centre, reach = len(canvas) // 2, size * OVERSAMPLING / 2
    limbs = limbs or int(rng.choice([0, 2, 3, 4, 4]))
    squash, turn = rng.uniform(0.3, 1), rng.uniform(0, np.pi)
    body = reach * (rng.uniform(0.25, 0.6) if limbs else 1)
    axes = max(1, round(body)), max(1, round(body * rng.uniform(0.4, 1)))
    cv2.ellipse(canvas, (centre, centre), axes, rng.normal(0, 30), 0, 360, 1.0, cv2.FILLED)
    for limb in range(limbs):
        angle = turn + 2 * np.pi * limb / limbs + rng.normal(0, 0.2)
        tip = round(centre + reach * np.cos(angle)), round(centre + reach * squash * np.sin(angle))
        thickness = max(1, round(reach * rng.uniform(0.1, 0.35)))
        cv2.line(canvas, (centre, centre), tip, rng.uniform(0.3, 1), thickness)
        cv2.circle(canvas, tip, round(reach * rng.uniform(0, 0.25)), rng.uniform(0.5, 1.3), -1)
    blurred = cv2.GaussianBlur(canvas, (0, 0), OVERSAMPLING * log_uniform(rng, 0.2, 0.9))
    sprite: Array = cv2.resize(blurred, (side, side), interpolation=cv2.INTER_AREA)
    sprite /= sprite.max()
    x, y, width, height = cv2.boundingRect((sprite > 0.3).astype(np.uint8))
    return cv2.getRectSubPix(sprite, (side, side), (x + (width - 1) / 2, y + (height - 1) / 2))


def with_halo(cover: Array, width: float) -> Array:
    """A camera's detail enhancement rings a hot target with cold."""
    ringed: Array = 3 * cover - 2.5 * cv2.GaussianBlur(cover, (0, 0), width)
    return ringed
