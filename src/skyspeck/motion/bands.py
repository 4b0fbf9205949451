"""The band filter: a spot's contrast with its surround, in one pass over the picture."""

import math
from typing import Any

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.motion.pyramid import level_of
from skyspeck.runtime.kernels import inner_loop, kernel, part

BANDS = 4
"""Pyramid levels searched for targets. Each suits targets of up to 12 of its pixels."""
SMOOTHING_SIGMA = 0.75
SURROUND = 9
REACH = SURROUND // 2


@kernel
def band_pass(levels: Array, layout: Array, scene_xy: Array, unit: float) -> Array:
    """The bands of a pyramid's first levels, laid out as those are."""
    bands = np.empty(layout[BANDS, 0], np.int16)
    for level in range(BANDS):
        x, y = scene_xy[0] / (1 << level), scene_xy[1] / (1 << level)
        band_of(level_of(levels, layout, level), x, y, unit, level_of(bands, layout, level))
    return bands


@part
def band_of(image: Array, scene_x: float, scene_y: float, unit: float, band: Array) -> None:
    """Smoothed pixels minus their surround's mean, in counts of `unit`.

    The smoothing is off centre by the fraction of a pixel in the scene's movement, so that the
    bands of any two frames differ by whole pixels and are blurred alike.
    """
    height, width = image.shape
    across, down = _taps(scene_x, 1.0), _taps(scene_y, unit)
    base = image[0, 0]  # Keeps a 16-bit sensor's large offset out of the running sums.
    blended, threes = np.empty(width + 4, np.float32), np.empty(width + 6, np.float32)
    smooth = np.zeros((SURROUND, width), np.float32)
    padded_sums = np.zeros(width + 2 * REACH, np.float32)
    sums = padded_sums[REACH:]
    for y in range(-REACH, height + REACH):
        a, b, c = _inside(y - 2, height), _inside(y - 1, height), _inside(y, height)
        d, e = _inside(y + 1, height), _inside(y + 2, height)
        for x in range(width):
            outer = down[0] * (image[a, x] - base) + down[4] * (image[e, x] - base)
            near = down[1] * (image[b, x] - base) + down[3] * (image[d, x] - base)
            blended[x + 2] = outer + near + down[2] * (image[c, x] - base)
        _repeat_ends(blended, 2)
        oldest = smooth[y % SURROUND]
        for x in range(width):
            outer = across[0] * blended[x] + across[4] * blended[x + 4]
            near = across[1] * blended[x + 1] + across[3] * blended[x + 3]
            smoothed = outer + near + across[2] * blended[x + 2]
            sums[x] += smoothed - oldest[x]
            oldest[x] = smoothed
        if y < REACH:
            continue
        _repeat_ends(padded_sums, REACH)
        centre = smooth[(y - REACH) % SURROUND]
        for x in range(width + 6):  # A sum of nine is built from three sums of three.
            threes[x] = padded_sums[x] + padded_sums[x + 1] + padded_sums[x + 2]
        counts = band[y - REACH]
        for x in range(width):
            total = threes[x] + threes[x + 3] + threes[x + 6]
            counts[x] = as_count(centre[x] - total * np.float32(1 / SURROUND**2))


@inner_loop
def as_count(value: Any) -> Any:
    return np.int32(min(max(value, np.float32(-32767)), np.float32(32767)))


@part
def _taps(movement: float, unit: float) -> tuple[Any, ...]:
    """The filter's taps, as a tuple: that stays in registers, where an array would not."""
    off = np.rint(movement) - movement
    a, b, c, d, e = _bell(off - 2), _bell(off - 1), _bell(off), _bell(off + 1), _bell(off + 2)
    total, single = (a + b + c + d + e) * unit, np.float32
    return (
        single(a / total),
        single(b / total),
        single(c / total),
        single(d / total),
        single(e / total),
    )


@part
def _bell(distance: float) -> float:
    return math.exp(-0.5 * distance * distance / SMOOTHING_SIGMA**2)


@part
def _inside(y: int, height: int) -> int:
    return min(max(y, 0), height - 1)


@inner_loop
def _repeat_ends(padded: Array, margin: int) -> None:
    for x in range(margin):
        padded[x], padded[-1 - x] = padded[margin], padded[-1 - margin]
