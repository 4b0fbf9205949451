"""Causal TRX: the part of a pixel's anomaly that belongs to the newest frame.

The Mahalanobis distance of nine frames is that of the older eight plus the squared, scaled error
of predicting the newest from them. That error alone marks where a target is now, where the whole
distance lights up its streak. The prediction also absorbs gain flicker and slight misregistration.
"""

from typing import Any

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.motion.bands import BANDS, as_count
from skyspeck.motion.history import PAST_FRAMES, History
from skyspeck.motion.pyramid import level_of
from skyspeck.runtime.kernels import inner_loop, kernel, part

SAMPLED_ROWS = 12


def innovations(history: History) -> Array:
    """What the past frames fail to predict of the newest bands, in their units and layout."""
    now, layers = history.now, history.spaced
    scene_xy = np.array([layer.scene_xy for layer in layers])
    gains = np.array([layer.unit / now.unit for layer in layers], np.float32)
    # A tuple of another length would be compiled anew. The gains say how many count.
    bands = tuple(layers[min(rank, len(layers) - 1)].bands for rank in range(PAST_FRAMES + 1))
    return _innovations(bands, now.pyramid.layout, scene_xy, gains, now.pyramid.noise / now.unit)


@kernel
def _innovations(
    bands: tuple[Array, ...], layout: Array, scene_xy: Array, gains: Array, noise: float
) -> Array:
    residuals = np.empty(len(bands[0]), np.int16)
    offsets_xy = np.empty((len(gains), 2), np.int64)
    for level in range(BANDS):
        scale, where = 1 << level, layout[level]
        for k in range(len(gains)):
            for axis in range(2):
                grid = np.rint(scene_xy[k, axis] / scale) - np.rint(scene_xy[0, axis] / scale)
                offsets_xy[k, axis] = grid
        covariance = _covariance(bands, where, offsets_xy, gains)
        floor = (noise / scale) * (noise / scale) + 0.02 * covariance[0, 0]
        weights = prediction_weights(covariance, floor)
        residual, row = level_of(residuals, layout, level), np.empty(where[2], np.float32)
        _predict(bands, where, offsets_xy, gains, weights, row, residual)
    return residuals


@part
def prediction_weights(covariance: Array, floor: float) -> Array:
    """The least-squares weights that predict the first variable from the others.

    The noise floor keeps frozen or compressed video solvable, and spreads the weight over the
    past: resting it all on the last frame would cancel a slow target.
    """
    count = len(covariance) - 1
    system, weights = np.empty((count, count)), np.empty(count)
    for i in range(count):
        weights[i] = covariance[i + 1, 0] + floor / count
        for j in range(count):
            system[i, j] = covariance[i + 1, j + 1] + floor * (i == j)
    # Gauss–Jordan: Numba's `solve` would load SciPy. A covariance needs no pivoting.
    for pivot in range(count):
        for i in range(count):
            share = system[i, pivot] / system[pivot, pivot] * (i != pivot)
            weights[i] -= share * weights[pivot]
            for j in range(count):
                system[i, j] -= share * system[pivot, j]
    for i in range(count):
        weights[i] /= system[i, i]
    return weights


@part
def _covariance(bands: tuple[Array, ...], where: Array, offsets_xy: Array, gains: Array) -> Array:
    """Estimates the bands' covariance from a few rows. Bands have no mean to remove."""
    start, height, width = where[0], where[1], where[2]
    covariance = np.zeros((len(gains), len(gains)))
    samples = np.empty((len(gains), width), np.float32)
    for row in range(SAMPLED_ROWS):
        y = height * (2 * row + 1) // (2 * SAMPLED_ROWS)
        now = bands[0][start + y * width :]
        for i in range(len(gains)):
            for x in range(width):
                samples[i, x] = now[x]
            left, right, first = _seen_part(where, y, offsets_xy[i, 0], offsets_xy[i, 1])
            out, old, gain = samples[i, left:], bands[i][first:], gains[i]
            for x in range(right - left):
                out[x] = gain * np.float32(old[x])
            for j in range(i + 1):
                total = np.float32(0)
                for x in range(width):
                    total += samples[i, x] * samples[j, x]
                covariance[i, j] += total / (SAMPLED_ROWS * width)
                covariance[j, i] = covariance[i, j]
    return covariance


@inner_loop
def _predict(
    bands: tuple[Array, ...],
    where: Array,
    offsets_xy: Array,
    gains: Array,
    weights: Array,
    row: Array,
    residual: Array,
) -> None:
    """Where a past frame did not see a pixel, it is taken to agree with the newest."""
    height, width = residual.shape
    now = bands[0]
    for y in range(height):
        start = where[0] + y * width
        for x in range(width):
            row[x] = now[np.uint64(start + x)]
        for k in range(1, len(gains)):
            left, right, first = _seen_part(where, y, offsets_xy[k, 0], offsets_xy[k, 1])
            weight = np.float32(weights[k - 1])
            _subtract(row, left, right, weight * gains[k], bands[k], first)
            if right - left < width:
                _subtract(row, 0, left, weight, now, start)
                _subtract(row, right, width, weight, now, start + right)
        for x in range(width):
            residual[y, x] = as_count(row[x])


@inner_loop
def _subtract(row: Array, left: int, right: int, weight: Any, counts: Array, first: int) -> None:
    # Unsigned places need no check for a count from the end, which would prevent vectorising.
    for x in range(right - left):
        row[np.uint64(left + x)] -= weight * np.float32(counts[np.uint64(first + x)])


@inner_loop
def _seen_part(where: Array, y: int, dx: int, dy: int) -> tuple[int, int, int]:
    """The span of the newest band's row `y` that an older one saw, and where it has that."""
    start, height, width = where[0], where[1], where[2]
    if not 0 <= y + dy < height or abs(dx) >= width:
        return 0, 0, 0
    return max(0, -dx), min(width, width - dx), start + (y + dy) * width + max(0, dx)
