"""The few places in a frame that are worth showing to the network."""

import math
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.pixels import values_at
from skyspeck.motion.bands import BANDS
from skyspeck.motion.history import History
from skyspeck.motion.innovation import innovations
from skyspeck.motion.pyramid import level_of
from skyspeck.runtime.kernels import inner_loop, kernel, part

CELL = 8
USUAL_COUNT = 14
"""Candidates taken from a frame of 256×256. A larger frame gets more, by the root of its area."""
MIN_STRENGTH = 3.4
"""The weakest peak that is taken. In noise or fog a target is this weak."""
SURE_STRENGTH = 14.0
"""A peak this strong is taken however many others there are, so that no swarm is cut short."""
STILL_HANDICAP = 0.7
"""Contrast without change finds hovering targets, but far more of it is clutter."""
COARSEST_GAIN = 1.5
"""The largest targets reach into the cells against which they are measured."""


class Candidates(NamedTuple):
    xy: Array
    """Their places in pixels of the frame, where pixel 0 is centred on 0."""
    level: Array
    sign: Array
    """1 where it is brighter than expected, -1 where darker."""
    strength: Array

    @classmethod
    def of(cls, table: Array) -> "Candidates":
        """Makes them from rows of x, y, level, sign and strength."""
        return cls(table[:, :2].copy(), table[:, 2].astype(np.int64), *table.T[3:].copy())

    def picked(self, chosen: Array) -> "Candidates":
        return Candidates(*(column[chosen] for column in self))

    @property
    def chip_centre_xy(self) -> Array:
        """The nearest pixel of the candidate's level, in pixels of the frame."""
        scale = 2.0 ** self.level[:, None]
        centre_xy: Array = np.rint(self.xy / scale) * scale
        return centre_xy


def usual_count(pixels: int) -> int:
    return round(USUAL_COUNT * max(1, math.sqrt(pixels) / 256))


def propose(
    history: History,
    ignored: Array | None = None,
    *,
    still: bool = True,
    least: float = MIN_STRENGTH,
) -> Candidates:
    """Peaks of change and, with `still`, of plain contrast, at every scale and strongest first."""
    now = history.now
    floor = 0.25 * now.pyramid.noise / now.unit
    changes = innovations(history) if len(history.layers) > 1 else np.zeros_like(now.bands)
    still_gain = STILL_HANDICAP * still
    peaks = _all_peaks(
        now.bands, changes, now.pyramid.layout, floor, least, still_gain, now.scene_xy
    )
    if ignored is not None:
        peaks = peaks[~values_at(ignored, peaks[:, :2])]
    count = max(
        usual_count(now.pyramid.picture.size), np.count_nonzero(peaks[:, 4] >= SURE_STRENGTH)
    )
    return Candidates.of(peaks[np.argsort(-peaks[:, 4], kind="stable")[:count]])


