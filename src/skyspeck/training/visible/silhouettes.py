"""Lifts targets off a plain sky, to measure their extent and to paste them elsewhere."""

from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array

PLAIN_SKY_LEVELS = 8.0
"""How far, in grey levels, the surroundings may stray from an even slope."""
LEAST_CONTRAST_LEVELS = 14.0


class Silhouette(NamedTuple):
    layer: Array
    """RGB already multiplied by the opacity, then the opacity from 0 to 1."""
    corner_xy: Array
    """Where the layer lies in its picture."""
    extent_xyxy: Array
    """What the target really covers, in the picture."""
    contrast: float


def find_silhouette(pixels: Array, xyxy: Array) -> Silhouette | None:
    """None unless the box stands clear against a plain background."""
    margin = 3 + int(0.06 * max(xyxy[2:] - xyxy[:2]))
    left, top = np.floor(xyxy[:2]).astype(int) - margin
    right, bottom = np.ceil(xyxy[2:]).astype(int) + margin
    if min(left, top) < 0 or right > pixels.shape[1] or bottom > pixels.shape[0]:
        return None
    patch = pixels[top:bottom, left:right].astype(np.float32)
    rim = np.ones(patch.shape[:2], bool)
    rim[2:-2, 2:-2] = False
    rows, columns = np.indices(rim.shape, np.float32)
    slope = np.stack([rows, columns, np.ones_like(rows)], -1)
    sky = slope @ np.linalg.lstsq(slope[rim], patch[rim])[0]
    difference = np.abs(patch - sky).max(-1)
    noise, contrast = float(np.percentile(difference[rim], 98)), float(difference.max())
    if noise > PLAIN_SKY_LEVELS or contrast < max(LEAST_CONTRAST_LEVELS, 4 * noise):
        return None

    x, y, width, height = cv2.boundingRect((difference > noise + 0.2 * contrast).astype(np.uint8))
    opacity = np.clip((difference - noise - 1) / (0.4 * contrast), 0, 1)[..., None]
    colour = np.clip(patch - (1 - opacity) * sky, 0, 255 * opacity)
    corner = np.array([left, top])
    extent = np.array([x, y, x + width, y + height], np.float32) + np.tile(corner, 2)
    return Silhouette(np.dstack([colour, opacity]).astype(np.float32), corner, extent, contrast)
