"""The few places in a frame that are worth showing to the network."""

from typing import NamedTuple

import numba
import numpy as np

from skyspeck.frames import Array
from skyspeck.thermal.history import BANDS, History
from skyspeck.thermal.innovation import innovations

CELL = 8
USUAL_COUNT = 14
"""Candidates taken from a frame of 256×256. A larger frame gets more, by the root of its area."""
MIN_STRENGTH = 5.0
SURE_STRENGTH = 14.0
"""A peak this strong is judged however many others there are, so that a swarm hides nobody."""
STILL_HANDICAP = 0.7
"""Contrast without change finds hovering targets, but far more of it is clutter."""
COARSEST_GAIN = 1.5
"""The largest targets reach into the cells against which they are measured."""


class Candidates(NamedTuple):
    xy: Array
    """In pixels of the frame, where pixel 0 is centred on 0."""
    level: Array
    sign: Array
    """1 where it is brighter than expected, -1 where darker."""
    strength: Array

    @property
    def chip_centre_xy(self) -> Array:
        """The nearest pixel of the candidate's level, in pixels of the frame."""
        scale = 2.0 ** self.level[:, None]
        centre_xy: Array = np.rint(self.xy / scale) * scale
        return centre_xy


def propose(history: History) -> Candidates:
    """Peaks of change and of plain contrast at every scale, strongest first."""
    now = history.now
    floor = 0.25 * now.pyramid.noise / now.unit
    changes = innovations(history) if len(history.layers) > 1 else map(np.zeros_like, now.bands)
    found = [
        _level_peaks(band, change, floor, level, now.scene_xy)
        for level, (band, change) in enumerate(zip(now.bands, changes, strict=True))
    ]
    peaks = np.concatenate(found)
    peaks = peaks[np.argsort(-peaks[:, 4], kind="stable")]
    usual = round(USUAL_COUNT * max(1, now.bands[0].size ** 0.5 / 256))
    peaks = peaks[: max(usual, np.count_nonzero(peaks[:, 4] >= SURE_STRENGTH))]
    return Candidates(peaks[:, :2].copy(), peaks[:, 2].astype(np.int64), *peaks.T[3:].copy())


@numba.njit(cache=True, nogil=True)
def _level_peaks(band: Array, change: Array, floor: float, level: int, scene_xy: Array) -> Array:
    """Rows of x and y in the frame, level, sign and strength."""
    gain = COARSEST_GAIN if level == BANDS - 1 else 1.0
    peaks = _without_doubles(
        _peaks(change, floor, gain), _peaks(band, floor, gain * STILL_HANDICAP)
    )
    peaks[:, :2] = (peaks[:, :2] - np.rint(scene_xy / 2**level)) * 2**level + scene_xy
    peaks[:, 2] = level
    return peaks


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cell_statistics(image: Array) -> tuple[Array, Array]:
    """The mean and the greatest magnitude in each cell."""
    height, width = image.shape
    shape = (height + CELL - 1) // CELL, (width + CELL - 1) // CELL
    mean, greatest = np.empty(shape, np.float32), np.empty(shape, np.float32)
    sums, tops = np.zeros((2, shape[1] * CELL), np.int32)
    for row in range(shape[0]):
        strip = image[row * CELL : (row + 1) * CELL]
        for x in range(width):
            sums[x] = tops[x] = 0
        for y in range(len(strip)):
            for x in range(width):
                magnitude = np.int32(abs(strip[y, x]))
                sums[x] += magnitude
                tops[x] = max(tops[x], magnitude)
        for column in range(shape[1]):
            total = top = 0
            for x in range(CELL):
                at = np.uint64(column * CELL + x)
                total, top = total + sums[at], max(top, tops[at])
            count = len(strip) * min(CELL, width - column * CELL)
            mean[row, column], greatest[row, column] = total / count, top
    return mean, greatest


@numba.njit(cache=True, nogil=True, fastmath=True)
def _peaks(image: Array, floor: float, gain: float) -> Array:
    """Rows of x, y, 0, sign and strength: each cell's peak against the clutter around it."""
    mean, greatest = _cell_statistics(image)
    rows, columns = mean.shape
    peaks, count = np.empty((mean.size, 5)), 0
    for row in range(rows):
        for column in range(columns):
            top = greatest[row, column]
            if gain * top < MIN_STRENGTH * floor:
                continue
            total, worst, cells = 0.0, 0.0, 0
            for y in range(max(0, row - 1), min(rows, row + 2)):
                for x in range(max(0, column - 1), min(columns, column + 2)):
                    total, worst, cells = total + mean[y, x], max(worst, mean[y, x]), cells + 1
            # The busiest cell is left out, since it is usually the target's own.
            strength = gain * top / (floor + (total - worst) / max(cells - 1, 1))
            if strength < MIN_STRENGTH:
                continue
            x, y = _find(image, column * CELL, row * CELL, top)
            if _is_summit(image, x, y):
                peaks[count] = float(x), float(y), 0.0, 1.0 if image[y, x] > 0 else -1.0, strength
                count += 1
    return peaks[:count]


@numba.njit(inline="always")
def _find(image: Array, left: int, top: int, magnitude: float) -> tuple[int, int]:
    for y in range(top, min(top + CELL, image.shape[0])):
        for x in range(left, min(left + CELL, image.shape[1])):
            if abs(image[y, x]) == magnitude:
                return x, y
    return left, top


@numba.njit(inline="always")
def _is_summit(image: Array, x: int, y: int) -> bool:
    """Neither a slope up to the next cell, nor the ring that the band filter puts round a spot."""
    for v in range(max(0, y - 2), min(y + 3, image.shape[0])):
        for u in range(max(0, x - 2), min(x + 3, image.shape[1])):
            if not -2 < image[v, u] / image[y, x] <= 1:
                return False
    return True


@numba.njit(cache=True, nogil=True)
def _without_doubles(changing: Array, still: Array) -> Array:
    """Both lists as one. Each is sorted by cell row, so one sweep finds the shared peaks."""
    fresh, first = np.ones(len(still), np.bool_), 0
    for i in range(len(still)):
        x, y, _, sign, strength = still[i]
        while first < len(changing) and changing[first, 1] < y - 2 * CELL:
            first += 1
        for peak in changing[first:]:
            if peak[1] > y + 2 * CELL:
                break
            if abs(peak[0] - x) <= 2 and abs(peak[1] - y) <= 2 and peak[3] == sign:
                peak[4], fresh[i] = max(peak[4], strength), False
    return np.concatenate((changing, still[fresh]))
