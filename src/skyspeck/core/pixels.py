"""Any picture as the two forms that detectors take: grey at full depth, or RGB in 8 bits."""

import cv2
import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array

MAX_PIXELS = 160_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 1_000_000} megapixels"
NO_DATA_LEVELS, LARGEST_LEVEL = (-9999, -32767, -32768), 1e30
"""Mapping software marks what was not measured with a level far from all others."""
BAR_SAMPLES = 48
NARROWEST_BAR = 4
BAR_TOLERANCE = 0.1
"""How uneven compression leaves a bar, as a share of its contrast with the picture."""
MOST_LIT_IN_BAR = 0.4
"""This share of a bar may differ from it, since a bar may carry a caption."""
LARGEST_THERMAL_PIXELS = 1280 * 1024
SMALLEST_SCREEN_PIXELS, LARGEST_SCREEN_PIXELS = 1280 * 720, 4096 * 2160
REPRODUCIBLE_X264 = {"x264-params": "cpu-independent=1"}
"""Without these options x264's AVX-512 code reads memory that was never set, and runs differ."""
WIDE_ASPECT = 1.7
MOST_FINE_DETAIL = 0.006
MOST_GRAIN = 0.2
MAD_PER_SIGMA = 0.6745
"""The median absolute deviation of a normal distribution, in standard deviations."""


def check_size(name: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width}×{height} px is {TOO_LARGE}")


def as_grey(pixels: Array) -> Array:
    """The picture as a 2-D array of uint8, uint16 or float32."""
    pixels = _plain(pixels)
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def as_rgb(pixels: Array) -> Array:
    """The picture as 8-bit RGB. A deeper one is stretched over the levels that it uses."""
    pixels = _plain(pixels)
    if pixels.dtype != np.uint8:
        pixels = stretch(pixels, *used_levels(pixels))
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def used_levels(pixels: Array) -> tuple[float, float]:
    """The darkest and brightest level, less outliers such as a dead pixel."""
    low, high = np.percentile(pixels[::4, ::4], (0.5, 99.5))
    # A small target lies outside the percentiles, so leave room for it.
    room = (high - low) / 2 or np.inf
    return float(max(pixels.min(), low - room)), float(min(pixels.max(), high + room))


def noise_of(pixels: Array, step: int = 3) -> float:
    """The noise's sigma, from the median finest diagonal detail (Donoho and Johnstone, 1994)."""
    plane = pixels[..., 1] if pixels.ndim == 3 else pixels
    down = plane[:-1:step].astype(np.float32) - plane[1::step]
    detail = down[:, :-1:step] - down[:, 1::step]
    return float(np.median(np.abs(detail))) / (2 * MAD_PER_SIGMA) if detail.size else 0.0


def stretch(pixels: Array, low: float, high: float) -> Array:
    """The picture in 8 bits, with `low` black and `high` white."""
    scaled = pixels.astype(np.float32)
    scaled -= low
    scaled *= 255 / (high - low or 1)
    scaled += 0.5
    levels: Array = np.clip(scaled, 0, 255, out=scaled).astype(np.uint8)
    return levels


