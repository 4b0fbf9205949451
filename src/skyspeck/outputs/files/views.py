"""A frame, or a part of it, made fit for the eye."""

import base64

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_rgb, stretch, used_levels

SMALLEST_CLOSE_UP_PX = 24
FEWEST_8_BIT_LEVELS = 48
"""A close-up is stretched no further than this, or it would show only compression."""


class Exposure:
    """Shows a deep sequence in 8 bits, following its levels slowly so that it does not flicker."""

    def __init__(self) -> None:
        self._levels: Array | None = None

    def show(self, pixels: Array) -> Array:
        if pixels.dtype == np.uint8:
            return as_rgb(pixels)
        now = np.array(used_levels(pixels))
        if self._levels is None or np.abs(now - self._levels).max() > np.ptp(now) / 2:
            # Follow a shutter's step at once, or the picture would be white for a while.
            self._levels = now
        self._levels += (now - self._levels) / 10
        return as_rgb(stretch(pixels, *self._levels.tolist()))


def close_up(pixels: Array, xyxy: Array, side: int) -> Array:
    """A square of RGB around a box, magnified without smoothing, and in grey with more contrast."""
    height, width = pixels.shape[:2]
    span = min(max(int(2 * max(xyxy[2:] - xyxy[:2])), SMALLEST_CLOSE_UP_PX), width, height)
    corner = np.round((xyxy[:2] + xyxy[2:] - span) / 2)
    left, top = np.clip(corner, 0, (width - span, height - span)).astype(int)
    part = pixels[top : top + span, left : left + span]
    if part.ndim == 2:
        low, high = float(part.min()), float(part.max())
        room = max(FEWEST_8_BIT_LEVELS - (high - low), 0) / 2 if part.dtype == np.uint8 else 0
        part = stretch(part, low - room, high + room)
    return resized(as_rgb(part), (side, side))


def resized(pixels: Array, size_wh: tuple[int, int]) -> Array:
    """Shrinking averages; enlarging keeps each pixel a square, as the sensor saw it."""
    shrinks = size_wh[0] < pixels.shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_NEAREST_EXACT
    return cv2.resize(pixels, size_wh, interpolation=how)


def scaled_size(pixels: Array, scale: float) -> tuple[int, int]:
    return max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1)


def jpeg(rgb: Array, quality: int) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
