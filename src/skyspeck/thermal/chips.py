"""What the network sees of each candidate."""

import numba
import numpy as np

from skyspeck.frames import Array
from skyspeck.thermal.candidates import Candidates
from skyspeck.thermal.history import History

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
    (6, 0, False),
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
    moves_xy = np.array(
        [
            (layer.scene_xy - history.now.scene_xy) * follows
            for layer, (_, _, follows) in zip(layers, _VIEWS, strict=True)
        ]
    )
    chips = np.empty((len(candidates.xy), CHANNELS, SIDE, SIDE), np.float32)
    for level in np.unique(candidates.level):
        chosen = np.flatnonzero(candidates.level == level)
        levels = level + np.array([coarser for _, coarser, _ in _VIEWS])
        images = tuple(layer.pyramid.levels[n] for layer, n in zip(layers, levels, strict=True))
        centres_xy = (candidates.xy[chosen, None] + moves_xy) / 2.0 ** levels[:, None]
        chips[chosen] = _cut(images, centres_xy, candidates.sign[chosen], history.now.pyramid.noise)
    return chips


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cut(images: tuple[Array, ...], centres_xy: Array, signs: Array, noise: float) -> Array:
    chips = np.empty((len(signs), CHANNELS, SIDE, SIDE), np.float32)
    for i, chip in enumerate(chips):
        for first, end in ((0, DETAIL_CHANNELS), (DETAIL_CHANNELS, CHANNELS)):
            # The newest frame is cut on its own pixels: blur would hide what marks a hot pixel.
            x0, y0 = centres_xy[i, first]
            for view in range(first, end):
                x = np.rint(x0) + (centres_xy[i, view, 0] - x0)
                y = np.rint(y0) + (centres_xy[i, view, 1] - y0)
                _sample(images[view], x, y, chip[view], chip[first], view > first)
            for view in range(first, end):
                chip[view] -= chip[view].mean()
        contrast = abs(chip[0, SIDE // 2, SIDE // 2])
        chip *= np.float32(signs[i] / max(noise, contrast / MAX_CONTRAST))
    return chips


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sample(image: Array, x: float, y: float, out: Array, now: Array, is_past: bool) -> None:
    """A bilinear patch; for a past frame, `now` minus it, and 0 where that frame saw nothing."""
    height, width = image.shape
    left, top = int(np.floor(x)) - SIDE // 2, int(np.floor(y)) - SIDE // 2
    fx, fy = np.float32(x - np.floor(x)), np.float32(y - np.floor(y))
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