def shrunk(pixels: Array, scale: int) -> Array:
    """The mean of each whole block of `scale` × `scale`."""
    if scale == 1:
        return pixels
    if scale > 2 and scale % 2 == 0:  # OpenCV halves ten times as quickly.
        return shrunk(shrunk(pixels, 2), scale // 2)
    height, width = (side // scale for side in pixels.shape[:2])
    blocks = pixels[: height * scale, : width * scale]
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_AREA)


def window_of(crop: str | None, pixels: Array) -> tuple[slice, slice]:
    """The rows and columns that a `crop` setting keeps."""
    height, width = pixels.shape[:2]
    named = {
        None: (0, 0, width, height),
        "left": (0, 0, width // 2, height),
        "right": (width // 2, 0, width - width // 2, height),
        "top": (0, 0, width, height // 2),
        "bottom": (0, height // 2, width, height - height // 2),
    }
    x, y, across, down = named.get(crop) or map(int, str(crop).split(","))
    if x + across > width or y + down > height:
        raise InputError(f"the crop {crop} (x,y,w,h) goes beyond the {width}×{height} px picture")
    return slice(y, y + down), slice(x, x + across)


def values_at(picture: Array, xy: Array) -> Array:
    """The value of the pixel at each point, or of the nearest pixel for a point outside."""
    x, y = np.clip(xy, 0, np.subtract(picture.shape[1::-1], 1)).astype(int).T
    values: Array = picture[y, x]
    return values


def within_bars(grey: Array) -> tuple[slice, slice]:
    """The rows and columns of the picture itself, where a recorder has framed it with bars."""
    row_step, column_step = (max(side // BAR_SAMPLES, 1) for side in grey.shape)
    return _between_bars(grey[:, ::column_step]), _between_bars(grey[::row_step].T)


def is_enlarged(grey: Array, leeway: float = 1) -> bool:
    """Whether it fills a screen, yet lacks the fine detail and grain of a camera of that size.

    It goes by the share of the picture, so that sharp captions count for little.
    """
    aspect = max(grey.shape) / min(grey.shape)
    least = SMALLEST_SCREEN_PIXELS if aspect > WIDE_ASPECT else LARGEST_THERMAL_PIXELS + 1
    if grey.dtype != np.uint8 or aspect > 2.5 or not least <= grey.size <= LARGEST_SCREEN_PIXELS:
        return False
    inside = grey[within_bars(grey)]
    return any(
        _turning_share(lines, 3, 8) < leeway * MOST_FINE_DETAIL
        and _turning_share(lines, 2, 0) < MOST_GRAIN
        for lines in (inside[::16], inside.T[::16])
    )


def _turning_share(lines: Array, run: int, levels: int) -> float:
    """The share of short runs of pixels that both rise and fall. Enlarged pictures have few."""
    steps = np.diff(lines.astype(np.int16))
    runs = steps[:, : steps.shape[1] // run * run].reshape(-1, run)
    return float((np.abs(runs).sum(axis=1) - np.abs(runs.sum(axis=1)) > levels).mean())


def _between_bars(lines: Array) -> slice:
    """The lines between bars: a matching pair with a straight edge, unlike a black sky."""
    distance = np.abs(lines - np.float32(lines[0, 0]))
    lit = (distance > BAR_TOLERANCE * np.percentile(distance, 90)).mean(axis=1)
    lit = np.maximum(lit, lit[::-1])
    width = int((lit > MOST_LIT_IN_BAR * lit.max()).argmax())
    is_straight = lit[width : width + 3].max() >= max(0.95 * lit.max(), 0.4)
    is_bar = is_straight and NARROWEST_BAR <= width <= 0.4 * len(lines)
    return slice(width, len(lines) - width) if is_bar else slice(0, len(lines))


def _plain(pixels: Array) -> Array:
    """The picture made contiguous and finite, without alpha, in a type that OpenCV takes."""
    if not pixels.size or pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,):
        raise InputError(f"a frame is height × width, or that × 3, but has shape {pixels.shape}")
    if pixels.ndim == 3:
        pixels = pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., :3]
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    marks = NO_DATA_LEVELS if pixels.dtype.kind == "f" else ()
    pixels = np.ascontiguousarray(pixels, np.float32)
    known = (pixels > -LARGEST_LEVEL) & (pixels < LARGEST_LEVEL) & ~np.isin(pixels, marks)
    if known.all():
        return pixels
    return np.where(known, pixels, np.median(pixels[known]) if known.any() else np.float32(0))


def square_around(
    pixels: Array, x: float, y: float, span: float, side: int, interpolation: int
) -> Array:
    """A square of `span` pixels about this centre, resampled to `side`. Edges are repeated."""
    step = span / side
    corner = (1 - side) / 2 * step - 0.5
    to_picture = np.array([[step, 0, x + corner], [0, step, y + corner]])
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_picture, (side, side), None, flags, cv2.BORDER_REPLICATE)
