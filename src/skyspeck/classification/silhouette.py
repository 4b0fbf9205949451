"""A target with its background taken away, so that where it was filmed cannot be learnt."""

from typing import Any, NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.runtime.kernels import brief_kernel, part

SIDE, RIM = 16, 3
MARGIN = 1.5
PROMINENCE = 10.0
HOT_PIXEL_MASS = 3.0


class Silhouette(NamedTuple):
    chip: Array
    """From 0 to 1, and 0 wherever the target is not."""
    x: float
    """The centre of its mass, in the frame."""
    y: float
    peak: float
    """Its contrast in grey values, whether it is bright or dark."""
    mass: float
    """Its area in square pixels, each weighted by the chip."""


def silhouette_of(pixels: Array, x: float, y: float, width: float, height: float) -> Silhouette:
    """Isolates the target in the box with this centre and size. In colour it uses green."""
    span = 1.1 * max(width, height) + 2 * MARGIN + 1
    chip, step = _square(pixels, x, y, span), span / SIDE
    dx, dy, peak, mass = _isolate(chip, (width / 2 + MARGIN) / step, (height / 2 + MARGIN) / step)
    return Silhouette(chip, x + dx * step, y + dy * step, peak, mass * step**2)


def stands_alone(pixels: Array, x: float, y: float, length: float) -> bool:
    """Whether a thing larger than a hot pixel has nothing close around it, not even a pole."""
    is_clear = _is_prominent(_square(pixels, x, y, 3 * length))
    return is_clear and silhouette_of(pixels, x, y, length, length).mass > HOT_PIXEL_MASS


def _square(pixels: Array, x: float, y: float, span: float) -> Array:
    rows, columns = pixels.shape[:2]
    left = min(max(int(x - span / 2) - 1, 0), columns - 1)
    top = min(max(int(y - span / 2) - 1, 0), rows - 1)
    crop = pixels[top : top + int(span) + 4, left : left + int(span) + 4]
    grey = crop if crop.ndim == 2 else crop[..., crop.shape[2] // 3]
    return _resample(np.ascontiguousarray(grey, np.float32), x - left, y - top, span / SIDE)


@brief_kernel
def _resample(grey: Array, x: float, y: float, step: float) -> Array:
    chip = np.zeros((SIDE, SIDE), np.float32)
    height, width = grey.shape
    taps = min(int(np.ceil(step)), 4)
    line = np.empty(width, np.float32)
    for row in range(SIDE):
        line[:] = 0
        for tap in range(taps):
            above, below, share = _between(y + (row + (tap + 0.5) / taps - SIDE / 2) * step, height)
            for u in range(width):
                line[u] += grey[above, u] + share * (grey[below, u] - grey[above, u])
        for column in range(SIDE):
            for tap in range(taps):
                place = x + (column + (tap + 0.5) / taps - SIDE / 2) * step
                left, right, share = _between(place, width)
                chip[row, column] += (line[left] + share * (line[right] - line[left])) / taps**2
    return chip


@part
def _between(place: float, length: int) -> tuple[int, int, Any]:
    """The pixels on either side of a place, and the second one's share of it."""
    place = min(max(place - 0.5, 0.0), length - 1.0)
    return int(place), min(int(place) + 1, length - 1), np.float32(place - int(place))


@brief_kernel
def _is_prominent(chip: Array) -> bool:
    """Whether its middle stands out far more than any of its rim."""
    level = peak = spread = 0.0
    for again in range(2):
        for row in range(SIDE):
            for column in range(SIDE):
                # Opposite sides cancel the sky's gradient.
                even = chip[row, column] + chip[-1 - row, -1 - column]
                if not again:
                    level += even * ((row < RIM) + (column < RIM)) / (2 * RIM * SIDE)
                elif min(row, column) < RIM:
                    spread = max(spread, abs(even - level))
                elif min(row, column) >= RIM + 2 and max(row, column) < SIDE - RIM - 2:
                    peak = max(peak, abs(even - level))
    return peak > PROMINENCE * spread


@brief_kernel
def _isolate(chip: Array, reach_x: float, reach_y: float) -> tuple[float, float, float, float]:
    """Leave only what stands out from the box's rim. Gives its offset, peak and mass."""
    middle = (SIDE - 1) / 2
    left, top = max(0, round(middle - reach_x)), max(0, round(middle - reach_y))
    box = chip[top : SIDE - top, left : SIDE - left]
    level, spread = _level_and_spread(box)
    brightest = darkest = highest = lowest = 0.0
    for row in range(SIDE):
        for column in range(SIDE):
            off = max(abs(column - middle) / reach_x, abs(row - middle) / reach_y)
            # Fading towards the rim keeps out a horizon or a branch that reaches into the box.
            value = (chip[row, column] - level) * min(max(4 * (1 - off), 0.0), 1.0)
            chip[row, column] = value
            highest, lowest = max(highest, value), min(lowest, value)
            brightest, darkest = max(brightest, value * (1 - off)), min(darkest, value * (1 - off))
    sign = 1.0 if brightest >= -darkest else -1.0
    peak = max(highest if sign > 0 else -lowest, 1e-9)
    floor = min(max(0.15 * peak, 3 * spread), 0.6 * peak)
    mass = dx = dy = 0.0
    for row in range(SIDE):
        for column in range(SIDE):
            value = max(sign * chip[row, column] - floor, 0.0) / (peak - floor)
            chip[row, column] = value
            mass, dx, dy = mass + value, dx + value * (column - middle), dy + value * (row - middle)
    mass = max(mass, 1e-3)
    return dx / mass, dy / mass, peak, mass


@part
def _level_and_spread(box: Array) -> tuple[float, float]:
    """The median of the box's rim, and the median distance from that."""
    height, width = box.shape
    rim = np.empty(2 * (height + width))
    for x in range(width):
        rim[2 * x], rim[2 * x + 1] = box[0, x], box[-1, x]
    for y in range(height):
        rim[2 * (width + y)], rim[2 * (width + y) + 1] = box[y, 0], box[y, -1]
    level = _median(rim)
    for at in range(len(rim)):
        rim[at] = abs(rim[at] - level)
    return level, _median(rim)


@part
def _median(values: Array) -> float:
    """Sorts the values in place. They are a few dozen, and even in number."""
    for at in range(1, len(values)):
        while at and values[at] < values[at - 1]:
            values[at], values[at - 1], at = values[at - 1], values[at], at - 1
    return float(values[len(values) // 2 - 1] + values[len(values) // 2]) / 2
