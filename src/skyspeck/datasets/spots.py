"""Where the object in a label really is. Labels of specks are loose, or just centre points."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array

LEAST_PEAK_OVER_CLUTTER = 1.5
LOWEST_EDGE, HIGHEST_EDGE, EDGE_OVER_CLUTTER = 0.3, 0.7, 2
"""An object ends where its contrast falls to twice the clutter, within these shares of its peak."""


class Spot(NamedTuple):
    x: float
    """The centre, where pixel 0 is centred on 0."""
    y: float
    width: float
    height: float
    sign: float
    """1 if it is brighter than its surround, -1 if darker."""
    certain: bool
    """False if it cannot be made out, so that nothing near it should be taught either way."""


def vote_sign(frames_and_boxes: Iterable[tuple[Array, Array]]) -> float:
    """1 if the labelled objects are mostly bright, and -1 if dark. One frame alone can mislead."""
    votes = 0.0
    for grey, boxes in frames_and_boxes:
        for box in boxes:
            contrast, _, _, _ = _contrast(grey, box)
            favoured = contrast * _centre_weights(contrast.shape)
            votes += np.sign(favoured.max() + favoured.min())
    return -1.0 if votes < 0 else 1.0


def measure_spot(grey: Array, xyxy: Array, sign: float) -> Spot:
    """The connected patch of contrast that is nearest the box's centre."""
    contrast, clutter, left, top = _contrast(grey, xyxy)
    contrast *= sign
    peak_at = np.argmax(contrast * _centre_weights(contrast.shape))
    peak = contrast.flat[peak_at]
    if peak <= LEAST_PEAK_OVER_CLUTTER * clutter:
        x, y = (xyxy[:2] + xyxy[2:] - 1) / 2
        width, height = xyxy[2:] - xyxy[:2]
        return Spot(x, y, width, height, sign, certain=False)
    edge = max(LOWEST_EDGE * peak, min(EDGE_OVER_CLUTTER * clutter, HIGHEST_EDGE * peak))
    mask = (contrast >= edge).astype(np.uint8)
    # A large drone's rotors and body can be separate patches.
    joined = cv2.dilate(mask, np.ones((1 + max(mask.shape) // 10,) * 2, np.uint8))
    _, parts = cv2.connectedComponents(joined)
    x, y, width, height = cv2.boundingRect(mask * (parts == parts.flat[peak_at]))
    return Spot(left + x + (width - 1) / 2, top + y + (height - 1) / 2, width, height, sign, True)


def _contrast(grey: Array, xyxy: Array) -> tuple[Array, float, int, int]:
    """The box's pixels less the level of its rim, the rim's spread, and the box's corner."""
    left, top = np.floor(xyxy[:2]).astype(int)
    right, bottom = np.ceil(xyxy[2:]).astype(int)
    around = grey[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1].astype(np.float32)
    rim = np.concatenate([around[0], around[-1], around[:, 0], around[:, -1]])
    level = np.median(rim)
    inside = grey[top:bottom, left:right].astype(np.float32) - level
    return inside, float(np.abs(rim - level).mean()), left, top


def _centre_weights(shape: tuple[int, ...]) -> Array:
    down, across = (np.exp(-2 * np.linspace(-1, 1, length) ** 2) for length in shape)
    return np.outer(down, across)
