"""False colour as a grey in which a target stands out, whatever the palette."""

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.prepare.colouring import is_false_colour, is_grey, is_red_hot, toning
from skyspeck.prepare.palettes import MOST_ASTRAY, rainbow_levels, rainbow_of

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


class HeatReader:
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
