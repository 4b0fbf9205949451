"""A grey picture at halving sizes, with its noise level."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from skyspeck.frames import Array

MIN_LEVELS = 6
SEARCH_SIDE = 48
NOISE_CELLS = 24
NOISE_RUN = 16


@dataclass(frozen=True, slots=True, eq=False)
class Pyramid:
    levels: list[Array]
    """Float32. Pixel `i` of level `n` is centred on pixel `i * 2**n` of level 0."""
    noise: float
    """In grey values. Thresholds are multiples of it, so gain and offset change nothing."""
    span: float
    """From the darkest area to the brightest."""

    @classmethod
    def of(cls, grey: Array) -> "Pyramid":
        levels: list[Array] = [grey.astype(np.float32)]
        while len(levels) < MIN_LEVELS or min(levels[-1].shape) > SEARCH_SIDE:
            levels.append(cv2.pyrDown(levels[-1]))
        grain, step = _grain_and_step(levels[0])
        darkest, brightest, _, _ = cv2.minMaxLoc(levels[1])
        span = brightest - darkest
        # On a spotless sky the only step is the target's own edge.
        step = min(step, span / 64)
        if np.issubdtype(grey.dtype, np.integer):
            step = max(step, 1.0)
        # Compression leaves a sky with no grain at all, but it still flickers by a grey step.
        return cls(levels, max(grain, 0.7 * step, span / 50_000, 1e-12), span)

    @property
    def search_level(self) -> int:
        """The first level that is small enough to try every shift on."""
        return next(n for n, level in enumerate(self.levels) if min(level.shape) <= SEARCH_SIDE)


@numba.njit(cache=True, nogil=True)
def _grain_and_step(image: Array) -> tuple[float, float]:
    """The pixel noise in the calmer parts of the picture, and the smallest grey step."""
    height, width = image.shape
    run = min(NOISE_RUN, width - 1)
    grains = np.zeros((NOISE_CELLS, NOISE_CELLS))
    step = np.inf
    for row in range(NOISE_CELLS):
        y = (height - 2) * row // (NOISE_CELLS - 1)
        for column in range(NOISE_CELLS):
            start = (width - 1 - run) * column // (NOISE_CELLS - 1)
            for x in range(start, start + run):
                upper, lower = image[y, x + 1] - image[y, x], image[y + 1, x + 1] - image[y + 1, x]
                grains[row, column] += abs(upper - lower)
                if upper != 0:
                    step = min(step, abs(upper))
    # Four pixels of unit Gaussian noise give a mean absolute difference of 1.6.
    return float(np.percentile(grains, 40)) / (1.6 * run), step
