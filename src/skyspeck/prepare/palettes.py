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
MOST_ASTRAY = 24
"""In 8-bit levels: how far coding may take a colour from its palette."""
STEP = 4
FAINTEST_RED = 16
"""In 8-bit levels: more than coding leaves in a grey picture."""
CHECKED_EVERY = 8
CHECKS_REMEMBERED = 4
SAMPLES_A_SIDE = 48
TELLING_SPAN = 50
SURROUNDINGS_STEP = 8
BRIGHTNESS_AND_HUE = np.array(
    [[0.299, 0.587, 0.114], [0.25, -0.21, -0.04], [-0.085, -0.165, 0.25]], np.float32
)
"""Hue counts for half, since video keeps it less well."""


Reading: TypeAlias = Callable[[Array, Array], Array]
"""From a picture's RGB and its brightness to the grey that is searched."""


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


class PaletteDecoder:
    """For one recording. A change of reading looks like a cut, so a borderline one is kept."""

    def __init__(self) -> None:
        self._frames = 0
        self._suited: deque[Reading] = deque(maxlen=CHECKS_REMEMBERED)
        self._reading: Reading = _brightness

    def levels(self, rgb: Array, brightness: Array) -> Array:
        if rgb.dtype != np.uint8:
            return brightness
        if self._frames % CHECKED_EVERY == 0:
            self._suited.append(_reading_for(rgb))
            if self._reading not in self._suited:
                self._reading = self._suited[-1]
        self._frames += 1
        return self._reading(rgb, brightness)


def _reading_for(rgb: Array) -> Reading:
    down, across = (max(side // SAMPLES_A_SIDE, 1) for side in rgb.shape[:2])
    sample = rgb[::down, ::across]
    if is_grey(sample) or is_red_hot(sample):
        return _red_lifted
    if (rainbow := rainbow_of(rgb)) is not None:
        return _of_rainbow(rainbow)
    # In ironbow and its like each brightness has one colour, so brightness alone says all.
    span, astray = toning(sample.reshape(-1, 3))
    is_toned = span > TELLING_SPAN and np.percentile(astray, 95) < MOST_ASTRAY
    return _contrast if not is_toned and is_false_colour(sample) else _brightness


def _brightness(_rgb: Array, brightness: Array) -> Array:
    return brightness


@cache
def _of_rainbow(rainbow: int) -> Reading:
    return lambda rgb, _: rainbow_levels(rgb, rainbow)


def _red_lifted(rgb: Array, brightness: Array) -> Array:
    """Red is as dark as a cool sky, though it stands for more heat than any grey."""
    redness = cv2.subtract(cv2.extractChannel(rgb, 0), cv2.extractChannel(rgb, 1))
    return cv2.add(brightness, redness) if redness.max() > FAINTEST_RED else brightness


def _contrast(rgb: Array, _: Array) -> Array:
    """How far each colour is from its surroundings', over a dim copy of those for the scene."""
    coarse = cv2.medianBlur(np.ascontiguousarray(rgb[::SURROUNDINGS_STEP, ::SURROUNDINGS_STEP]), 5)
    surroundings = cv2.resize(coarse, rgb.shape[1::-1])
    apart = cv2.transform(cv2.subtract(rgb, surroundings, dtype=cv2.CV_32F), BRIGHTNESS_AND_HUE)
    distance = cv2.sqrt(cv2.transform(apart * apart, np.ones((1, 3), np.float32)))
    scene = cv2.cvtColor(surroundings, cv2.COLOR_RGB2GRAY)
    return cv2.addWeighted(distance, 1, scene, 0.4, 0, dtype=cv2.CV_8U)
