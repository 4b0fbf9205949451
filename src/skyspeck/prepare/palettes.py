"""False colour as a grey in which a target stands out, whatever the palette."""

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.prepare.colouring import DARKEST_LIT, is_false_colour, is_grey, is_red_hot, toning

RAINBOWS = cv2.COLORMAP_JET, cv2.COLORMAP_TURBO
LEAST_COOL_SHARE = 0.02
MOST_DEVIATION = 24
"""How far compression may take a colour from its palette, in 8-bit levels."""
STEP = 4
FAINTEST_RED = 16
"""More red than compression leaves in a grey picture, in 8-bit levels."""
CHECKED_EVERY = 8
CHECKS_REMEMBERED = 4
SAMPLES_A_SIDE = 48
LEAST_TONED_SPAN = 50
SURROUNDINGS_STEP = 8
BRIGHTNESS_AND_HUE = np.array(
    [[0.299, 0.587, 0.114], [0.25, -0.21, -0.04], [-0.085, -0.165, 0.25]], np.float32
)
"""Hue counts for half, since video keeps it less well."""


Decoding: TypeAlias = Callable[[Array, Array], Array]
"""A function from a picture's RGB and its brightness to the grey that is searched."""


def rainbow_of(rgb: Array) -> int | None:
    """Which of `RAINBOWS` it was painted in, if any."""
    sample = rgb[:: max(len(rgb) // 16, 1), :: max(rgb.shape[1] // 16, 1)].reshape(-1, 3)
    lit = sample[sample.max(axis=1) > DARKEST_LIT]
    if not len(lit):
        return None
    # Reds and yellows alone may be a fire palette, whose brightness already rises with heat.
    if (lit.argmax(axis=1) != 0).mean() < LEAST_COOL_SHARE:
        return None
    misfit, rainbow = min((_misfit(lit, rainbow), rainbow) for rainbow in RAINBOWS)
    return rainbow if misfit <= MOST_DEVIATION else None


def rainbow_levels(rgb: Array, rainbow: int) -> Array:
    """The grey picture to which this rainbow palette was applied."""
    red, green, blue = np.moveaxis(rgb // STEP, -1, 0)
    levels: Array = _table(rainbow)[red, green, blue]
    return levels


def _misfit(colours: Array, rainbow: int) -> float:
    """How far colours lie from a palette. The worst count half, as video blurs rough ground."""
    most, nearly_all = np.percentile(_nearest(colours, rainbow)[1], (70, 90))
    return float(max(most, nearly_all / 2))


@cache
def _table(rainbow: int) -> Array:
    """A look-up table from each colour to its level in the palette."""
    side = 256 // STEP
    colours = np.moveaxis(np.indices((side,) * 3, np.uint8), 0, -1) * STEP + STEP // 2
    parts = [_nearest(part.reshape(-1, 3), rainbow) for part in colours]
    level, distance = np.stack(parts, axis=1).reshape(2, side, side, side)
    # Video keeps a speck's brightness but not its hue, which leaves it off the palette.
    table: Array = np.minimum(level + np.maximum(distance - MOST_DEVIATION, 0), 255).astype(
        np.uint8
    )
    return table


def _nearest(colours: Array, rainbow: int) -> tuple[Array, Array]:
    """Each colour's place in the palette, and its distance from there."""
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), rainbow).reshape(-1, 3)[:, ::-1]
    palette = palette.astype(np.float32)
    place = (colours @ palette.T - (palette**2).sum(axis=1) / 2).argmax(axis=1)
    return place, np.linalg.norm(colours - palette[place], axis=1)


class PaletteDecoder:
    """Turns one recording's false colour into grey.

    A change of decoding looks like a cut, so the present one is kept while any recent check favours
    it.
    """

    def __init__(self) -> None:
        self._frames = 0
        self._favoured: deque[Decoding] = deque(maxlen=CHECKS_REMEMBERED)
        self._decoding: Decoding = _brightness

    def levels(self, rgb: Array, brightness: Array) -> Array:
        if rgb.dtype != np.uint8:
            return brightness
        if self._frames % CHECKED_EVERY == 0:
            self._favoured.append(_decoding_for(rgb))
            if self._decoding not in self._favoured:
                self._decoding = self._favoured[-1]
        self._frames += 1
        return self._decoding(rgb, brightness)


def _decoding_for(rgb: Array) -> Decoding:
    down, across = (max(side // SAMPLES_A_SIDE, 1) for side in rgb.shape[:2])
    sample = rgb[::down, ::across]
    if is_grey(sample) or is_red_hot(sample):
        return _red_lifted
    if (rainbow := rainbow_of(rgb)) is not None:
        return _of_rainbow(rainbow)
    # In ironbow and its like each brightness has one colour, so brightness alone says all.
    span, deviation = toning(sample.reshape(-1, 3))
    is_toned = span > LEAST_TONED_SPAN and np.percentile(deviation, 95) < MOST_DEVIATION
    return _contrast if not is_toned and is_false_colour(sample) else _brightness


def _brightness(_rgb: Array, brightness: Array) -> Array:
    return brightness


@cache
def _of_rainbow(rainbow: int) -> Decoding:
    return lambda rgb, _: rainbow_levels(rgb, rainbow)


def _red_lifted(rgb: Array, brightness: Array) -> Array:
    """Brightens red, which is as dark as a cool sky though it means more heat than any grey."""
    redness = cv2.subtract(cv2.extractChannel(rgb, 0), cv2.extractChannel(rgb, 1))
    return cv2.add(brightness, redness) if redness.max() > FAINTEST_RED else brightness


def _contrast(rgb: Array, _: Array) -> Array:
    """Each colour's distance from its surroundings, plus a dim copy of those to show the scene."""
    coarse = cv2.medianBlur(np.ascontiguousarray(rgb[::SURROUNDINGS_STEP, ::SURROUNDINGS_STEP]), 5)
    surroundings = cv2.resize(coarse, rgb.shape[1::-1])
    apart = cv2.transform(cv2.subtract(rgb, surroundings, dtype=cv2.CV_32F), BRIGHTNESS_AND_HUE)
    distance = cv2.sqrt(cv2.transform(apart * apart, np.ones((1, 3), np.float32)))
    scene = cv2.cvtColor(surroundings, cv2.COLOR_RGB2GRAY)
    return cv2.addWeighted(distance, 1, scene, 0.4, 0, dtype=cv2.CV_8U)
