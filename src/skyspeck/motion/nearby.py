"""Finds known candidates again close to where they were, which spares searching a whole frame."""

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.motion.bands import band_of
from skyspeck.motion.history import History
from skyspeck.motion.proposals import Candidates
from skyspeck.motion.pyramid import level_of
from skyspeck.runtime.kernels import brief_kernel

REACH = 8
"""How far from a known place a peak is sought, in pixels of its own pyramid level."""
HALF = REACH + 5
"""The window also holds the band filter's surround."""
FADING = 0.05
"""For each pixel of distance, a peak counts for so much less."""


def peaks_near(history: History, known: Array) -> Candidates:
    """The peaks of change and of plain contrast near each row of x, y and level."""
    now, past = history.now, history.spaced[1:]
    layers = now, past[0], past[min(2, len(past) - 1)]
    scene_xy = np.array([layer.scene_xy for layer in layers])
    units = tuple(layer.unit for layer in layers)
    bands, pyramid = (layers[1].bands, layers[2].bands), now.pyramid
    return Candidates.of(_peaks_near(pyramid.levels, bands, pyramid.layout, scene_xy, units, known))


@brief_kernel
def _peaks_near(
    levels: Array,
    bands: tuple[Array, Array],
    layout: Array,
    scene_xy: Array,
    units: tuple[float, ...],
    known: Array,
) -> Array:
    """Gives the peaks in the rows that `Candidates.of` takes."""
    peaks, count, best = np.zeros((2 * len(known), 5)), 0, np.empty((2, 3))
    window = np.empty((2 * HALF + 1, 2 * HALF + 1), np.float32)
    band, shifts = np.empty(window.shape, np.int16), np.empty((3, 2), np.int64)
    for i in range(len(known)):
        level = int(known[i, 2])
        image, scale = level_of(levels, layout, level), 1 << level
        height, width = image.shape
        scene_x, scene_y = scene_xy[0, 0] / scale, scene_xy[0, 1] / scale
        left = min(max(round(known[i, 0] / scale), 0), width - 1) - HALF
        top = min(max(round(known[i, 1] / scale), 0), height - 1) - HALF
        for v in range(len(window)):
            for u in range(len(window)):
                y, x = min(max(top + v, 0), height - 1), min(max(left + u, 0), width - 1)
                window[v, u] = image[y, x]
        band_of(window, scene_x, scene_y, units[0], band)
        for k in range(1, 3):
            shifts[k, 0] = round(scene_xy[k, 0] / scale) - round(scene_x)
            shifts[k, 1] = round(scene_xy[k, 1] / scale) - round(scene_y)
        best[:] = 0
        for y in range(max(top + HALF - REACH, 0), min(top + HALF + REACH + 1, height)):
            for x in range(max(left + HALF - REACH, 0), min(left + HALF + REACH + 1, width)):
                contrast = change = units[0] * band[y - top, x - left]
                for k in range(1, 3):
                    u, v = x + shifts[k, 0], y + shifts[k, 1]
                    if 0 <= u < width and 0 <= v < height:
                        old = bands[k - 1][layout[level, 0] + v * width + u]
                        change -= units[k] * old / 2
                weight = 1 - FADING * max(abs(x - left - HALF), abs(y - top - HALF))
                for kind in range(2):
                    strength = weight * (contrast if kind else change)
                    if abs(strength) >= abs(best[kind, 2]):
                        best[kind, 0], best[kind, 1], best[kind, 2] = x, y, strength
        are_apart = max(abs(best[0, 0] - best[1, 0]), abs(best[0, 1] - best[1, 1])) > 1
        for kind in range(1 + are_apart):
            peaks[count, 0] = (best[kind, 0] - round(scene_x)) * scale + scene_xy[0, 0]
            peaks[count, 1] = (best[kind, 1] - round(scene_y)) * scale + scene_xy[0, 1]
            peaks[count, 2], peaks[count, 3] = level, 1 if best[kind, 2] > 0 else -1
            count += 1
    return peaks[:count]
