"""Runs a network on a few regions of interest in one pass, by sewing their windows together."""

import cv2
import numpy as np

from skyspeck.core.detections import YOLO_CALIBRATION
from skyspeck.core.frames import Array
from skyspeck.visible.network import Boxes, Finder, joined, nothing

SIDE = 96
"""A window's side, as the network sees it. A target of over half this is shrunk to fit."""
MARGIN = 12
LIKE_SCALE = 1.6
"""A window that is shrunk so much more than a place needs does not show it well enough."""
WINDOWS_A_PASS = 12


class Windows:
    """The large network as the second stage, for a model that has no other."""

    def __init__(self, network: Finder) -> None:
        self._network = network

    def chances(self, picture: Array, places_xyxy: Array) -> Boxes:
        size_wh = picture.shape[1], picture.shape[0]
        boxes = run_on_rois(self._network, picture, windows_round(places_xyxy, size_wh))
        return boxes.scored(YOLO_CALIBRATION.chances(boxes.score))


def windows_round(places_xyxy: Array, size_wh: tuple[int, int]) -> Array:
    """The fewest squares in the frame that hold all the places with room to spare."""
    spacious = np.clip(places_xyxy + np.array([-1, -1, 1, 1]) * MARGIN, 0, size_wh * 2)
    sides = np.maximum(SIDE, 2 * (places_xyxy[:, 2:] - places_xyxy[:, :2]).max(1)).round()[:, None]
    corners = np.minimum((places_xyxy[:, :2] + places_xyxy[:, 2:] - sides) // 2, size_wh - sides)
    windows = np.tile(np.maximum(corners, 0), 2) + sides * (0, 0, 1, 1)
    kept: list[int] = []
    left = np.arange(len(windows))
    while len(left):
        first, left = left[0], left[1:]
        kept.append(first)
        is_held = ((spacious[left] - windows[first]) * (1, 1, -1, -1) >= 0).all(1)
        left = left[~is_held | (sides[first] > LIKE_SCALE * sides[left, 0])]
    return np.array(windows[kept], int)


def run_on_rois(network: Finder, picture: Array, windows_xyxy: Array) -> Boxes:
    """The boxes in these windows, in the picture's pixels and not yet merged."""
    found = [nothing(network)]
    for first in range(0, len(windows_xyxy), WINDOWS_A_PASS):
        windows = windows_xyxy[first : first + WINDOWS_A_PASS]
        boxes = network.run(np.hstack([view(picture, window) for window in windows]))
        place = ((boxes.xyxy[:, 0] + boxes.xyxy[:, 2]) // (2 * SIDE)).astype(int).clip(0)
        own = windows[place]
        scale = (own[:, 2:3] - own[:, :1]) / SIDE
        xyxy = (boxes.xyxy - SIDE * place[:, None] * (1, 0, 1, 0)) * scale + np.tile(own[:, :2], 2)
        found.append(Boxes(xyxy, boxes.scores).uncut(own, (picture.shape[1], picture.shape[0])))
    return joined(found)


def view(picture: Array, window: Array) -> Array:
    """A square window of the picture, at `SIDE` px."""
    left, top, right, bottom = window.tolist()
    below, beside = max(bottom - picture.shape[0], 0), max(right - picture.shape[1], 0)
    crop = picture[top:bottom, left:right]
    square = cv2.copyMakeBorder(crop, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    method = cv2.INTER_AREA if right - left > SIDE else cv2.INTER_LINEAR
    return cv2.resize(square, (SIDE, SIDE), interpolation=method)
