"""Drawn views of sky over hills, for when there is no real one."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.frames import Array

ZENITH, HAZE, CLOUD = (88, 138, 204), (190, 210, 230), (242, 243, 246)
FAR_HILLS, TREES = (118, 140, 156), (58, 84, 48)


def thermal_landscape(random: np.random.Generator, size_wh: tuple[int, int]) -> Array:
    """A white-hot view, as floats of 8-bit levels."""
    towards_horizon = np.linspace(0, 1, size_wh[1], dtype=np.float32)[:, None]
    clouds = np.logaddexp(0, 2 * texture(random, size_wh, 70, 32, 14))
    sky = 40 + 50 * towards_horizon**2 + 5 * clouds
    ground = 135 + 14 * texture(random, size_wh, 40, 16, 8, 4)
    share = _ground_share(random, size_wh, 0.68, 90, 30, 8, 4)
    view: Array = cv2.GaussianBlur(sky + share * (ground - sky), (0, 0), 0.7)
    return view


def colour_landscape(random: np.random.Generator, size_wh: tuple[int, int]) -> Array:
    """An RGB view, as floats of 8-bit levels."""
    width, height = size_wh
    view = np.full((height, width, 3), ZENITH, np.float32)
    view = blend(view, HAZE, np.linspace(0, 1.1, height, dtype=np.float32)[:, None])
    clouds = cv2.resize(texture(random, (width // 2, height), 70, 30, 14, 6), size_wh)
    view = blend(view, CLOUD, np.clip(clouds * 0.5 - 0.15, 0, 0.9))
    view = blend(view, FAR_HILLS, _ground_share(random, size_wh, 0.76, 200, 70, 25))
    trees = np.multiply.outer(1 + 0.2 * texture(random, size_wh, 14, 7, 3), TREES)
    return blend(view, trees, _ground_share(random, size_wh, 0.85, 60, 18, 7, 3))


def blend(under: Array, over: ArrayLike, share: Array) -> Array:
    share = share[..., None] if under.ndim == 3 else share
    blended: Array = under + share * (np.asarray(over, np.float32) - under)
    return blended


def texture(random: np.random.Generator, size_wh: tuple[int, int], *grains_px: float) -> Array:
    """Smooth noise of unit spread. Each grain, from coarse to fine, counts less than the last."""
    width, height = size_wh
    total = np.zeros((height, width), np.float32)
    for octave, grain in enumerate(grains_px):
        cells = random.standard_normal((int(height / grain) + 2, int(width / grain) + 2), "f")
        total += cv2.resize(cells, size_wh, interpolation=cv2.INTER_CUBIC) * 0.55**octave
    normalised: Array = (total - total.mean()) / total.std()
    return normalised


def _ground_share(
    random: np.random.Generator, size_wh: tuple[int, int], horizon: float, *grains_px: float
) -> Array:
    """1 below a hilly skyline at `horizon` of the height, 0 above, and soft at the edge."""
    width, height = size_wh
    skyline = height * (horizon + 0.025 * texture(random, (width, 1), *grains_px))
    share: Array = np.clip((np.arange(height)[:, None] - skyline) / 2 + 0.5, 0, 1)
    return share.astype(np.float32)
