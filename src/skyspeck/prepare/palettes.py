"""Heat from a rainbow palette, whose brightness rises and falls again and so can hide a target."""

from functools import cache

import cv2
import numpy as np

from skyspeck.core.frames import Array

RAINBOWS = cv2.COLORMAP_JET, cv2.COLORMAP_TURBO
LEAST_COOL_SHARE = 0.02
MOST_ASTRAY = 24
"""In 8-bit levels: how far coding may take a colour from its palette."""
DARKEST_LIT = 48
STEP = 4


def rainbow_of(rgb: Array) -> int | None:
    """Which of `RAINBOWS` it was painted in, if any."""
    sample = rgb[:: max(len(rgb) // 16, 1), :: max(rgb.shape[1] // 16, 1)].reshape(-1, 3)
    lit = sample[sample.max(axis=1) > DARKEST_LIT]
    if not len(lit):
        return None
    # Reds and yellows alone may as well be a fire palette, and their brightness has no turn.
    if (lit.argmax(axis=1) != 0).mean() < LEAST_COOL_SHARE:
        return None
    misfit, rainbow = min((_misfit(lit, rainbow), rainbow) for rainbow in RAINBOWS)
    return rainbow if misfit <= MOST_ASTRAY else None


def rainbow_levels(rgb: Array, rainbow: int) -> Array:
    """The grey picture that was painted."""
    red, green, blue = np.moveaxis(rgb // STEP, -1, 0)
    levels: Array = _table(rainbow)[red, green, blue]
    return levels


def _misfit(colours: Array, rainbow: int) -> float:
    """Video blurs the hues of rough ground, so a part may lie twice as far astray."""
    most, nearly_all = np.percentile(_nearest(colours, rainbow)[1], (70, 90))
    return float(max(most, nearly_all / 2))


@cache
def _table(rainbow: int) -> Array:
    """The level of every colour."""
    side = 256 // STEP
    colours = np.moveaxis(np.indices((side,) * 3, np.uint8), 0, -1) * STEP + STEP // 2
    parts = [_nearest(part.reshape(-1, 3), rainbow) for part in colours]
    level, distance = np.stack(parts, axis=1).reshape(2, side, side, side)
    # Video keeps a speck's brightness but not its hue, which leaves it off the palette.
    table: Array = np.minimum(level + np.maximum(distance - MOST_ASTRAY, 0), 255).astype(np.uint8)
    return table


def _nearest(colours: Array, rainbow: int) -> tuple[Array, Array]:
    """Each colour's place in the palette, and its distance from there."""
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), rainbow).reshape(-1, 3)[:, ::-1]
    palette = palette.astype(np.float32)
    place = (colours @ palette.T - (palette**2).sum(axis=1) / 2).argmax(axis=1)
    return place, np.linalg.norm(colours - palette[place], axis=1)
