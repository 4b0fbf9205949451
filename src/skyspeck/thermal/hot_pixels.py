"""Pixels that are stuck hot or dead. The network learns these too, but some slip by on clutter."""

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.motion.history import PAST_FRAMES, History
from skyspeck.motion.proposals import Candidates
from skyspeck.runtime.kernels import brief_kernel, part

SHARPNESS = 0.15
"""A lens spills more than this share of any real target into a neighbouring pixel."""


def are_hot_pixels(history: History, candidates: Candidates) -> Array:
    """Which candidates are one lone pixel, and the same one of the sensor in older frames."""
    images = tuple(history.past(rank).pyramid.picture for rank in (0, 4, PAST_FRAMES))
    return _stuck(images, candidates.xy) & (candidates.level <= 1)


@brief_kernel
def _stuck(images: tuple[Array, ...], xy: Array) -> Array:
    height, width = images[0].shape
    stuck = np.zeros(len(xy), np.bool_)
    for i in range(len(xy)):
        column, row = round(xy[i, 0]), round(xy[i, 1])
        for y in range(max(row - 1, 1), min(row + 2, height - 1)):
            for x in range(max(column - 1, 1), min(column + 2, width - 1)):
                for image in images:
                    if not _is_spike(image, x, y):
                        break
                else:
                    stuck[i] = True
    return stuck


@part
def _is_spike(image: Array, x: int, y: int) -> bool:
    corners = image[y - 1, x - 1] + image[y - 1, x + 1] + image[y + 1, x - 1] + image[y + 1, x + 1]
    across, down = image[y, x - 1] + image[y, x + 1], image[y - 1, x] + image[y + 1, x]
    spill = max(abs(across - corners / 2), abs(down - corners / 2))
    return bool(spill < SHARPNESS * abs(image[y, x] - corners / 4))
