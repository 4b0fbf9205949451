"""The band filter: a spot's contrast with its surround, in one pass over the picture."""

import numba
import numpy as np

from skyspeck.frames import Array

SMOOTHING_SIGMA = 0.75
SURROUND = 9
REACH = SURROUND // 2


@numba.njit(cache=True, nogil=True, fastmath=True)
def band_pass(image: Array, scene_x: float, scene_y: float, unit: float) -> Array:
    """Smoothed pixels minus their surround's mean, in counts of `unit`.

    The smoothing is off centre by the fraction of a pixel in the scene's movement, so that the
    bands of any two frames differ by whole pixels and are blurred alike.
    """
    height, width = image.shape
    across, down = _taps(scene_x), _taps(scene_y) / np.float32(unit)
    base = image[0, 0]  # Keeps a 16-bit sensor's large offset out of the running sums.
    band = np.empty((height, width), np.int16)
    blended, row = np.empty(width + 4, np.float32), np.empty(width, np.float32)
    smooth = np.zeros((SURROUND, width), np.float32)
    padded_sums = np.zeros(width + 2 * REACH, np.float32)
    sums = padded_sums[REACH:]
    for y in range(-REACH, height + REACH):
        a, b, c = _row(image, y - 2), _row(image, y - 1), _row(image, y)
        d, e = _row(image, y + 1), _row(image, y + 2)
        inner = blended[2:]
        for x in range(width):
            outer = down[0] * (a[x] - base) + down[4] * (e[x] - base)
            near = down[1] * (b[x] - base) + down[3] * (d[x] - base)
            inner[x] = outer + near + down[2] * (c[x] - base)
        _repeat_ends(blended, 2)
        for x in range(width):
            total = np.float32(0)
            for tap in range(5):
                total += across[tap] * blended[x + tap]
            row[x] = total
        oldest = smooth[y % SURROUND]
        for x in range(width):
            sums[x] += row[x] - oldest[x]
            oldest[x] = row[x]
        if y < REACH:
            continue
        _repeat_ends(padded_sums, REACH)
        centre = smooth[(y - REACH) % SURROUND]
        for x in range(width):
            total = np.float32(0)
            for tap in range(SURROUND):
                total += padded_sums[x + tap]
            row[x] = centre[x] - total * np.float32(1 / SURROUND**2)
        store_counts(row, band[y - REACH])
    return band


@numba.njit(inline="always")
def store_counts(row: Array, counts: Array) -> None:
    for x in range(len(row)):
        counts[x] = np.int32(min(max(row[x], np.float32(-32767)), np.float32(32767)))


@numba.njit(inline="always")
def _taps(movement: float) -> Array:
    taps: Array = np.exp(
        -0.5 * ((np.arange(-2, 3) - movement + np.rint(movement)) / SMOOTHING_SIGMA) ** 2
    )
    taps /= taps.sum()
    return taps.astype(np.float32)


@numba.njit(inline="always")
def _row(image: Array, y: int) -> Array:
    row: Array = image[min(max(y, 0), len(image) - 1)]
    return row


@numba.njit(inline="always")
def _repeat_ends(padded: Array, margin: int) -> None:
    for x in range(margin):
        padded[x], padded[-1 - x] = padded[margin], padded[-1 - margin]
