"""Causal TRX: the part of a pixel's anomaly that belongs to the newest frame.

The Mahalanobis distance of nine frames is that of the older eight plus the squared, scaled error
of predicting the newest from them. That error alone marks where a target is now, where the whole
distance lights up its streak. The prediction also absorbs gain flicker and slight misregistration.
"""

import numba
import numpy as np

from skyspeck.frames import Array
from skyspeck.thermal.bands import store_counts
from skyspeck.thermal.history import PAST_FRAMES, History

SAMPLED_ROWS = 12


def innovations(history: History) -> list[Array]:
    """What the past frames fail to predict of each of the newest bands, in that band's units."""
    layers = [history.past(rank) for rank in range(PAST_FRAMES + 1)]
    scene_xy = np.array([layer.scene_xy for layer in layers])
    gains = np.array([layer.unit / history.now.unit for layer in layers], np.float32)
    noise = history.now.pyramid.noise / history.now.unit
    return [
        _innovation(bands, scene_xy, gains, noise, 2**level)
        for level, bands in enumerate(zip(*(layer.bands for layer in layers), strict=True))
    ]


@numba.njit(cache=True, nogil=True)
def _innovation(
    bands: tuple[Array, ...], scene_xy: Array, gains: Array, noise: float, scale: int
) -> Array:
    grids_xy = np.rint(scene_xy / scale).astype(np.int64)
    offsets_xy = grids_xy - grids_xy[0]
    covariance = _covariance(bands, offsets_xy, gains)
    weights = prediction_weights(covariance, (noise / scale) ** 2 + 0.02 * covariance[0, 0])
    return _residual(bands, offsets_xy, gains, weights.astype(np.float32))


@numba.njit(cache=True, nogil=True)
def prediction_weights(covariance: Array, floor: float) -> Array:
    """The least-squares weights that predict the first variable from the others.

    The noise floor keeps frozen or compressed video solvable, and spreads the weight over the
    past: resting it all on the last frame would cancel a slow target.
    """
    past = covariance[1:, 1:] + floor * np.eye(len(covariance) - 1)
    return np.linalg.solve(past, covariance[1:, 0] + floor / len(past))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _covariance(bands: tuple[Array, ...], offsets_xy: Array, gains: Array) -> Array:
    """From a few rows. Bands have no mean to remove."""
    height, width = bands[0].shape
    covariance = np.zeros((len(bands), len(bands)))
    samples = np.empty((len(bands), width), np.float32)
    for row in range(SAMPLED_ROWS):
        y = height * (2 * row + 1) // (2 * SAMPLED_ROWS)
        for i in range(len(bands)):
            for x in range(width):
                samples[i, x] = bands[0][y, x]
            left, old = _seen_part(bands[i], y, offsets_xy[i, 0], offsets_xy[i, 1])
            out = samples[i, left:]
            for x in range(len(old)):
                out[x] = gains[i] * np.float32(old[x])
            for j in range(i + 1):
                total = np.float32(0)
                for x in range(width):
                    total += samples[i, x] * samples[j, x]
                covariance[i, j] = covariance[j, i] = covariance[i, j] + total
    covariance /= SAMPLED_ROWS * width
    return covariance


@numba.njit(cache=True, nogil=True, fastmath=True)
def _residual(bands: tuple[Array, ...], offsets_xy: Array, gains: Array, weights: Array) -> Array:
    """Where a past frame did not see a pixel, it is taken to agree with the newest."""
    height, width = bands[0].shape
    residual = np.empty_like(bands[0])
    row = np.empty(width, np.float32)
    for y in range(height):
        now = bands[0][y]
        for x in range(width):
            row[x] = now[x]
        for k in range(1, len(bands)):
            left, old = _seen_part(bands[k], y, offsets_xy[k, 0], offsets_xy[k, 1])
            right, weight = left + len(old), weights[k - 1]
            _subtract(row[:left], weight, now)
            _subtract(row[left:right], weight * gains[k], old)
            _subtract(row[right:], weight, now[right:])
        store_counts(row, residual[y])
    return residual


@numba.njit(inline="always")
def _subtract(row: Array, weight: float, counts: Array) -> None:
    for x in range(len(row)):
        row[x] -= weight * np.float32(counts[x])


@numba.njit(inline="always")
def _seen_part(band: Array, y: int, dx: int, dy: int) -> tuple[int, Array]:
    """Where in the newest frame's row `y` an older band starts to overlap, and its pixels there."""
    height, width = band.shape
    if not 0 <= y + dy < height or abs(dx) >= width:
        return 0, band[0, :0]
    return max(0, -dx), band[y + dy, max(0, dx) : min(width, width + dx)]
