"""Simulated fog, rain, noise and compression, laid over real pictures. No target moves.

Each effect takes RGB, or grey of any depth, and gives the same shape and type. In a video, pass one
generator through all the frames: then streaks and noise change, and the fog holds still.
"""

from collections.abc import Callable
from typing import Literal, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.pixels import noise_of, stretch, used_levels

WeatherName: TypeAlias = Literal["fog", "rain", "noise", "compression"]
Effect: TypeAlias = Callable[[Array, float, Generator], Array]
"""A function from a picture and a severity, from 0 for none to 1 for the worst, to a new one."""

DEFAULT_SEVERITY = 0.5
FOG_CONTRAST, RAIN_CONTRAST = 0.1, 0.5
"""The share of contrast that is left at the worst."""
STREAKS_A_MEGAPIXEL = 5000
STREAK_PX = 8, 40
WIND = 0.2
"""How far a drop is blown sideways for each pixel that it falls."""
MOST_NOISE = 20 / 255
LEAST_SENSOR_NOISE = 0.5 / 255
"""The least noise, as a share of the range of levels. Compression often wipes a recording's own."""
JPEG_QUALITIES = 90, 5


def fog(pixels: Array, severity: float, random: Generator) -> Array:
    """The scene fades into the air, and the sensor's noise does not."""
    return _like(pixels, _veiled(pixels, FOG_CONTRAST**severity, random))


def rain(pixels: Array, severity: float, random: Generator) -> Array:
    """Streaks of near drops before the veil of far ones."""
    levels = _veiled(pixels, RAIN_CONTRAST**severity, random)
    cover = _streaks(pixels.shape[:2], severity, random)
    if pixels.ndim == 3:
        # A drop is a lens that shows the sky.
        return _like(pixels, levels + (1.15 * _air(pixels) - levels) * cover[..., None])
    return _like(pixels, levels + (_air(pixels) - levels) * cover)


def noise(pixels: Array, severity: float, random: Generator) -> Array:
    """White noise, as from a sensor at high gain."""
    darkest, brightest = _range(pixels)
    spread = severity * MOST_NOISE * (brightest - darkest)
    return _like(pixels, pixels + spread * random.standard_normal(pixels.shape, np.float32))


def compression(pixels: Array, severity: float, random: Generator) -> Array:
    """Compresses as JPEG. A deeper picture passes through 8 bits, as it would on a video link."""
    best, worst = JPEG_QUALITIES
    quality = round(best * (worst / best) ** severity)
    darkest, brightest = _range(pixels)
    decoded = through_jpeg(stretch(pixels, darkest, brightest), quality)
    return _like(pixels, darkest + decoded * np.float32((brightest - darkest) / 255))


WEATHERS: dict[WeatherName, Effect] = {
    "fog": fog,
    "rain": rain,
    "noise": noise,
    "compression": compression,
}


def weather(
    name: WeatherName, severity: float = DEFAULT_SEVERITY, seed: int = 0
) -> Callable[[Array], Array]:
    """A function that applies one weather to the frames of one recording, in their order."""
    if name not in WEATHERS:
        raise InputError(f"no weather is called {name!r}; choose from {', '.join(WEATHERS)}")
    if not 0 <= severity <= 1:
        raise InputError(f"a weather's severity is from 0 to 1, not {severity}")
    random = np.random.default_rng(seed)
    return lambda pixels: WEATHERS[name](pixels, severity, random) if severity else pixels


def through_jpeg(pixels: Array, quality: int) -> Array:
    """RGB or grey of 8 bits, stored and read again."""
    _, stored = cv2.imencode(".jpg", _reversed(pixels), (cv2.IMWRITE_JPEG_QUALITY, quality))
    return _reversed(np.asarray(cv2.imdecode(stored, cv2.IMREAD_UNCHANGED)))


def _veiled(pixels: Array, contrast: float, random: Generator) -> Array:
    """Koschmieder's law with everything at one distance, and the noise that it took put back."""
    lost_noise = _sensor_noise(pixels) * (1 - contrast**2) ** 0.5
    grain = lost_noise * random.standard_normal(pixels.shape[:2], np.float32)
    veil = (1 - contrast) * _air(pixels) + grain
    levels: Array = contrast * pixels.astype(np.float32)
    levels += veil[..., None] if pixels.ndim == 3 else veil
    return levels


def _air(pixels: Array) -> float:
    """Lit air is brighter than most of the scene; in the infrared it is about as warm."""
    sample = pixels[::4, ::4]
    return float(sample.mean() + (sample.std() if pixels.ndim == 3 else 0))


def _sensor_noise(pixels: Array) -> float:
    darkest, brightest = _range(pixels)
    return max(noise_of(pixels), LEAST_SENSOR_NOISE * (brightest - darkest))


def _streaks(shape: tuple[int, ...], severity: float, random: Generator) -> Array:
    """How much of each pixel the drops hide."""
    longest = STREAK_PX[1]
    field_wh = np.array(shape[::-1]) + longest
    count = random.poisson(severity * STREAKS_A_MEGAPIXEL * field_wh.prod() / 1e6)
    starts = random.uniform(0, field_wh, (count, 2)) - longest
    falls = random.uniform(*STREAK_PX, count)
    ends = starts + np.stack([falls * random.normal(WIND, 0.04, count), falls], 1)
    opacities = random.integers(50, 200, count).tolist()
    cover = np.zeros(shape, np.uint8)
    lines = np.stack([starts, ends], 1).astype(int).tolist()
    for (start, end), opacity in zip(lines, opacities, strict=True):
        cv2.line(cover, start, end, opacity, 1, cv2.LINE_AA)
    share: Array = cv2.GaussianBlur(cover, (3, 3), 0.6) / np.float32(255)
    return share


def _range(pixels: Array) -> tuple[float, float]:
    return (0.0, 255.0) if pixels.dtype == np.uint8 else used_levels(pixels)


def _reversed(pixels: Array) -> Array:
    """OpenCV's codecs take and give BGR."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels


def _like(pixels: Array, levels: Array) -> Array:
    if pixels.dtype.kind != "f":
        limits = np.iinfo(pixels.dtype)
        levels = levels.round().clip(limits.min, limits.max)
    return levels.astype(pixels.dtype)
