"""The shapes that both kinds of scene are made of."""

import cv2
import numpy as np

from skyspeck.core.frames import Array


def texture(random: np.random.Generator, size_wh: tuple[int, int], *grains_px: float) -> Array:
    """Smooth noise of unit spread. Each grain, from coarse to fine, counts less than the last."""
    width, height = size_wh
    total = np.zeros((height, width), np.float32)
    for octave, grain in enumerate(grains_px):
        cells = random.standard_normal((int(height / grain) + 2, int(width / grain) + 2), "f")
        total += cv2.resize(cells, size_wh, interpolation=cv2.INTER_CUBIC) * 0.55**octave
    normalised: Array = (total - total.mean()) / total.std()
    return normalised


def ground_share(
    random: np.random.Generator, size_wh: tuple[int, int], horizon: float, *grains_px: float
) -> Array:
    """1 below a hilly skyline at `horizon` of the height, 0 above, and soft at the edge."""
    width, height = size_wh
    skyline = height * (horizon + 0.025 * texture(random, (width, 1), *grains_px))
    share: Array = np.clip((np.arange(height)[:, None] - skyline) / 2 + 0.5, 0, 1)
    return share.astype(np.float32)
