"""Whether a picture's colours are a scene's own, a thermal camera's palette, or none."""

import cv2
import numpy as np

from skyspeck.core.frames import Array

DARKEST_LIT, BRIGHTEST_NIGHT = 48, 128
VIVID = 0.6
GARISH = 150
"""The levels between a colour's strongest and weakest channel, which few skies exceed."""
HUE_STEP = 8
BRIGHTNESS_STEP, LAMPS_DEVIATION = 4, 4
BLOCKS_A_SIDE, FEWEST_BLOCKS = 10, 25
DARKEST, BRIGHTEST = 16, 235
"""Beyond these levels a colour camera shows no hue either."""
NEUTRAL_SHARE, NEUTRAL_CHROMA, NEUTRAL_SPAN = 0.7, 0.9, 80
FAINTEST_TINT, STRONGEST_TINT, UNEVEN_TINT = 2.5, 16, 1.0
TINTED_SPAN, WIDE_SPAN = 60, 150
"""Chroma is in levels of Cr or Cb, and a span in levels of brightness."""


def is_grey(rgb: Array) -> bool:
    """Whether it is grey, but for an even tint or a logo. Even a dull day's hues vary more."""
    tints = (rgb[..., ::2].astype(int) - rgb[..., 1:2]).reshape(-1, 2)
    usual = np.median(tints, axis=0)
    return bool(np.abs(usual).max() <= 6 and np.percentile(np.abs(tints - usual), 95) <= 2)


def is_stained_grey(rgb: Array) -> bool:
    """Whether it is grey under a coloured bar or inset, analogue chroma noise, or a tint.

    An overcast sky has as little colour, but does not keep to one hue from dark to bright.
    """
    if min(rgb.shape[:2]) < BLOCKS_A_SIDE:
        return False
    blocks = _blocks(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    means = blocks.mean(axis=1)  # Noise cancels, and a scene's colours do not.
    brightness, chroma = means[:, 0], means[:, 1:] - 128
    exposed = (brightness > DARKEST) & (brightness < BRIGHTEST)
    neutral = exposed & (np.abs(chroma).max(axis=1) <= NEUTRAL_CHROMA)
    if neutral.sum() >= max(NEUTRAL_SHARE * exposed.sum(), FEWEST_BLOCKS):
        return _span(blocks[neutral, :, 0]) >= NEUTRAL_SPAN
    unclipped = exposed & ((_blocks(rgb).max(axis=2) >= 250).mean(axis=1) < 0.1)
    span = _span(blocks[..., 0])
    if unclipped.sum() < FEWEST_BLOCKS or span < TINTED_SPAN:
        return False
    return _is_tint(brightness[unclipped], chroma[unclipped], may_tint_black=span >= WIDE_SPAN)


def _blocks(pixels: Array) -> Array:
    """The colours in each cell of a grid."""
    height, width = (side // BLOCKS_A_SIDE for side in pixels.shape[:2])
    whole = pixels[: height * BLOCKS_A_SIDE, : width * BLOCKS_A_SIDE]
    grid = whole.reshape(BLOCKS_A_SIDE, height, BLOCKS_A_SIDE, width, 3)
    return grid.swapaxes(1, 2).reshape(-1, height * width, 3)


def _is_tint(brightness: Array, chroma: Array, *, may_tint_black: bool) -> bool:
    """Whether the colour is faint, and what each channel's own gain and gamma make of grey.

    Over a narrow span, a sky's colour follows its brightness too, but does not lead to black.
    """
    offset = np.full_like(brightness, may_tint_black)
    curve = np.column_stack([brightness, brightness * np.log(brightness), offset])
    uneven = np.abs(chroma - curve @ np.linalg.lstsq(curve, chroma)[0]).max(axis=1)
    strength = np.abs(np.median(chroma, axis=0)).max()
    most, nearly_all = np.percentile(uneven, (90, 98))
    if not may_tint_black and (strength < FAINTEST_TINT or nearly_all > 1.4 * UNEVEN_TINT):
        return False  # A dull day has as faint a colour.
    return bool(strength <= STRONGEST_TINT and most <= UNEVEN_TINT)


def is_plain(rgb: Array) -> bool:
    """Whether it has too little contrast for a lack of colour to say anything of the camera."""
    return _span(rgb[..., 1]) < NEUTRAL_SPAN


def is_false_colour(rgb: Array) -> bool:
    hue, saturation, value = cv2.split(cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2HSV))
    lit = value > DARKEST_LIT
    if not lit.any():
        return False
    hue, saturation = hue[lit], saturation[lit]
    if _is_garish(hue, saturation * value[lit]) or is_red_hot(rgb):
        return True
    warm = (hue < 65) | (hue > 345)
    span, deviation = toning(rgb[lit])
    # Street lamps are as orange as a palette, but dimmer, or not of one colour at each brightness.
    is_dim = np.percentile(value[lit], 95) < BRIGHTEST_NIGHT
    if warm.mean() > 0.8 and (is_dim or np.median(deviation) > LAMPS_DEVIATION):
        return False
    # Most palettes are vivid nearly everywhere, which in nature only a blue sky is.
    sky = (hue > 190) & (hue < 235) & (saturation < 0.9)
    if ((saturation > VIVID) & ~sky).mean() > 0.6:
        return True
    is_sepia = (warm & (saturation > 0.15)).mean() > 0.8
    return bool(is_sepia and span > 100 and np.percentile(deviation, 98) < 8)


def is_red_hot(rgb: Array) -> bool:
    """Whether it is pure grey but for red hot spots, as no sky is unless it is burnt out."""
    red, green, blue = rgb.reshape(-1, 3).T.astype(int)
    lit = np.maximum(red, blue) > DARKEST_LIT
    pure = lit & (red == green) & (green == blue) & (red < 200)
    hot = lit & (red > green) & (blue < (1 - VIVID) * red) & (blue < green + (red - green) / 4)
    return bool(pure.sum() > 0.4 * lit.sum() and hot.any())


def _is_garish(hue: Array, chroma: Array) -> bool:
    """Whether it has many strong hues, as even a bluish palette does. A sky keeps to blue."""
    garish, coloured = hue[chroma > GARISH], np.count_nonzero(chroma > 12)
    counts = np.bincount((garish // HUE_STEP).astype(int))
    hues = HUE_STEP * np.flatnonzero(counts > 0.003 * len(hue))
    leaves_sky = ((hues < 176) | (hues >= 232)).any()
    return bool(len(garish) > 0.08 * coloured and len(hues) >= 4 and leaves_sky)


def toning(colours: Array) -> tuple[float, Array]:
    """The span of brightness, and how far each colour is from the usual one of its brightness."""
    brightness, *chroma = cv2.cvtColor(colours[None], cv2.COLOR_RGB2YCrCb)[0].T
    step = brightness // BRIGHTNESS_STEP
    counts = np.bincount(step)[step]
    deviation = np.hypot(*(part - np.bincount(step, part)[step] / counts for part in chroma))
    return _span(brightness), deviation


def _span(brightness: Array) -> float:
    darkest, brightest = np.percentile(brightness, (2, 98))
    return float(brightest - darkest)
