"""The temporal Reed-Xiaoli detector, TRX: how unusual each pixel's course through time is.

Equation 1 of "Efficient Drone Detection Using Temporal Anomalies and Small Spatio-Temporal
Networks". A block is frames × height × width; the answer is a squared Mahalanobis distance.

Departure: `noise_variance` is added to the covariance's diagonal, because frozen or compressed
video makes the covariance singular.
"""

import numba
import numpy as np

from skyspeck.core.frames import Array

ROUNDING_VARIANCE = 1 / 12
"""The noise that rounding to whole grey levels adds."""
TILE = 512
"""Pixels handled at once: nine frames of them fit in the first-level cache."""


def global_trx(block: Array, noise_variance: float = ROUNDING_VARIANCE) -> Array:
    """Scores each pixel against the statistics of the whole block."""
    frames = np.ascontiguousarray(block, np.float32).reshape(len(block), -1)
    count, pixels = frames.shape
    sums, products = _tile_moments(frames)
    mean = sums.sum(axis=0, dtype=np.float64) / pixels
    covariance = products.sum(axis=0, dtype=np.float64) / pixels - np.outer(mean, mean)
    differencing = np.eye(count)
    differencing[1:, 0] = -1
    covariance += noise_variance * differencing @ differencing.T
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    # The compiler knows a tuple's length, so it unrolls time and vectorises over pixels.
    offsets = tuple((whitening @ mean).astype(np.float32))
    return _distances(frames, whitening.astype(np.float32), offsets).reshape(block.shape[1:])


def global_trx_flops(frames: int, pixels: int) -> int:
    """The additions and multiplications of `global_trx`, less the few that are done only once."""
    triangle = frames * (frames + 1) // 2
    differences, sums, squares = frames, frames, 2 * frames
    moments = differences + sums + 2 * triangle
    distances = differences + 2 * triangle + squares
    return pixels * (moments + distances)


def local_trx(
    block: Array, inner: int, outer: int, noise_variance: float = ROUNDING_VARIANCE
) -> Array:
    """Scores each pixel against the ring between two square windows around it.

    `inner` should be wider than a target, or the target becomes its own background. Near the
    border the windows slide to stay inside the frame.
    """
    count, height, width = block.shape
    if not (inner % 2 == outer % 2 == 1 and 0 < inner < outer <= min(height, width)):
        raise ValueError(
            f"windows of {inner} and {outer} px must be odd, nested and fit in {width}×{height}"
        )
    # With a constant 1 appended, one matrix holds a window's products, sums and pixel count.
    vectors = np.ones((width, height, count + 1))
    vectors[..., :-1] = block.T - block.mean(dtype=np.float64)
    distances = np.empty((height, width), np.float32)
    for row in range(height):
        ring = _window_moments(vectors, row, outer) - _window_moments(vectors, row, inner)
        ring /= outer**2 - inner**2
        mean = ring[:, :-1, -1:]
        covariance = ring[:, :-1, :-1] - mean @ mean.mT + noise_variance * np.eye(count)
        offset = vectors[:, row, :-1, None] - mean
        distances[row] = (offset.mT @ np.linalg.solve(covariance, offset)).ravel()
    return distances


def _window_moments(vectors: Array, row: int, size: int) -> Array:
    """The sum of outer products over the window around each pixel of a row."""
    width, height, depth = vectors.shape
    top = np.clip(row - size // 2, 0, height - size)
    left = np.clip(np.arange(width) - size // 2, 0, width - size)
    columns = vectors[:, top : top + size]
    running = np.zeros((width + 1, depth, depth))
    np.cumsum(columns.mT @ columns, axis=0, out=running[1:])
    return running[left + size] - running[left]


@numba.njit(cache=True, fastmath=True, inline="always")
def _differences(frames: Array, tile: int) -> Array:
    """A tile's later frames less its first, and its first less the block's first pixel.

    That changes no distance, and lets float32 keep the small changes of a bright 16-bit scene.
    """
    span = slice(tile * TILE, (tile + 1) * TILE)
    first, origin = frames[0, span], frames[0, 0]
    differences = np.empty((len(frames), len(first)), np.float32)
    for pixel in range(len(first)):
        differences[0, pixel] = first[pixel] - origin
    for time in range(1, len(frames)):
        frame = frames[time, span]
        for pixel in range(len(first)):
            differences[time, pixel] = frame[pixel] - first[pixel]
    return differences


@numba.njit(cache=True, fastmath=True, parallel=True)
def _tile_moments(frames: Array) -> tuple[Array, Array]:
    """Each tile's sum of difference vectors, and of their outer products."""
    count, pixels = frames.shape
    tiles = (pixels + TILE - 1) // TILE
    sums = np.empty((tiles, count), np.float32)
    products = np.empty((tiles, count, count), np.float32)
    for tile in numba.prange(tiles):
        vectors = _differences(frames, tile)
        for i in range(count):
            total = np.float32(0)
            for pixel in range(vectors.shape[1]):
                total += vectors[i, pixel]
            sums[tile, i] = total
            for j in range(i + 1):
                total = np.float32(0)
                for pixel in range(vectors.shape[1]):
                    total += vectors[i, pixel] * vectors[j, pixel]
                products[tile, i, j] = products[tile, j, i] = total
    return sums, products


@numba.njit(cache=True, fastmath=True, parallel=True)
def _distances(frames: Array, whitening: Array, offsets: tuple[np.float32, ...]) -> Array:
    pixels = frames.shape[1]
    distances = np.empty(pixels, np.float32)
    for tile in numba.prange((pixels + TILE - 1) // TILE):
        out = distances[tile * TILE : (tile + 1) * TILE]
        _whitened_energy(_differences(frames, tile), whitening, offsets, out)
    return distances


@numba.njit(fastmath=True, forceinline=True)  # For the reason given in kernels.py.
def _whitened_energy(
    vectors: Array, whitening: Array, offsets: tuple[np.float32, ...], out: Array
) -> None:
    for pixel in range(len(out)):
        energy = np.float32(0)
        for i in range(len(offsets)):
            whitened = -offsets[i]
            for j in range(len(offsets)):
                if j <= i:  # Triangular; loops of a fixed length are the ones that unroll.
                    whitened += whitening[i, j] * vectors[j, pixel]
            energy += whitened * whitened
        out[pixel] = energy