@kernel
def _all_peaks(
    bands: Array,
    changes: Array,
    layout: Array,
    floor: float,
    least: float,
    still_gain: float,
    scene_xy: Array,
) -> Array:
    """Rows of x and y in the frame, level, sign and strength."""
    cells = (layout[0, 1] // CELL + 1) * (layout[0, 2] // CELL + 1)
    peaks, count = np.empty((2 * BANDS * cells, 5)), 0
    for level in range(BANDS):
        gain, scale = COARSEST_GAIN if level == BANDS - 1 else 1.0, 1 << level
        own = peaks[count:]
        changing = _peaks(level_of(changes, layout, level), floor, least, gain, own)
        still = _peaks(
            level_of(bands, layout, level), floor, least, gain * still_gain, own[changing:]
        )
        for at in range(_drop_doubles(own, changing, still)):
            for axis in range(2):
                on_grid = own[at, axis] - np.rint(scene_xy[axis] / scale)
                own[at, axis] = on_grid * scale + scene_xy[axis]
            own[at, 2], count = level, count + 1
    return peaks[:count]


@part
def _cell_statistics(image: Array) -> tuple[Array, Array]:
    """The mean and the greatest magnitude in each cell. The means have a border of zeros."""
    height, width = image.shape
    rows, columns = (height + CELL - 1) // CELL, (width + CELL - 1) // CELL
    mean = np.zeros((rows + 2, columns + 2), np.float32)
    greatest = np.empty((rows, columns), np.float32)
    sums, tops = np.zeros(columns * CELL, np.float32), np.zeros(columns * CELL, np.float32)
    for row in range(rows):
        lines = min(CELL, height - row * CELL)
        _down_a_strip(image[row * CELL : row * CELL + lines], sums, tops)
        for column in range(columns):
            total = top = np.float32(0)
            for x in range(CELL):
                total, top = total + sums[column * CELL + x], max(top, tops[column * CELL + x])
            mean[row + 1, column + 1], greatest[row, column] = total / np.float32(lines * CELL), top
        mean[row + 1, columns] *= CELL / (width - (columns - 1) * CELL)
    return mean, greatest


@inner_loop
def _down_a_strip(strip: Array, sums: Array, tops: Array) -> None:
    """Adds up a strip's columns four lines at a time, which spares most of the stores."""
    for y in range(0, len(strip), 4):
        keep, left = np.float32(y > 0), len(strip) - y
        b, c, d = y + (left > 1), y + 2 * (left > 2), y + 3 * (left > 3)
        of_b, of_c, of_d = np.float32(left > 1), np.float32(left > 2), np.float32(left > 3)
        for x in range(strip.shape[1]):
            first, second = abs(np.float32(strip[y, x])), abs(np.float32(strip[b, x]))
            third, fourth = abs(np.float32(strip[c, x])), abs(np.float32(strip[d, x]))
            sums[x] = keep * sums[x] + first + of_b * second + of_c * third + of_d * fourth
            tops[x] = max(max(keep * tops[x], first), max(second, max(third, fourth)))


@part
def _peaks(image: Array, floor: float, least: float, gain: float, peaks: Array) -> int:
    """Writes a row for each cell whose peak stands out from the clutter around, and counts them."""
    mean, greatest = _cell_statistics(image)
    rows, columns = greatest.shape
    clutter, count = np.empty(columns, np.float32), 0
    for row in range(rows):
        for column in range(columns):
            total = worst = np.float32(0)
            for y in range(3):
                for x in range(3):
                    total += mean[row + y, column + x]
                    worst = max(worst, mean[row + y, column + x])
            clutter[column] = total - worst  # The busiest cell is usually the target's own.
        high = 1 + (row > 0) + (row < rows - 1)
        for column in range(columns):
            top, others = (
                greatest[row, column],
                high * (1 + (column > 0) + (column < columns - 1)) - 1,
            )
            if gain * top * others < least * (floor * others + clutter[column]):
                continue
            strength = gain * top / (floor + clutter[column] / max(others, 1))
            x, y = _find(image, column * CELL, row * CELL, top)
            if strength >= least and _is_summit(image, x, y):
                peaks[count, 0], peaks[count, 1] = x, y
                peaks[count, 3], peaks[count, 4] = 1 if image[y, x] > 0 else -1, strength
                count += 1
    return count


@inner_loop
def _find(image: Array, left: int, top: int, magnitude: float) -> tuple[int, int]:
    for y in range(top, min(top + CELL, image.shape[0])):
        for x in range(left, min(left + CELL, image.shape[1])):
            if abs(image[y, x]) == magnitude:
                return x, y
    return left, top


@inner_loop
def _is_summit(image: Array, x: int, y: int) -> bool:
    """Whether it is neither a slope to the next cell, nor the filter's ring round a spot."""
    for v in range(max(0, y - 2), min(y + 3, image.shape[0])):
        for u in range(max(0, x - 2), min(x + 3, image.shape[1])):
            if not -2 < image[v, u] / image[y, x] <= 1:
                return False
    return True


@inner_loop
def _drop_doubles(peaks: Array, changing: int, still: int) -> int:
    """Joins two lists that follow one another. Each is sorted by cell row, so one sweep does."""
    count, first = changing, 0
    for at in range(changing, changing + still):
        x, y, sign, is_new = peaks[at, 0], peaks[at, 1], peaks[at, 3], True
        while first < changing and peaks[first, 1] < y - 2 * CELL:
            first += 1
        for other in range(first, changing):
            if peaks[other, 1] > y + 2 * CELL:
                break
            is_near = abs(peaks[other, 0] - x) <= 2 and abs(peaks[other, 1] - y) <= 2
            if is_near and peaks[other, 3] == sign:
                peaks[other, 4], is_new = max(peaks[other, 4], peaks[at, 4]), False
        for column in range(5):
            peaks[count, column] = peaks[at, column]
        count += is_new
    return count
