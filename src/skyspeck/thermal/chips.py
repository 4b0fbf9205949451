"""What the network sees of each candidate."""

from typing import Any

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.motion.history import History
from skyspeck.motion.proposals import Candidates
from skyspeck.motion.pyramid import level_of
from skyspeck.runtime.kernels import inner_loop, kernel

SIDE = 15
CONTEXT_LEVELS = 2
DETAIL_CHANNELS = 5
CHANNELS = 7
# Each view is (places back in the history, levels coarser, whether it follows the scene).
# The one that stays with the sensor gives away hot pixels and burnt-in text.
_VIEWS = (
    (0, 0, True),
    (2, 0, True),
    (5, 0, True),
    (8, 0, True),
    (8, 0, False),
    (0, CONTEXT_LEVELS, True),
    (6, CONTEXT_LEVELS, True),
)
MAX_CONTRAST = 60
"""Chips are scaled down to this many units, so that a spotless sky looks like a clean one."""


def cut_chips(history: History, candidates: Candidates) -> Array:
    """Candidates × channels × side × side, at each candidate's own scale and in units of noise.

    Channel 0 is the newest frame and 1 to 4 are its differences from past ones; 5 and 6 are the
    same for a view four times as wide. Dark targets are negated, so polarity changes nothing.
    """
    layers = [history.past(rank) for rank, _, _ in _VIEWS]
    scene_xy = np.array([layer.scene_xy for layer in layers])
    levels, now = tuple(layer.pyramid.levels for layer in layers), history.now.pyramid
    return _cut(levels, now.layout, scene_xy, *candidates[:3], now.noise)


@kernel
def _cut(
    levels: tuple[Array, ...],
    layout: Array,
    scene_xy: Array,
    xy: Array,
    level: Array,
    sign: Array,
    noise: float,
) -> Array:
    chips = np.empty((len(xy), CHANNELS, SIDE, SIDE), np.float32)
    for i in range(len(chips)):
        chip = chips[i]
        for view in range(CHANNELS):
            _, coarser, follows = _VIEWS[view]
            scale, newest = 1 << (level[i] + coarser), DETAIL_CHANNELS * (coarser > 0)
            # The newest frame is cut on its own pixels: blur would hide what marks a hot pixel.
            x = np.rint(xy[i, 0] / scale) + follows * (scene_xy[view, 0] - scene_xy[0, 0]) / scale
            y = np.rint(xy[i, 1] / scale) + follows * (scene_xy[view, 1] - scene_xy[0, 1]) / scale
            image = level_of(levels[view], layout, level[i] + coarser)
            _sample(image, x, y, chip[view], chip[newest], view > newest)
        views = chip.reshape(CHANNELS, SIDE * SIDE)
        contrast = abs(views[0, SIDE * SIDE // 2] - _mean(views[0]))
        gain = np.float32(sign[i] / max(noise, contrast / MAX_CONTRAST))
        for view in range(CHANNELS):
            pixels, mean = views[view], _mean(views[view])
            for at in range(len(pixels)):
                pixels[at] = (pixels[at] - mean) * gain
    return chips


@inner_loop
def _mean(pixels: Array) -> Any:
    # About the first pixel, so that a 16-bit sensor's offset costs the sum no digits.
    first, total = pixels[0], np.float32(0)
    for at in range(len(pixels)):
        total += pixels[at] - first
    return first + total / np.float32(len(pixels))


@inner_loop
def _sample(image: Array, x: float, y: float, out: Array, now: Array, is_past: bool) -> None:
    """A bilinear patch; for a past frame, `now` minus it, and 0 where that frame saw nothing."""
    height, width = image.shape
    left, top = int(np.floor(x)) - SIDE // 2, int(np.floor(y)) - SIDE // 2
    fx, fy = np.float32(x - np.floor(x)), np.float32(y - np.floor(y))
    if 0 <= left < width - SIDE and 0 <= top < height - SIDE:  # Nearly always, and much quicker.
        for row in range(SIDE):
            above, below = image[top + row, left:], image[top + row + 1, left:]
            for column in range(SIDE):
                upper = above[column] + fx * (above[column + 1] - above[column])
                lower = below[column] + fx * (below[column + 1] - below[column])
                value = upper + fy * (lower - upper)
                out[row, column] = now[row, column] - value if is_past else value
        return
    for row in range(SIDE):
        v = top + row
        above, below = image[min(max(v, 0), height - 1)], image[min(max(v + 1, 0), height - 1)]
        for column in range(SIDE):
            u = left + column
            u0, u1 = min(max(u, 0), width - 1), min(max(u + 1, 0), width - 1)
            upper = above[u0] + fx * (above[u1] - above[u0])
            value = upper + fy * (below[u0] + fx * (below[u1] - below[u0]) - upper)
            if not is_past:
                out[row, column] = value
            elif -1 <= u < width and -1 <= v < height:
                out[row, column] = now[row, column] - value
            else:
                out[row, column] = 0
