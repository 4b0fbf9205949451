"""Soft points and lines, which are all that shows of a flake, a drop, a thread or a light."""

import math

import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.frames import Array
from skyspeck.runtime.kernels import brief_kernel

REACH = 3.5
"""How far a stroke is painted from its line, in standard deviations."""


def stroke(
    levels: Array,
    starts_xy: ArrayLike,
    ends_xy: ArrayLike,
    spreads: ArrayLike,
    opacities: ArrayLike,
    colour: ArrayLike,
) -> None:
    """Paints soft lines onto floats.

    A spread is a standard deviation, and an opacity the peak's.
    """
    lines = np.empty((np.size(starts_xy) // 2, 6))
    lines[:, :2], lines[:, 2:4] = np.reshape(starts_xy, (-1, 2)), np.reshape(ends_xy, (-1, 2))
    lines[:, 4], lines[:, 5] = spreads, opacities
    bands = np.full(3, colour if levels.ndim == 3 else np.max(colour), float)
    _stroke(levels.reshape(*levels.shape[:2], -1), lines, bands)


def add_glow(levels: Array, xy: Array, spread: float, peak: float | Array) -> None:
    """Adds a point's light to the picture's, which hides nothing."""
    left, top = np.maximum(xy - 4 * spread, 0).astype(int)
    right, bottom = np.maximum(xy + 4 * spread + 1, 0).astype(int)
    part = levels[top:bottom, left:right]
    y, x = np.indices(part.shape[:2]) + 0.5
    distances = np.hypot(x + left - xy[0], y + top - xy[1])
    part += np.multiply.outer(np.exp(-0.5 * (distances / spread) ** 2), peak)


@brief_kernel
def _stroke(levels: Array, lines: Array, colour: Array) -> None:
    for line in lines:
        x0, y0, x1, y1, spread, opacity = line[0], line[1], line[2], line[3], line[4], line[5]
        reach, squared_length = REACH * spread, (x1 - x0) ** 2 + (y1 - y0) ** 2 + 1e-9
        left, right = int(min(x0, x1) - reach), int(max(x0, x1) + reach + 1)
        top, bottom = int(min(y0, y1) - reach), int(max(y0, y1) + reach + 1)
        for y in range(max(top, 0), min(bottom, levels.shape[0])):
            for x in range(max(left, 0), min(right, levels.shape[1])):
                dx, dy = x + 0.5 - x0, y + 0.5 - y0
                along = min(max((dx * (x1 - x0) + dy * (y1 - y0)) / squared_length, 0.0), 1.0)
                squared = (dx - along * (x1 - x0)) ** 2 + (dy - along * (y1 - y0)) ** 2
                cover = min(opacity * math.exp(-0.5 * squared / spread**2), 1.0)
                for band in range(levels.shape[2]):
                    levels[y, x, band] += cover * (colour[band] - levels[y, x, band])
