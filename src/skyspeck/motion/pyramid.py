"""A grey picture at halving sizes, with its noise level."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.runtime.kernels import kernel, part

MIN_LEVELS = 6
SEARCH_SIDE = 48
NOISE_CELLS = 24
NOISE_RUN = 16
CALM_CELL = 230
"""The rank of the cell whose grain is taken for the noise: about the 40th percentile."""


@dataclass(frozen=True, slots=True, eq=False)
class Pyramid:
    levels: Array
    """Float32, one level after another, so that a single call can work on them all.

    Pixel `i` of level `n` is centred on pixel `i * 2**n` of level 0.
    """
    layout: Array
    """Each level's start, height and width."""
    noise: float
    """The noise in grey values. Thresholds are multiples of it, so gain changes nothing."""
    span: float
    """The range of grey values from the darkest area to the brightest."""

    @classmethod
    def of(cls, grey: Array) -> "Pyramid":
        layout, size = layout_of(*grey.shape)
        levels = np.empty(size, np.float32)
        levels[: grey.size].reshape(grey.shape)[:] = grey
        grains, step = _fill(levels, layout)
        darkest, brightest, _, _ = cv2.minMaxLoc(levels[None, layout[1, 0] : layout[2, 0]])
        span = brightest - darkest
        grains.partition(CALM_CELL)
        # On a spotless sky the only step is the target's own edge.
        step = min(step, span / 64)
        if grey.dtype.kind in "iu":
            step = max(step, 1.0)
        # Compression leaves a sky with no grain at all, but it still flickers by a grey step.
        noise = max(float(grains[CALM_CELL]), 0.7 * step, span / 50_000, 1e-12)
        return cls(levels, layout, noise, span)

    @property
    def shape(self) -> tuple[int, int]:
        _, height, width = self.layout[0].tolist()
        return height, width

    @property
    def picture(self) -> Array:
        """The picture at its full size, which is level 0."""
        return self.levels[: self.layout[1, 0]].reshape(self.shape)


@part
def level_of(levels: Array, layout: Array, level: int) -> Array:
    """One level of anything that is laid out as a pyramid's are."""
    start, height, width = layout[level, 0], layout[level, 1], layout[level, 2]
    return levels[start : start + height * width].reshape(height, width)


@lru_cache
def layout_of(height: int, width: int) -> tuple[Array, int]:
    """The layout for a picture of this size, and the length of all its levels together."""
    rows, start = [(0, height, width)], height * width
    while len(rows) < MIN_LEVELS or min(height, width) > SEARCH_SIDE:
        height, width = (height + 1) // 2, (width + 1) // 2
        rows.append((start, height, width))
        start += height * width
    return np.array(rows, np.int64), start


@kernel
def _fill(levels: Array, layout: Array) -> tuple[Array, float]:
    """Makes the levels above 0. Gives each cell's grain, and the smallest grey step."""
    for level in range(1, len(layout)):
        _halve(level_of(levels, layout, level - 1), level_of(levels, layout, level))
    return _grains_and_step(levels[: layout[1, 0]].reshape(layout[0, 1], layout[0, 2]))


@part
def _halve(image: Array, half: Array) -> None:
    """Halves an image as OpenCV's `pyrDown` does, which would take a call for each level."""
    height, width = image.shape
    padded = np.empty(width + 5, np.float32)
    four, six = np.float32(4), np.float32(6)
    for y in range(len(half)):
        a, b = mirrored(2 * y - 2, height), mirrored(2 * y - 1, height)
        d, e = mirrored(2 * y + 1, height), mirrored(2 * y + 2, height)
        for x in range(width):
            near = image[b, x] + image[d, x]
            padded[x + 2] = image[a, x] + image[e, x] + four * near + six * image[2 * y, x]
        for x in (-2, -1, width, width + 1):
            padded[x + 2] = padded[mirrored(x, width) + 2]
        for x in range(half.shape[1]):
            at = 2 * x
            outer, near = padded[at] + padded[at + 4], padded[at + 1] + padded[at + 3]
            half[y, x] = (outer + four * near + six * padded[at + 2]) * np.float32(1 / 256)


@part
def mirrored(at: int, length: int) -> int:
    """The place inside a row that stands in for one just beyond its ends."""
    return max(0, length - 1 - abs(length - 1 - abs(at)))


@part
def _grains_and_step(image: Array) -> tuple[Array, float]:
    height, width = image.shape
    run = min(NOISE_RUN, width - 1) * (height > 1)
    grains, step = np.empty(NOISE_CELLS**2), 1e30
    for cell in range(NOISE_CELLS**2):
        y = (height - 2) * (cell // NOISE_CELLS) // (NOISE_CELLS - 1)
        start = (width - 1 - run) * (cell % NOISE_CELLS) // (NOISE_CELLS - 1)
        total = 0.0
        for x in range(start, start + run):
            upper, lower = image[y, x + 1] - image[y, x], image[y + 1, x + 1] - image[y + 1, x]
            total += abs(upper - lower)
            step = min(step, abs(upper) if upper != 0 else step)
        # Four pixels of unit Gaussian noise give a mean absolute difference of 1.6.
        grains[cell] = total / (1.6 * max(run, 1))
    return grains, step
