"""Targets cut from plain sky and pasted onto clutter, where real examples are scarce."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.training.visible.pictures import Picture
from skyspeck.training.visible.silhouettes import find_silhouette

LEAST_CONTRAST_LEVELS = 40.0
LEAST_VISIBLE_LEVELS = 27.0
"""A pasted target that changes the picture by less would teach the network to guess."""
MOST_CUTOUTS = 4000


class Cutout(NamedTuple):
    layer: Array
    xyxy: Array
    label: str

    @property
    def length(self) -> float:
        return float(max(self.xyxy[2:] - self.xyxy[:2]))


def cut_out(pictures: Iterable[Picture]) -> list[Cutout]:
    cutouts = []
    for picture in pictures:
        pixels = picture.pixels()
        for xyxy, label in zip(picture.boxes.xyxy, picture.boxes.label, strict=True):
            found = find_silhouette(pixels, xyxy)
            if found and found.contrast >= LEAST_CONTRAST_LEVELS:
                cutouts.append(Cutout(found.layer, xyxy - np.tile(found.corner_xy, 2), label))
        if len(cutouts) >= MOST_CUTOUTS:
            break
    return cutouts


def paste(
    tile: Array, cutout: Cutout, scale: float, avoid_xyxy: Array, random: np.random.Generator
) -> Array | None:
    """Draw the cutout somewhere on the tile and give its box, or None if it found no place."""
    layer, own_xyxy = _varied(cutout, scale, random)
    height, width = layer.shape[:2]
    if height > tile.shape[0] or width > tile.shape[1]:
        return None
    left = random.integers(tile.shape[1] - width + 1)
    top = random.integers(tile.shape[0] - height + 1)
    xyxy: Array = own_xyxy + np.array([left, top, left, top])
    if ((xyxy[:2] < avoid_xyxy[:, 2:] + 4) & (xyxy[2:] > avoid_xyxy[:, :2] - 4)).all(1).any():
        return None

    behind = tile[top : top + height, left : left + width]
    colour, opacity = layer[..., :3], layer[..., 3:]
    # Against the sky a white drone is exposed as grey; before trees or a wall it is bright.
    gain = random.uniform(1.0, 1.8) if random.random() < 0.5 else random.uniform(0.6, 1.1)
    change = np.minimum(colour * gain, 255 * opacity) - opacity * behind
    if np.abs(change).max(-1).sum() < LEAST_VISIBLE_LEVELS * opacity.sum():
        return None
    behind[:] = np.clip(behind + change + 0.5, 0, 255)
    return xyxy


def _varied(cutout: Cutout, scale: float, random: np.random.Generator) -> tuple[Array, Array]:
    height, width = cutout.layer.shape[:2]
    size_wh = np.maximum(np.array([width, height * random.uniform(0.85, 1.2)]) * scale, 2).round()
    shrinking = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    layer = cv2.resize(cutout.layer, size_wh.astype(int).tolist(), interpolation=shrinking)
    xyxy = cutout.xyxy * np.tile(size_wh / (width, height), 2)
    if random.random() < 0.5:
        layer, xyxy[[0, 2]] = cv2.flip(layer, 1), size_wh[0] - xyxy[[2, 0]]
    if random.random() < 0.4:
        turn = cv2.getRotationMatrix2D((size_wh / 2).tolist(), random.uniform(-12, 12), 1)
        layer = cv2.warpAffine(layer, turn, layer.shape[1::-1])
        # A drone does not fill its box's corners: turn the ellipse within.
        half = np.sqrt(turn[:, :2] ** 2 @ ((xyxy[2:] - xyxy[:2]) / 2) ** 2)
        centre = turn @ np.append((xyxy[:2] + xyxy[2:]) / 2, 1)
        xyxy = np.concatenate([centre - half, centre + half])
    if random.random() < 0.3:
        layer = cv2.GaussianBlur(layer, (3, 3), random.uniform(0.4, 0.8))
    return layer, xyxy
