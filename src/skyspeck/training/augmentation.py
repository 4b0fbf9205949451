"""Changes of weather, colour and sharpness that leave the boxes where they are."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array
from skyspeck.simulation.weather import WEATHERS, through_jpeg

MILDEST = 0.1
LEVELS = np.arange(256, dtype=np.float32)
LUMA = np.array([0.299, 0.587, 0.114])
HSV_GAINS = np.array([0.015, 0.7, 0.4])


def any_weather(random: Generator, share: float, worst: float) -> Callable[[Array], Array]:
    """One weather for `share` of the draws, up to the severity `worst`; else a clear day."""
    if random.random() >= share:
        return lambda pixels: pixels
    effect = list(WEATHERS.values())[random.integers(len(WEATHERS))]
    wind, severity = random.choice([1, -1]), random.uniform(MILDEST, worst)
    return lambda pixels: effect(pixels[:, ::wind], severity, random)[:, ::wind].copy()


def jitter_hsv(pixels: Array, random: np.random.Generator) -> Array:
    """The paper's: a random gain each on hue, saturation and value."""
    scaled = LEVELS[:, None] * (1 + random.uniform(-1, 1, 3) * HSV_GAINS)
    scaled[:, 0] %= 180
    table = scaled.clip(0, 255).astype(np.uint8)[None]
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


def vary_camera(pixels: Array, random: np.random.Generator) -> Array:
    """Shows it as another camera might: in night mode, or of other exposure or sharpness."""
    saturation = 0.0 if random.random() < 0.07 else random.uniform(0.6, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) * LUMA
    if random.random() < 0.12:
        mixing = random.permutation(mixing)
    gains = np.exp(random.normal(0, 0.16) + random.normal(0, 0.035 if saturation else 0, 3))
    haze = random.uniform(0, 0.3) if random.random() < 0.25 else 0.0
    toned = 255 * (LEVELS[:, None] / 255) ** np.exp(random.normal(0, 0.2)) * gains
    table = (toned * (1 - haze) + 150 * haze).clip(0, 255).round().astype(np.uint8)[None]
    pixels = cv2.LUT(cv2.transform(pixels, mixing), table)

    if (focus := random.random()) < 0.2:
        blurred = cv2.GaussianBlur(pixels, (5, 5), random.uniform(0.4, 0.9))
        pixels = blurred if focus < 0.12 else cv2.addWeighted(pixels, 1.8, blurred, -0.8, 0)
    if random.random() < 0.12:
        noise = random.normal(0, random.uniform(1, 5), (*pixels.shape[:2], 1))
        pixels = (pixels + noise).clip(0, 255).astype(np.uint8)
    if random.random() < 0.2:
        pixels = through_jpeg(pixels, int(random.integers(45, 90)))
    return pixels
